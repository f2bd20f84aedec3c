//! The virtual drivers, and the names under which programs look for them.

/// One virtual driver library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Library {
    /// The cargo package that builds it.
    pub package: &'static str,
    /// The file that cargo builds.
    pub built: &'static str,
    /// The folder to install it in. The libraries of one folder go on the search path together.
    pub folder: &'static str,
    /// The name to install it under, which is also its soname.
    pub installed: &'static str,
    /// Symbolic links to `installed`, in the same folder.
    pub symlinks: &'static [&'static str],
}

/// Every virtual driver library.
pub const LIBRARIES: &[Library] = &[
    Library {
        package: "rankle-virtual-cuda",
        built: "librankle_virtual_cuda.so",
        folder: "cuda",
        installed: "libcuda.so.1",
        symlinks: &["libcuda.so"],
    },
    Library {
        package: "rankle-virtual-nvml",
        built: "librankle_virtual_nvml.so",
        folder: "cuda",
        installed: "libnvidia-ml.so.1",
        symlinks: &["libnvidia-ml.so"],
    },
    // The runtime is no part of the driver, so a job can have the one without the other. UCX needs
    // both: without the runtime it cannot hook allocations, and takes device memory for the host's.
    Library {
        package: "rankle-virtual-cudart",
        built: "librankle_virtual_cudart.so",
        folder: "cuda-runtime",
        installed: "libcudart.so.12",
        symlinks: &["libcudart.so"],
    },
    // It passes its calls to the one above, which must come first among the preloads.
    Library {
        package: "rankle-virtual-cudart11",
        built: "librankle_virtual_cudart11.so",
        folder: "cuda-runtime",
        installed: "libcudart.so.11.0",
        symlinks: &[],
    },
    // It is preloaded on both of ROCm's layers.
    Library {
        package: "rankle-virtual-sysfs",
        built: "librankle_virtual_sysfs.so",
        folder: "rocm-sysfs",
        installed: "librankle_virtual_sysfs.so",
        symlinks: &[],
    },
    // A C file is linked against these in order, so it gets HIP 6.
    Library {
        package: "rankle-virtual-hip6",
        built: "librankle_virtual_hip6.so",
        folder: "rocm",
        installed: "libamdhip64.so.6",
        symlinks: &["libamdhip64.so"],
    },
    Library {
        package: "rankle-virtual-hip5",
        built: "librankle_virtual_hip5.so",
        folder: "rocm",
        installed: "libamdhip64.so.5",
        symlinks: &[],
    },
    Library {
        package: "rankle-virtual-hip7",
        built: "librankle_virtual_hip7.so",
        folder: "rocm",
        installed: "libamdhip64.so.7",
        symlinks: &[],
    },
    // It has the few calls of the SMI library too, whose soname differs between releases and distributions.
    Library {
        package: "rankle-virtual-hsa",
        built: "librankle_virtual_hsa.so",
        folder: "rocm",
        installed: "libhsa-runtime64.so.1",
        symlinks: &[
            "libhsa-runtime64.so",
            "librocm_smi64.so",
            "librocm_smi64.so.1",
            "librocm_smi64.so.5",
            "librocm_smi64.so.6",
            "librocm_smi64.so.7",
        ],
    },
    // The kernel driver under AMD's own libraries. It is preloaded, and has a folder apart from their stand-ins.
    Library {
        package: "rankle-virtual-kfd",
        built: "librankle_virtual_kfd.so",
        folder: "rocm-kernel",
        installed: "librankle_virtual_kfd.so",
        symlinks: &[],
    },
    // The loader knows a file by its inode, so all of these names share one state.
    Library {
        package: "rankle-virtual-ascend",
        built: "librankle_virtual_ascend.so",
        folder: "ascend",
        installed: "libascendcl.so",
        symlinks: &["libruntime.so", "libascend_hal.so", "libra.so", "libtsdclient.so", "libhccl.so"],
    },
];
