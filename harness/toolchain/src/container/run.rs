//! Each engine's command line for one container.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use rankle_protocol::device::DeviceKind;
use rankle_protocol::plan::{Namespace, Namespaces};
use rankle_protocol::units::Bytes;

use super::{DeviceNodes, Engine, Host};

/// Huawei's libraries must be those of the host's driver.
const ASCEND_DRIVER: [&str; 5] = [
    "/etc/ascend_install.info",
    "/usr/local/Ascend/driver/lib64",
    "/usr/local/Ascend/driver/version.info",
    "/usr/local/bin/npu-smi",
    "/usr/local/dcmi",
];

/// One container, which is removed when its program ends.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Run {
    /// The host's files and folders that are mounted under their own paths, and whether each is writable.
    pub mounts: BTreeMap<PathBuf, bool>,
    /// Its working folder.
    pub folder: Option<PathBuf>,
    /// The namespaces that are not shared with the host, if the engine [makes namespaces](Engine::makes_namespaces).
    pub namespaces: Namespaces,
    /// The size of its own `/dev/shm`, if not the usual one.
    pub shm: Option<Bytes>,
    /// The real devices that it gets.
    pub hardware: Option<DeviceKind>,
    /// The device nodes that the container sees, such as `/dev/davinci2`, if not all.
    pub only_devices: Option<Vec<String>>,
    /// Whether the container runs untrusted code, and so gets no capability and no fabric.
    pub is_confined: bool,
}

impl Engine {
    /// Whether the engine makes a job's namespaces. Apptainer shares the host's, and the job makes its own inside.
    pub fn makes_namespaces(self) -> bool {
        self != Self::Apptainer
    }
}

impl Run {
    /// A container that shares nothing with the host.
    pub fn isolated() -> Self {
        Self { namespaces: [Namespace::Network, Namespace::Mount, Namespace::Pid].into(), ..Self::default() }
    }

    /// Mounts the host's `path` in the container.
    pub fn mount(&mut self, path: &Path, writable: bool) {
        *self.mounts.entry(path.components().collect()).or_default() |= writable;
    }

    /// The command that runs `program` in `image`, on the caller's standard streams. Its arguments can be added.
    pub fn command(&self, engine: Engine, host: &Host, image: &str, program: &Path) -> Command {
        let mut command = engine.command(host);
        match engine {
            Engine::Apptainer => command.args(self.apptainer_options(host)).arg(image).arg(program),
            // The image's own entry point could print, or not pass its arguments on.
            _ => command.args(self.options(engine, host)).arg("--entrypoint").arg(program).arg(image),
        };
        command
    }

    fn options(&self, engine: Engine, host: &Host) -> Vec<String> {
        let fixed = [
            "run",
            "--rm",
            "--interactive",
            "--pull=never",
            "--log-driver=none",
            "--label=rankle",
            "--pids-limit=-1",
            // Stacks copy between ranks with process_vm_readv. Without this capability, ranks grant each other access
            // instead.
            if self.is_confined { "--cap-drop=ALL" } else { "--cap-add=SYS_PTRACE" },
            // A system call that works outside, such as one that sets a memory policy, must work inside.
            "--security-opt=seccomp=unconfined",
            // Relabelling the user's folders for SELinux would outlast the job.
            "--security-opt=label=disable",
        ];
        let mut words = Vec::from(fixed.map(String::from));
        words.extend(host.limits());
        // Records must belong to us. In podman we are root, whoever we are outside.
        words.extend(match engine {
            Engine::Docker => host.user().map(|(user, group)| format!("--user={user}:{group}")),
            _ => Some("--user=0:0".into()),
        });
        words.extend(self.sharing(host));
        words.extend(self.folder.iter().map(|folder| format!("--workdir={}", folder.display())));
        words.extend(self.devices(engine, host));
        words.extend(self.mount_options(host));
        words
    }

    fn sharing(&self, host: &Host) -> Vec<String> {
        let own = |namespace| self.namespaces.contains(&namespace);
        let network: &[&str] = match own(Namespace::Network) {
            // Launchers look their host's name up.
            true => &["--network=none", "--hostname=localhost"],
            false => &["--network=host"],
        };
        let mut words = Vec::from_iter(network.iter().map(|word| word.to_string()));
        words.extend((!own(Namespace::Pid)).then(|| "--pid=host".into()));
        words.extend(match own(Namespace::Mount) {
            // The engines' 64 MiB are too little for any stack.
            true => self
                .shm
                .map(|size| size.0)
                .or(host.usual_shm_bytes())
                .map(|size| format!("--shm-size={size}")),
            false => Some("--ipc=host".into()),
        });
        words
    }

