//! Queries to the ACL that the rank has loaded, real or virtual.

use std::ffi::{CStr, c_char, c_void};

use rankle_protocol::device::DeviceSample;

use super::foreign::{address, call};
use crate::resolve;

/// The bytes in use on the current NPU. As on a GPU, the whole device is measured.
pub fn measure() -> Option<(u64, DeviceSample)> {
    const HBM: usize = 1;
    let (mut free, mut total, mut number) = (0_u64, 0_u64, 0_u32);
    // SAFETY: they store one `int`, and two `size_t`s.
    unsafe {
        call(resolve::next("aclrtGetDevice"), [address(&mut number), 0, 0])?;
        call(resolve::next("aclrtGetMemInfo"), [HBM, address(&mut free), address(&mut total)])?;
    }
    let mut logic_id = number;
    // SAFETY: it stores one `int`. Where it is missing, the two ids are the same unless devices are hidden.
    unsafe {
        call(resolve::next("rtGetLogicDevIdByUserDevId"), [number as usize, address(&mut logic_id), 0])
    };
    // SAFETY: it has this type, and returns null or a static C string.
    let name = resolve::next("aclrtGetSocName").and_then(|function| unsafe {
        let name =
            std::mem::transmute::<*mut c_void, extern "C" fn() -> *const c_char>(function)().as_ref()?;
        Some(CStr::from_ptr(name).to_string_lossy().into_owned())
    });
    let device = DeviceSample {
        number: logic_id,
        id: format!("dev{logic_id}"),
        name: name.unwrap_or_default(),
        processes: processes(logic_id),
        ..DeviceSample::default()
    };
    Some((total.saturating_sub(free), device))
}

/// How many processes use the NPU. Only the 910B's driver has this file.
fn processes(logic_id: u32) -> Option<u32> {
    let summary = std::fs::read_to_string(format!("/proc/svm/dev{logic_id}/summary")).ok()?;
    Some(summary.matches("Hostpid=").count() as u32).filter(|count| *count > 0)
}
