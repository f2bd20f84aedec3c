//! Jobs that start in a faulty environment.

use rankle::prelude::*;
use rankle::workload::Collective;

use super::{case, openmpi_case, reported};

const PORT: u16 = 28_899;

/// Open MPI's own TCP transport, on loopback, and nothing else.
fn over_tcp(name: &str, about: &str) -> Case {
    openmpi_case(name, about, Collective::default())
        .env("OMPI_MCA_pml", "ob1")
        .env("OMPI_MCA_btl", "self,tcp")
        .env("OMPI_MCA_btl_tcp_if_include", "lo")
}

pub fn cases() -> Vec<Case> {
    let allreduce = Collective::default;
    vec![
        // The error of https://github.com/open-mpi/ompi/issues/7130, which is the right one.
        over_tcp("occupied_port", "Two ranks have two TCP ports to listen on, and one of them is taken.")
            .env("OMPI_MCA_btl_tcp_port_min_v4", PORT)
            .env("OMPI_MCA_btl_tcp_port_range_v4", 2)
            .uses_port(PORT + 1)
            .inject(Fault::on_all_ranks().occupy_port(PORT))
            .expect(
                reported().log(&format!(r"bind\(\) failed: no port available in the range \[{PORT}\.\.")),
            ),
        // The trigger of https://github.com/open-mpi/ompi/issues/1435. No release that was tried has its segfault.
        over_tcp("missing_interface", "The TCP transport is told to use an interface that does not exist.")
            .inject(Fault::on_all_ranks().missing_interface("OMPI_MCA_btl_tcp_if_include"))
            .expect(reported()),
        over_tcp("missing_subnet", "The TCP transport is told to use a subnet that no interface is in.")
            .inject(Fault::on_all_ranks().missing_address("OMPI_MCA_btl_tcp_if_include={}/24"))
            .expect(reported()),
        case("small_shm", "/dev/shm holds 1 MiB.", allreduce().count(1_000_000))
            .inject(Fault::on_all_ranks().small_shm(1.mib()))
            .expect([Outcome::Clean, Outcome::Reported])
            .known(
                mpich("4.3..=5.0.2"),
                Expect::from(Outcome::Crash).found(Found::signal("SIGBUS").in_call(Call::MpiInit)),
                "seen on 4.3.2 and 5.0.2, which touch their segment without having reserved it",
            ),
        case("few_descriptors", "Rank 1 may have only 12 descriptors.", allreduce())
            // Debian's UCX starts a thread for that as it loads, which can take the last one before we see the rank.
            .env("UCX_VFS_ENABLE", "n")
            .inject(Fault::on_rank(1).few_descriptors(12))
            .expect([Outcome::Clean, Outcome::Reported]),
        openmpi_case("mismatched_transport", "Rank 1 alone selects the UCX messaging layer.", allreduce())
            .env("OMPI_MCA_pml", "ob1")
            .env("OMPI_MCA_pml_ucx_tls", "any")
            .env("OMPI_MCA_pml_ucx_devices", "any")
            .env("UCX_TLS", "sm,self")
            .inject(Fault::on_rank(1).env("OMPI_MCA_pml", "ucx").invalid_use())
            .expect(reported()),
    ]
}
