//! Faults as users type them.

use proptest::prelude::*;
use rankle_protocol::call::Call;
use rankle_protocol::fault::Fault;
use rankle_protocol::units::ByteUnits;
use rstest::rstest;

#[rstest]
#[case("rank=1,call=MPI_Allreduce,nth=2,count=-10", Fault::on_rank(1).at(Call::MpiAllreduce).nth(2).count_by(-10))]
#[case("call=MPI_Send,count==-1", Fault::on_all_ranks().at(Call::MpiSend).count_to(-1))]
#[case(" size=+2MiB, call = shmem_malloc ,", Fault::on_all_ranks().at(Call::ShmemMalloc).grow(2.mib()))]
#[case("rank=0,call=MPI_Barrier,signal=sigkill", Fault::on_rank(0).at(Call::MpiBarrier).kill())]
#[case("rank=0,call=MPI_Barrier,signal=9", Fault::on_rank(0).at(Call::MpiBarrier).kill())]
#[case("rank=1,call=MPI_Bcast,skip,use=legal", Fault::on_rank(1).at(Call::MpiBcast).skip().legal_use())]
#[case(r"rank=1,env=UCX_TLS=sm\,self", Fault::on_rank(1).env("UCX_TLS", "sm,self"))]
#[case("address=URL=tcp://{}:80", Fault::on_all_ranks().missing_address("URL=tcp://{}:80"))]
#[case("shm=64MiB", Fault::on_all_ranks().small_shm(64.mib()))]
#[case("rank=1,cut=4MiB", Fault::on_rank(1).cut_link(4.mib()))]
#[case("blackhole", Fault::on_all_ranks().black_hole_link(0.mib()))]
fn a_spec_means_what_the_builder_does(#[case] spec: &str, #[case] fault: Fault) {
    assert_eq!(spec.parse(), Ok(fault.clone()));
    assert_eq!(fault.to_string().parse(), Ok(fault));
}

#[rstest]
#[case("call=MPI_Alreduce,skip", r#"unknown call "MPI_Alreduce"; did you mean "MPI_Allreduce"?"#)]
#[case("call=MPI_Send,cuont=1", r#"unknown fault key "cuont"; did you mean "count"?"#)]
#[case("call=MPI_Send,root=1", "MPI_Send has no root that can be changed; it takes count, datatype")]
#[case("call=MPI_Send,count=1,skip", "count and skip are two faults")]
#[case("call=MPI_Send,nth=0,skip", "nth counts from 1")]
#[case("rank=0,rank=1,absent", "rank is given twice")]
#[case("count=1", "count needs a call")]
#[case("call=MPI_Send,port=80", "port holds from the start")]
#[case("port=70000", "a port is 1 to 65535")]
#[case("call=shmem_putmem,fail=1", "cannot fail")]
#[case("call=MPI_Send,delay=2", "is not a time")]
#[case("cut=soon", "is not a size")]
#[case("call=MPI_Send,cut=1MiB", "cut holds from the start")]
#[case("black_hole=1MiB", r#"did you mean "blackhole"?"#)]
#[case("", "it does nothing")]
fn a_bad_spec_names_its_cause(#[case] spec: &str, #[case] cause: &str) {
    let message = spec.parse::<Fault>().unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[rstest]
#[case("rank=1,call=MPI_Allreduce,count=-10", true)]
#[case("call=MPI_Allreduce,count=-10", false)]
#[case("rank=1,call=MPI_Recv,count=+10", false)]
#[case("rank=1,call=MPI_Recv,datatype=MPI_FLOAT", true)]
#[case("rank=1,call=MPI_Barrier,skip", true)]
#[case("rank=1,call=MPI_Barrier,delay=1s", false)]
#[case("rank=1,call=MPI_Win_allocate,size=+1MiB", false)]
#[case("rank=1,env=A=b,use=invalid", true)]
fn disagreement_is_an_invalid_use(#[case] fault: Fault, #[case] invalid: bool) {
    assert_eq!(fault.is_invalid_use(2), invalid);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_value_survives_as_text(name in "[A-Z_]{1,8}", value in "\\PC*", step in any::<i32>()) {
        for fault in [Fault::on_rank(3).env(&name, &value), Fault::on_rank(3).at(Call::MpiSend).count_by(step.into())] {
            prop_assert_eq!(fault.to_string().parse(), Ok(fault));
        }
    }

    #[test]
    fn what_parses_prints_as_itself(spec in "((rank|nth|count|size|port|call|skip|env)=?([-+=]?[0-9]{1,20}|MPI_Send|A=b)?,){1,3}") {
        if let Ok(fault) = spec.parse::<Fault>() {
            prop_assert_eq!(fault.to_string().parse(), Ok(fault));
        }
    }
}
