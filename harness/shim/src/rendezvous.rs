//! The variables by which the ranks of a program with no MPI find each other.

use rankle_protocol::plan::Plan;
use rankle_protocol::units::Rank;

pub fn variables(_plan: &Plan, _rank: Rank) -> Vec<(String, String)> {
    Vec::new()
}
