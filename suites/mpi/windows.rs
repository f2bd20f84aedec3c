//! One-sided transfers.

use rankle::prelude::*;
use rankle::workload::Window;

use super::{case, reported};

pub fn cases() -> Vec<Case> {
    vec![
        case("put_past_window", "Rank 0 puts 200 ints into a window of 100.", Window::default())
            .inject(Fault::on_rank(0).at(Call::MpiPut).count_to(200).invalid_use())
            .expect(reported())
            .known(
                mpich("4.0.2..=5.0.2"),
                Expect::from(Outcome::Corruption).finding("on rank 1, 400 bytes past"),
                "seen on 4.0.2, 4.2.1, 4.3.2 and 5.0.2: the ch4 device does not hold a put against the size of its window",
            ),
        case("get_outside_epoch", "No rank opens an epoch before MPI_Get.", Window::default().get(true))
            .inject(Fault::on_all_ranks().at(Call::MpiWinFence).nth(1).skip().invalid_use())
            .expect(reported().error("MPI_ERR_RMA_SYNC")),
    ]
}
