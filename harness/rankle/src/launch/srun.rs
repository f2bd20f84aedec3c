//! Slurm's launcher: a step of the allocation that we are in, or else a job of its own.

use rankle_toolchain::{MpiAbi, Origin, cray};

use super::launcher::{Launcher, Program, Request, YIELD};
use super::nodes::Nodes;
use crate::{Case, DeviceKind, Toolchain};

/// Slurm's limit on a job lies this far beyond the case's own, so it only ends a job that nobody cancelled.
const SPARE_MINUTES: u64 = 3;

/// A Cray's Slingshot network may refuse a node's fourth step, and the user's shell may be one.
const MOST_STEPS_ON_A_CRAY: u32 = 2;

/// The variables by which an allocation makes every step bind its ranks to GPUs. `--gpu-bind=none` would undo that
/// too, but Slurm 22.05 then does not tell the ranks which GPUs are the job's.
const GPU_BINDINGS: [&str; 5] = [
    "SLURM_GPUS_PER_TASK",
    "SLURM_GPU_BIND",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_TRES_BIND",
    "SLURM_TRES_PER_TASK",
];

/// Where in a cluster rankle runs.
#[derive(Debug, Clone, Default)]
pub struct SlurmContext {
    /// Whether rankle runs within an allocation.
    allocated: bool,
    /// The compute node, if rankle runs on one.
    node: Option<String>,
}

impl SlurmContext {
    pub fn here() -> Self {
        let allocated = std::env::var_os("SLURM_JOB_ID").is_some();
        Self { allocated, node: std::env::var("SLURMD_NODENAME").ok().filter(|_| allocated) }
    }

    pub fn is_compute_node(&self) -> bool {
        self.node.is_some()
    }
}

pub struct Srun {
    program: Program,
    nodes: Nodes,
    slurm: SlurmContext,
    /// Options that the case and the toolchain call for.
    options: Vec<String>,
    /// Whether each rank must see the GPUs of its peers.
    needs_all_gpus: bool,
    most_at_once: Option<u32>,
}

impl Srun {
    /// Creates the launcher. `pmi` is the value for `--mpi`, if the site's default is to be overridden.
    pub fn new(program: Program, case: &Case, nodes: Nodes, slurm: SlurmContext, pmi: Option<&str>) -> Self {
        let mut options = Vec::from_iter(pmi.map(|pmi| format!("--mpi={pmi}")));
        let gpu = case.device.as_ref().filter(|device| device.kind != DeviceKind::Ascend);
        if !slurm.allocated {
            let minutes = case.timeout.as_secs().div_ceil(60) + SPARE_MINUTES;
            options.extend(["--job-name=rankle".into(), format!("--time={minutes}")]);
            let asks_for_gpus =
                |word: &String| ["--gpus", "--gres", "-G"].iter().any(|it| word.starts_with(it));
            if let Some(gpu) = gpu.filter(|_| !program.arguments.iter().any(asks_for_gpus)) {
                // For the node and not for each rank, since a rank that sees only its own GPU cannot use IPC.
                options.push(format!("--gpus-per-node={}", gpu.at_least.max(1).div_ceil(nodes.count())));
            }
        }
        // Our workloads choose their GPUs themselves, and cannot attach the buffers of one that a cgroup hides.
        let needs_all_gpus = slurm.allocated && gpu.is_some() && !case.workload.is_program();
        Self { program, nodes, slurm, options, needs_all_gpus, most_at_once: None }
    }

    /// Keeps to the limits of the machine that `toolchain` belongs to.
    pub fn on(self, toolchain: &Toolchain) -> Self {
        let is_limited = self.slurm.allocated && toolchain.package(cray::MPI).is_some();
        Self { most_at_once: is_limited.then_some(MOST_STEPS_ON_A_CRAY), ..self }
    }

    /// The node that we are on, if the ranks are to run there.
    fn own_node(&self) -> Option<&String> {
        self.slurm.node.as_ref().filter(|_| self.nodes == Nodes::One)
    }
}

/// The PMI through which the MPI of one of rankle's own toolchains finds its peers. For a site's MPI, its default is
/// used.
pub fn pmi_of(toolchain: &Toolchain) -> Option<&'static str> {
    let is_ours = ![Origin::System, Origin::Site].contains(&toolchain.origin);
    let mpi = toolchain.mpi.as_ref().filter(|_| is_ours && toolchain.variable("SLURM_MPI_TYPE").is_none())?;
    Some(if mpi.abi == MpiAbi::OpenMpi { "pmix" } else { "pmi2" })
}

