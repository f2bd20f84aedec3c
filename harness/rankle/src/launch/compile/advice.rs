//! Advice on what the user can do about a compiler's errors.

use super::Build;
use crate::DeviceKind;

/// Returns advice on the errors that the compiler printed for `build`.
pub fn on<'a>(errors: &str, build: &Build<'a>) -> Vec<&'a str> {
    let (case, toolchain) = (build.job.case, build.job.toolchain);
    let device = case.device.as_ref().map(|device| device.kind);
    // Match the wording of both gcc and clang.
    let is_missing = |start: &str| {
        let mut lines =
            errors.lines().filter(|it| it.contains("No such file") || it.contains("file not found"));
        lines.any(|line| [": ", ": '"].iter().any(|mark| line.contains(&format!("error{mark}{start}"))))
    };
    let is_in_image = toolchain.container.is_some() && !case.is_confined();
    let lacks_compiler = errors.lines().any(|line| line.starts_with("rankle: cannot start"));
    let notes = [
        (
            errors.contains("different version of GNU Fortran"),
            "name the gfortran that this MPI was built with in OMPI_FC or MPICH_FC, or include mpif.h",
        ),
        (
            toolchain.mpi.is_none() && is_missing("mpi"),
            "this toolchain has no MPI; name one that has with --toolchain",
        ),
        (is_missing("cuda") && device != Some(DeviceKind::Cuda), "CUDA's headers come with --device cuda"),
        (
            is_missing("hip/"),
            "HIP's headers come with --device rocm on the toolchains hip-VERSION, trixie-openmpi and \
             trixie-mpich; on any other, set ROCM_PATH to a folder that has include/hip",
        ),
        // HIP's headers stop with an error unless this macro is defined.
        (
            errors.contains("__HIP_PLATFORM_AMD__") && device != Some(DeviceKind::Rocm),
            "a program that uses HIP needs --device rocm",
        ),
        (
            errors.contains("undefined reference") && build.program.cflags.is_empty(),
            "name further sources and libraries with --cflags",
        ),
        (
            case.is_confined(),
            "a bundle sees only the system's folders, the toolchain and itself; --mount adds others",
        ),
        (
            is_in_image && lacks_compiler,
            "install a C compiler and MPI's development files in the image, or pass a binary",
        ),
        (
            is_in_image && !lacks_compiler,
            "an image sees only the file's folder and the working one; --mount adds others",
        ),
    ];
    let headers = case.all_stacks().flat_map(|stack| &stack.headers);
    let missing = headers.filter(|headers| headers.names.iter().any(|name| is_missing(name)));
    let of_stacks = missing.filter_map(|headers| headers.if_missing.as_deref());
    of_stacks.chain(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note)).collect()
}