    /// The device nodes that it is given by name. NVIDIA's come through the engine's own support.
    fn nodes(&self, kind: DeviceKind, host: &Host) -> Vec<String> {
        let DeviceNodes { control, prefix } = DeviceNodes::of(kind);
        let (controls, numbered): (&[&str], _) = match kind {
            DeviceKind::Rocm => (&[control], host.numbered(prefix)),
            DeviceKind::Ascend => (&[control, "/dev/devmm_svm", "/dev/hisi_hdc"], host.numbered(prefix)),
            _ => (&[], Vec::new()),
        };
        let fixed = controls.iter().chain(&["/dev/infiniband/rdma_cm"]).filter(|node| host.has(node));
        let mut nodes = Vec::from_iter(fixed.map(|node| node.to_string()));
        nodes.extend(self.only_devices.clone().unwrap_or(numbered));
        nodes.extend(host.numbered("/dev/infiniband/uverbs"));
        nodes.retain(|node| !self.is_confined || !node.starts_with("/dev/infiniband"));
        nodes
    }

    fn devices(&self, engine: Engine, host: &Host) -> Vec<String> {
        let Some(kind) = self.hardware else { return Vec::new() };
        let options: &[&str] = match (kind, engine) {
            (DeviceKind::Rocm | DeviceKind::Ascend, _) => &[],
            (_, Engine::Docker) => &["--gpus=all"],
            _ => &["--device=nvidia.com/gpu=all"],
        };
        let nodes = self.nodes(kind, host);
        let is_root = host.user().is_some_and(|(user, _)| user == "0");
        let groups: BTreeSet<String> = match engine {
            _ if is_root || nodes.is_empty() => BTreeSet::new(),
            Engine::Docker => {
                nodes.iter().filter_map(|node| host.group_of(node)).map(|it| it.to_string()).collect()
            }
            _ => ["keep-groups".into()].into(),
        };
        let options = options.iter().map(|option| option.to_string());
        let nodes = nodes.iter().map(|node| format!("--device={node}"));
        options.chain(nodes).chain(groups.iter().map(|group| format!("--group-add={group}"))).collect()
    }

    /// Apptainer shows the host's `/dev`. Its `--rocm` is left out, since that puts the host's ROCm over the image's.
    fn apptainer_options(&self, host: &Host) -> Vec<String> {
        let mut words =
            Vec::from(["exec", "--cleanenv", "--no-eval", "--no-mount=home,cwd"].map(String::from));
        words.push(format!("--pwd={}", self.folder.as_deref().unwrap_or(Path::new("/")).display()));
        words.extend((self.hardware == Some(DeviceKind::Cuda)).then(|| "--nv".into()));
        if let Some(kind) = self.hardware.filter(|_| self.only_devices.is_some()) {
            // This gives it a minimal `/dev`, to which the binds add.
            words.push("--contain".into());
            words.extend(self.nodes(kind, host).iter().map(|node| format!("--bind={node}")));
        }
        words.extend(self.mount_options(host));
        words
    }

    /// Returns the options for the mounts, with each folder before what is in it.
    fn mount_options(&self, host: &Host) -> Vec<String> {
        let driver =
            ASCEND_DRIVER.iter().filter(|path| self.hardware == Some(DeviceKind::Ascend) && host.has(path));
        let driver = driver.map(|path| (Path::new(path), false));
        let mounts = self.mounts.iter().map(|(path, writable)| (path.as_path(), *writable)).chain(driver);
        let option = |(path, writable): (&Path, bool)| {
            // All three engines read it as a line of CSV.
            let field = |key: &str| match format!("{key}={}", path.display()) {
                text if text.contains([',', '"', '\n']) => format!("\"{}\"", text.replace('"', "\"\"")),
                text => text,
            };
            let access = if writable { "" } else { ",readonly" };
            format!("--mount=type=bind,{},{}{access}", field("source"), field("destination"))
        };
        mounts.map(option).collect()
    }
}