impl Launcher for Srun {
    fn command(&self, request: &Request) -> Vec<String> {
        let mut options = vec![format!("--nodes={}", self.nodes.count())];
        options.extend(match &self.nodes {
            Nodes::Named(names) => Some(format!("--nodelist={}", names.join(","))),
            _ => self.own_node().map(|node| format!("--nodelist={node}")),
        });
        options.extend(["--overlap", "--overcommit", "--export=ALL"].map(String::from));
        // Otherwise every rank would get the standard input.
        options.extend(request.passes_input.then(|| "--input=0".into()));
        options.extend(self.options.iter().cloned());
        self.program.command(options, request)
    }

    fn rank_variable(&self) -> &'static str {
        "SLURM_PROCID"
    }

    fn node_variable(&self) -> Option<&'static str> {
        Some("SLURMD_NODENAME")
    }

    fn defaults(&self) -> Vec<(&'static str, &'static str)> {
        // Slurm binds overlapping steps to the same first cores, where ranks that poll would starve each other.
        vec![("SLURM_KILL_BAD_EXIT", "1"), ("SLURM_CPU_BIND", "none"), YIELD]
    }

    fn hidden_variables(&self) -> Vec<String> {
        GPU_BINDINGS.into_iter().filter(|_| self.needs_all_gpus).map(String::from).collect()
    }

    fn most_at_once(&self) -> Option<u32> {
        self.most_at_once
    }

    fn is_remote(&self) -> bool {
        self.own_node().is_none()
    }

    fn is_scheduler(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::Device;
    use crate::workload::Collective;

    const ALWAYS: &str = "--overlap --overcommit --export=ALL --mpi=pmi2";

    fn srun(case: &Case, nodes: Nodes, slurm: SlurmContext, arguments: &[&str]) -> (String, bool) {
        let program =
            Program { path: "srun".into(), arguments: arguments.iter().map(|it| it.to_string()).collect() };
        let srun = Srun::new(program, case, nodes, slurm, Some("pmi2"));
        (srun.command(&Request::example()).join(" "), srun.is_remote())
    }

    #[rstest]
    #[case::batch_script(Some("n1"), Nodes::One, "--nodes=1 --nodelist=n1", false)]
    #[case::batch_script_on_two(Some("n1"), Nodes::Any(2), "--nodes=2", true)]
    #[case::salloc_on_a_login_node(None, Nodes::One, "--nodes=1", true)]
    #[case::named(Some("n1"), Nodes::Named(vec!["a".into(), "b".into()]), "--nodes=2 --nodelist=a,b", true)]
    fn a_step_asks_for_nothing_but_its_nodes(
        #[case] node: Option<&str>,
        #[case] nodes: Nodes,
        #[case] options: &str,
        #[case] is_remote: bool,
    ) {
        let case = Case::new("a", Collective::default()).device(Device::new(DeviceKind::Cuda));
        let slurm = SlurmContext { allocated: true, node: node.map(String::from) };
        let line = format!("srun {options} {ALWAYS} --mpi=pmix -n 3 shim rank job");
        assert_eq!(srun(&case, nodes, slurm, &["--mpi=pmix"]), (line, is_remote));
    }

    #[rstest]
    #[case::ours(Collective::default().into(), true)]
    #[case::the_users(crate::workload::Program::new("app").into(), false)]
    fn an_allocation_does_not_hide_a_peers_gpu(
        #[case] workload: crate::workload::Workload,
        #[case] unbinds: bool,
    ) {
        let (case, program) = (
            Case::new("a", workload).device(Device::rocm()),
            Program { path: "srun".into(), arguments: Vec::new() },
        );
        let srun = Srun::new(program, &case, Nodes::One, SlurmContext { allocated: true, node: None }, None);
        assert_eq!(srun.hidden_variables().contains(&"SLURM_GPUS_PER_TASK".into()), unbinds);
    }

    #[rstest]
    #[case(DeviceKind::Cuda, 1, &[], " --gpus-per-node=2")]
    #[case(DeviceKind::Rocm, 2, &[], " --gpus-per-node=1")]
    #[case(DeviceKind::Cuda, 2, &["--gpus-per-task=1", "--gpu-bind=closest"], " --gpus-per-task=1 --gpu-bind=closest")]
    #[case(DeviceKind::Ascend, 2, &[], "")]
    fn a_job_asks_for_time_and_gpus(
        #[case] kind: DeviceKind,
        #[case] nodes: u32,
        #[case] arguments: &[&str],
        #[case] gpus: &str,
    ) {
        let case = Case::new("a", Collective::default()).device(Device { at_least: 2, ..Device::new(kind) });
        let line =
            format!("srun --nodes={nodes} {ALWAYS} --job-name=rankle --time=5{gpus} -n 3 shim rank job");
        assert_eq!(srun(&case, Nodes::Any(nodes), SlurmContext::default(), arguments), (line, true));
    }
}
