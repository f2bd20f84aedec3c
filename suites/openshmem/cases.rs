//! OpenSHMEM, as Open MPI ships it.

use rankle::prelude::*;
use rankle::workload::SymmetricPut;

use crate::OPENMPI;

fn case(name: &str, about: &str, workload: SymmetricPut) -> Case {
    let case = Case::new(format!("openshmem::{name}"), workload).about(about).toolchains([OPENMPI]);
    // Debian installs it beside MPICH too, whose launcher would start each PE as a job of its own.
    case.only_on(openmpi("..")).patience(Duration::from_secs(3))
}

pub fn cases() -> Vec<Case> {
    let put = SymmetricPut::default;
    let first_malloc = || Fault::on_rank(1).at(Call::ShmemMalloc).nth(1);
    vec![
        case(
            "asymmetric_malloc",
            "PE 1 allocates 4 MiB where PE 0 allocates 2, and then both use a second block.",
            put(),
        )
        .inject(first_malloc().grow(2.mib()))
        .expect(Outcome::Reported)
        .known(
            openmpi(".."),
            Expect::from(Outcome::Corruption).finding("^symmetric block 2 "),
            "the standard leaves unequal sizes undefined",
        ),
        case("unequal_heaps", "PE 1 has a symmetric heap of 64 MiB, and PE 0 one of 256.", put())
            .env("SHMEM_SYMMETRIC_SIZE", "256M")
            .inject(Fault::on_rank(1).env("SHMEM_SYMMETRIC_SIZE", "64M").invalid_use())
            .expect(Outcome::Reported)
            .known(
                openmpi(".."),
                Outcome::Unnoticed,
                "seen on 4.1.6 and 5.0.11, which do not compare the PEs' heap sizes",
            ),
        case("heap_exhaustion", "Every PE asks for more than the symmetric heap holds.", put())
            .env("SHMEM_SYMMETRIC_SIZE", "256M")
            .inject(Fault::on_all_ranks().at(Call::ShmemMalloc).nth(1).size(1.gib()).invalid_use())
            .expect(Expect::from(Outcome::Reported).error("NULL")),
        case("invalid_pe", "PE 0 puts to a PE that does not exist.", put())
            .inject(Fault::on_rank(0).at(Call::ShmemPutmem).peer(2).invalid_use())
            .error_line("Target PE #2 is not in valid range")
            .expect(Outcome::Reported),
        case(
            "skipped_free",
            "PE 1 leaves one shmem_free out, and the next round allocates again.",
            put().rounds(2),
        )
        .inject(Fault::on_rank(1).at(Call::ShmemFree).nth(2).skip())
        .expect(Outcome::Reported)
        .known(
            openmpi(".."),
            Expect::from(Outcome::Corruption).finding("^symmetric block 3 "),
            "the standard leaves a collective call that one PE omits undefined",
        )
        // The PEs end up waiting in finalize, where a hang takes longest to tell.
        .slow(),
        case("pe_dies_in_barrier", "PE 1 is killed in a barrier; the job must end, and say why.", put())
            .inject(Fault::on_rank(1).at(Call::ShmemBarrierAll).nth(2).kill())
            .expect(Outcome::Reported),
        case(
            "malloc_loop",
            "400 pairs of symmetric blocks are allocated, used and freed in turn.",
            put().rounds(400),
        )
        .watch(Resource::OF_PROCESS)
        .no_control("the loop itself is the trigger"),
    ]
}
