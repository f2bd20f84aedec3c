//! The device files. Each is an empty file in the ledger, so its descriptors are real ones, which the program may
//! duplicate, pass on and close.

use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rankle_device_model::ffi::complain;
use rankle_device_model::{AmdGpu, DEVICE_VARIABLE, Identity, Ledger};

/// Linux chooses this number at boot, from a range for local use.
const KFD_MAJOR: u32 = 511;

/// libdrm's table of product names, wherever it is installed. Ours says that the GPU is virtual.
const NAMES: &str = "/libdrm/amdgpu.ids";

/// A device file.
#[derive(Clone, Copy)]
pub enum Node {
    Kfd,
    /// `/dev/dri/cardN` or `/dev/dri/renderDN`.
    Drm {
        device: u32,
        minor: u32,
    },
}

struct Nodes {
    /// The folder that stands for the root.
    root: PathBuf,
    /// Each has its file system and inode.
    files: Vec<((u64, u64), Node)>,
}

/// They are made when the program first names one, so other programs cost nothing.
static NODES: OnceLock<Option<Nodes>> = OnceLock::new();

/// The file that the program gets for `path`, if that is one of the driver's.
pub fn redirect(path: &CStr) -> Option<CString> {
    let mut path = path.to_bytes();
    if path.ends_with(NAMES.as_bytes()) {
        path = NAMES.as_bytes();
    } else if !(matches!(path, b"/dev/kfd" | b"/dev/dri") || path.starts_with(b"/dev/dri/")) {
        return None;
    }
    let nodes = NODES.get_or_init(|| Nodes::create().inspect_err(|error| complain(error)).ok().flatten());
    CString::new([nodes.as_ref()?.root.as_os_str().as_bytes(), path].concat()).ok()
}

impl Node {
    /// The node that is this file.
    pub fn of_inode(file_system: u64, inode: u64) -> Option<Self> {
        let files = &NODES.get()?.as_ref()?.files;
        files.iter().find(|(identity, _)| *identity == (file_system, inode)).map(|&(_, node)| node)
    }

    /// The node that `descriptor` has open.
    pub fn of_descriptor(descriptor: RawFd) -> Option<Self> {
        NODES.get()?;
        let mut status = std::mem::MaybeUninit::<libc::stat>::uninit();
        // SAFETY: the kernel fills in `status` when it succeeds. The call is raw, since libc's is hooked.
        let status = unsafe {
            (libc::syscall(libc::SYS_fstat, descriptor, status.as_mut_ptr()) == 0)
                .then(|| status.assume_init())
        }?;
        Self::of_inode(status.st_dev, status.st_ino)
    }

    /// Its major and minor number.
    pub fn numbers(self) -> (u32, u32) {
        match self {
            Self::Kfd => (KFD_MAJOR, 0),
            Self::Drm { minor, .. } => (AmdGpu::DRM_MAJOR, minor),
        }
    }

    /// Opens the file anew.
    pub fn open(self) -> io::Result<File> {
        let nodes = NODES.get().and_then(Option::as_ref).ok_or(io::ErrorKind::NotFound)?;
        File::open(nodes.root.join(self.path()))
    }

    fn path(self) -> String {
        match self {
            Self::Kfd => "dev/kfd".into(),
            Self::Drm { minor, .. } if minor < AmdGpu::FIRST_RENDER_MINOR => format!("dev/dri/card{minor}"),
            Self::Drm { minor, .. } => format!("dev/dri/renderD{minor}"),
        }
    }
}

impl Nodes {
    /// Every process writes the same files, and none truncates them.
    fn create() -> Result<Option<Self>, Box<dyn std::error::Error>> {
        let (Some(ledger), Some(folder)) = (Ledger::from_env()?, std::env::var_os(DEVICE_VARIABLE)) else {
            return Ok(None);
        };
        let root = std::path::absolute(folder)?;
        let create = |name: &str| {
            let path = root.join(name);
            let file = fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
                .and_then(|()| File::options().write(true).create(true).truncate(false).open(&path));
            file.map_err(|error| format!("cannot create {path:?}: {error}"))
        };
        let names =
            format!("1.0.0\n{:X},\t{:02X},\t{}\n", AmdGpu::DEVICE_ID, AmdGpu::REVISION, Identity::NAME);
        // The `.` keeps this path from being redirected in turn.
        create("libdrm/./amdgpu.ids")?.write_all(names.as_bytes())?;

        let drm = ledger.devices().map(AmdGpu).flat_map(|gpu| {
            [gpu.0.number, gpu.render_minor()].map(|minor| Node::Drm { device: gpu.0.number, minor })
        });
        let mut files = Vec::new();
        for node in drm.chain([Node::Kfd]) {
            let metadata = create(&node.path())?.metadata()?;
            files.push(((metadata.dev(), metadata.ino()), node));
        }
        Ok(Some(Self { root, files }))
    }
}
