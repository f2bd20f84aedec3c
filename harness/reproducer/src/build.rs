//! The commands that build the program and the preload.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use rankle::workload::Language;
use rankle::{DeviceKind, Stack, internals};
use rankle_protocol::workload::FlagPath;

use crate::job::Job;
use crate::preload::Preload;
use crate::program::{Program, quote};

/// Where run.sh puts what it builds.
pub const BINARY: &str = r#""$work/bin/program""#;
pub const PRELOAD: &str = "$work/bin/preload.so";
pub const PORT_HOLDER: &str = r#""$work/bin/hold_port""#;
pub const DEVICE_FINDER: &str = r#""$work/bin/find_device""#;

pub fn commands(job: &Job, program: &Program, preload: &Preload) -> Result<Vec<String>> {
    let mut commands = Vec::new();
    if let Some(language) = program.command.language() {
        commands.push(compile(job, program, language)?);
    }
    let c_compiler = if job.uses_launcher() || preload.uses_mpi { "mpicc" } else { "cc" };
    let sources = preload.sources.keys().filter(|name| name.ends_with(".c"));
    let sources = String::from_iter(sources.map(|name| format!(r#" "$here/{name}""#)));
    if !sources.is_empty() {
        let flags = "-g -O1 -D_GNU_SOURCE -shared -fPIC -pthread";
        commands.push(format!(r#"{c_compiler} {flags} -o "{PRELOAD}"{sources} -ldl"#));
    }
    if job.faults().any(|fault| fault.port().is_some()) {
        commands.push(format!(r#"{c_compiler} -o {PORT_HOLDER} "$here/hold_port.c""#));
    }
    if job.case.device.is_some() {
        commands.push(format!(r#"{c_compiler} -D_GNU_SOURCE -o {DEVICE_FINDER} "$here/find_device.c" -ldl"#));
    }
    if commands.is_empty() {
        commands.push(": # The program runs as it is.".into());
    }
    Ok(commands)
}

/// The libraries that the program needs besides those that a compiler wrapper names, such as `libm.so`.
pub fn libraries(job: &Job, program: &Program) -> BTreeSet<String> {
    if !job.is_users() {
        return job.case.workload.needs().libraries.iter().map(|name| name.to_string()).collect();
    }
    let headers = job.case.all_stacks().flat_map(|stack| &stack.headers);
    let included = headers.filter(|it| includes(program, &it.names)).flat_map(|it| &it.link);
    // A program may declare the functions of its device's stack by itself.
    let of_device = job.case.all_stacks().flat_map(|stack| &stack.device_defaults).flat_map(|it| &it.library);
    let loaded = job.record.loaded_libraries();
    let is_loaded = |name: &&String| {
        loaded
            .iter()
            .any(|file| file.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(name.as_bytes())))
    };
    included.chain(of_device.filter(is_loaded)).cloned().collect()
}

fn includes(program: &Program, header_starts: &[String]) -> bool {
    let mut lines = program.text.lines().filter(|line| line.contains("include"));
    lines.any(|line| {
        line.split(['<', '"'])
            .nth(1)
            .is_some_and(|it| header_starts.iter().any(|start| it.starts_with(start)))
    })
}

fn compile(job: &Job, program: &Program, language: Language) -> Result<String> {
    let command = &program.command;
    let mut words = vec![compiler(job, program, language), "-g -pthread".into()];
    let mut add = |flag: &str, is_needed: bool| words.extend(is_needed.then(|| flag.to_owned()));
    add("-D_GNU_SOURCE", !job.is_users());
    add("-DHAS_DEVICE", job.case.device.is_some() && program.text.contains("#ifdef HAS_DEVICE"));
    add("-I.", job.is_users() && program.text.contains("rankle.h"));
    let has_chosen_openmp = command.cflags.iter().any(|word| word.contains("openmp"));
    add("-fopenmp", internals::uses_openmp(&program.text) && !has_chosen_openmp);
    // `mpif.h` declares no interfaces, so gfortran refuses a program that sends buffers of two types.
    add("-std=legacy", language == Language::Fortran && program.text.contains("mpif.h"));
    add("-include cuda_runtime.h", language == Language::Cuda);
    words.push(format!("-o {BINARY}"));

    // A Fortran module must be compiled before its user, and a library must follow its user.
    let is_source = |it: &FlagPath| it.option.is_empty() && Language::of(it.path.as_ref()).is_some();
    let sources = BTreeSet::from_iter(command.flag_paths().filter(is_source).map(|it| it.place));
    let main = command.path.to_string_lossy();
    for source in sources.iter().map(|place| command.cflags[*place].as_str()).chain([&*main]) {
        let path = quote(&program.local(source))?;
        let is_for_gpu = matches!(Language::of(Path::new(source)), Some(Language::Cuda | Language::Hip));
        words.push(if is_for_gpu { format!("-x c++ {path} -x none") } else { path });
    }
    for (_, flag) in command.cflags.iter().enumerate().filter(|(place, _)| !sources.contains(place)) {
        words.push(quote(&program.local(flag))?);
    }

    // The libraries may need a later libstdc++ than the compiler's, or a driver that only the ranks have.
    words.push("$CFLAGS -Wl,--as-needed,--allow-shlib-undefined".into());
    for library in libraries(job, program) {
        let name = library.strip_prefix("lib").and_then(|name| name.strip_suffix(".so"));
        words.extend(name.map(|name| quote(&format!("-l{name}"))).transpose()?);
    }
    words.extend(device_flags(job, program));
    Ok(words.join(" ") + " -lm -ldl -lrt")
}

/// The wrapper of the last stack that the program names, which is the most specific, or a plain compiler.
fn compiler(job: &Job, program: &Program, language: Language) -> String {
    let (ending, plain) = match language {
        Language::C => ("cc", "cc"),
        Language::Fortran => ("fort", "gfortran"),
        _ => ("cxx", "c++"),
    };
    let is_named = |stack: &&Stack| {
        let mut patterns = stack.source_patterns.iter().flat_map(|pattern| regex::Regex::new(pattern));
        patterns.any(|pattern| pattern.is_match(&program.text))
    };
    let wrappers = Stack::built_in().iter().filter(is_named).flat_map(|stack| stack.compiler_wrappers.keys());
    let family = wrappers.filter_map(|name| name.strip_suffix("cc")).next_back();
    let has_mpi = job.record.toolchain.mpi.is_some() && (job.is_users() || job.uses_launcher());
    if has_mpi { format!("{}{ending}", family.unwrap_or("mpi")) } else { plain.into() }
}

fn device_flags(job: &Job, program: &Program) -> Option<String> {
    const CUDA: &str = r#""${CUDA_HOME:-/usr/local/cuda}""#;
    const ROCM: &str = r#""${ROCM_PATH:-/opt/rocm}""#;
    let mut headers = job.case.all_stacks().flat_map(|stack| &stack.headers);
    let needs_cuda_headers = headers.any(|it| it.include_cuda && includes(program, &it.names));
    Some(match job.device() {
        Some(DeviceKind::Cuda) => {
            let libraries = if job.is_users() { "-lcudart -lcuda" } else { "-lcuda" };
            format!("-I{CUDA}/include -L{CUDA}/lib64 -L{CUDA}/lib64/stubs {libraries}")
        }
        Some(DeviceKind::Rocm) => format!("-D__HIP_PLATFORM_AMD__ -I{ROCM}/include -L{ROCM}/lib -lamdhip64"),
        // CANN's set_env.sh puts its libraries on the loader's path only.
        Some(_) => r#"$(IFS=: && printf -- '-L%s ' $LD_LIBRARY_PATH .) -lascendcl"#.into(),
        None => needs_cuda_headers.then(|| format!("-I{CUDA}/include"))?,
    })
}
