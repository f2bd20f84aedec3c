//! What the suites of Huawei's stacks share. Only MemFabric runs without an installed CANN.

use rankle::prelude::*;
use rankle::workload::{NPUS_VARIABLE, STORE_URL_VARIABLE};

/// The value that unsets a variable which the user has exported and which would undo the fault.
pub const UNSET: &str = "";
pub const ADDRESS_IN_USE: &str = r"address in use for bind listen on 127\.0\.0\.1:8899";
pub const ADDRESS_UNAVAILABLE: &str =
    r"Failed to bind or listen on 192\.0\.2\.1:8899 .*Cannot assign requested address";
pub const STORE_UNREACHABLE: &str = r"Failed to connect to 192\.0\.2\.1:8899 after tried \d+ times";

pub fn store_at_missing_address() -> Fault {
    Fault::on_all_ranks().missing_address(&format!("{STORE_URL_VARIABLE}=tcp://{{}}:8899"))
}

/// Puts the two ranks on the first NPU of each half of a 16-card 910B server.
pub fn across_groups() -> Fault {
    Fault::on_all_ranks().env(NPUS_VARIABLE, "0,8").invalid_use()
}

pub const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
