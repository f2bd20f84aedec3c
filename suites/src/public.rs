//! Public bug reports on MPI and OpenSHMEM, each on a broken release and, where there is one, a fixed release.
//!
//! All are slow, since they need old releases or wait for a hang. `docs/reference/bugs.md` lists them.

use rankle::prelude::*;
use rankle::workload::{
    BlockBroadcast, Churn, Collective, Graphs, Object, Operation, Sessions, SymmetricPut, Workload,
};

use crate::{CUDA_OPENMPI, OPENMPI, OVER_UCX};

fn case(name: &str, about: &str, workload: impl Into<Workload>) -> Case {
    Case::new(name, workload).about(about).patience(Duration::from_secs(3)).slow()
}

fn segfault_in(call: &str) -> Expect {
    Expect::from(Outcome::Crash).found(Found::signal("SIGSEGV").in_call(call))
}

pub fn cases() -> Vec<Case> {
    [sessions(), broadcasts(), vec![graphs(), datatypes(), exit_status(), openshmem_exit()]].concat()
}

fn sessions() -> Vec<Case> {
    let twice = |name, about, workload: Sessions| {
        // With an info object, the broken releases crash after even one session, as it is freed.
        let once = Twin::running(Sessions::default().sessions(1));
        case(name, about, workload).ranks(1).only_on(openmpi("5..")).only_on(mpich("4..")).control(once)
    };
    let with_mpich_defects = |case: Case| {
        const REPORT: &str = "https://github.com/pmodels/mpich/issues/6101";
        case.known(mpich("4.0"), segfault_in("MPI_Session_init"), REPORT).known(
            mpich("4.1"),
            Expect::from(Outcome::Reported).log("PMI_Init failed"),
            REPORT,
        )
    };
    let plain =
        twice("mpi::session_twice", "A session is opened and closed, and then another.", Sessions::default())
            .toolchains(["mpich-4.0.2", "mpich-4.2.1", OPENMPI])
            .known(
                openmpi("5.0..=5.0.11"), segfault_in("MPI_Session_init"),
"seen on 5.0.0 to 5.0.11: up to 5.0.5 as it selects an accelerator, and later as it asks whether UCX is supported",
            );
    let with_info = twice(
        "mpi::session_twice_with_info",
        "An info object is created, and then two sessions are opened and closed in turn.",
        Sessions::default().hold_info(true),
    )
    .toolchains(["openmpi-5.0.5", "openmpi-5.0.6"])
    // A second session now and then hangs in the PMIx fence, which a single rank can do without.
    .env_on(
        openmpi("5.0.3.."),
        [
            ("OMPI_MCA_pmix_base_async_modex", "1"),
            ("OMPI_MCA_pmix_base_collect_data", "0"),
            ("OMPI_MCA_async_mpi_init", "1"),
        ],
    )
    .known(
        openmpi("5.0.3..=5.0.5"),
        Expect::from(Outcome::Crash)
            .found(Found::signal("SIGABRT").in_call("MPI_Session_finalize").quoting("double free")),
        "https://github.com/open-mpi/ompi/issues/12854",
    )
    .known(
        openmpi("5.0..=5.0.2"),
        Expect::from(Outcome::Reported).found(Found::error_from("MPI_Session_init").returning(17)),
        "seen on 5.0.0 and 5.0.2, whose second session does not find its local rank",
    );
    [plain, with_info].map(with_mpich_defects).into()
}

fn broadcasts() -> Vec<Case> {
    let truncated = || Expect::from(Outcome::Reported).error("MPI_ERR_TRUNCATE");
    let algorithm = |(variant, number, defect): (&str, u32, Expect)| {
        let about = "The root broadcasts one block of 1,000 ints, and three ranks receive 1,000 ints.";
        case("mpi::bcast_as_one_block", about, BlockBroadcast::default())
            .variant(variant)
            .ranks(4)
            .toolchains([OPENMPI])
            .only_on(openmpi(".."))
            .env("OMPI_MCA_pml", "ob1")
            .env("OMPI_MCA_coll_tuned_priority", 100)
            .env("OMPI_MCA_coll_tuned_use_dynamic_rules", 1)
            .env("OMPI_MCA_coll_tuned_bcast_algorithm", number)
            .control(Twin::running(Collective::of(Operation::Bcast).count(1000)))
            .known(openmpi("4.1..=5.0.11"), defect, "https://github.com/open-mpi/ompi/issues/10523")
    };
    [
        ("split_binary_tree", 4, Expect::from(Outcome::Hang).found(Found::waiting_in(Call::MpiBcast))),
        ("scatter_allgather", 8, truncated()),
    ]
    .map(algorithm)
    .into()
}

/// A communicator's tags count down through two that graphs use, at its sixth to ninth graph. Whether messages
/// then cross is a race, so each of many rounds starts from a new communicator.
fn graphs() -> Case {
    let graphs = Graphs::default().rounds(40);
    case(
        "mpi::graph_loop",
        "Four ranks create and free 12 distributed graphs on each of 40 communicators.",
        graphs.clone(),
    )
    .ranks(4)
    .toolchains([CUDA_OPENMPI, OPENMPI])
    .control(Twin::running(graphs.graphs(4)))
    .known_sometimes(
        openmpi("4.1..=5.0.10"),
        Expect::from(Outcome::Hang).found(Found::waiting_in("MPI_Dist_graph_create")),
        20,
        "https://github.com/open-mpi/ompi/issues/13918",
    )
}

fn datatypes() -> Case {
    let about = "400 datatypes are committed, sent through UCX and freed in turn.";
    case("mpi::datatype_loop_over_ucx", about, Churn::of(Object::Datatype))
        .toolchains(["openmpi-4.1.1", "openmpi-4.1.2"])
        .only_on(openmpi("..").and(ucx("..")))
        .env_on(openmpi(".."), OVER_UCX)
        .env("UCX_TLS", "sm,self")
        .watch([Resource::Heap])
        .control(Twin::default().env("OMPI_MCA_pml", "ob1"))
        .known(
            openmpi("4.1..=4.1.1").with_env("OMPI_MCA_pml", "ucx"),
            Expect::from(Outcome::Leak).found(Found::growth_of(Resource::Heap)),
            "https://github.com/open-mpi/ompi/issues/8827",
        )
}

/// A race between the ranks' ends, which showed in about one run of four.
fn exit_status() -> Case {
    let about = "Both ranks exit with an error in place of finalizing; the launcher must not return 0.";
    case("mpi::all_ranks_fail", about, Collective::default())
        .toolchains(["mpich-4.2.1", "mpich-4.3.2"])
        .only_on(mpich(".."))
        .inject(Fault::on_all_ranks().at(Call::MpiFinalize).fail(1))
        .expect([Outcome::Clean, Outcome::Reported])
        .known_sometimes(
            mpich("4.1..=4.2.2"),
            Expect::from(Outcome::Unnoticed).found(FindingKind::LostStatus),
            300,
            "https://github.com/pmodels/mpich/issues/7057",
        )
}

fn openshmem_exit() -> Case {
    case(
        "openshmem::single_pe",
        "One PE starts, puts to itself, finalizes and exits.",
        SymmetricPut::default(),
    )
    .ranks(1)
    .toolchains(["openmpi-4.1.5", "openmpi-4.1.6"])
    .only_on(openmpi(".."))
    .control(Twin::default().env("OMPI_MCA_memory", "^patcher"))
    .known(
        openmpi("4.1.5"),
        segfault_in("shmem_finalize"),
        "https://github.com/open-mpi/ompi/issues/11604",
    )
}
