//! The special registers.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::op::{Action, LANES, Trend};
use crate::run::{Position, Shape};

/// Those of the device that the driver describes.
const MULTIPROCESSORS: u64 = 132;
const WARPS_A_MULTIPROCESSOR: u64 = 64;

/// A register's value in a lane. The last argument is the axis, for those that have one.
type Read = fn(&Shape, Position, usize, usize) -> u64;

/// The action that reads the special register with this name into its result.
pub fn special_register(name: &str) -> Option<(Action, Trend)> {
    let (name, axis) = match name.split_once('.') {
        Some((name, axis)) => (name, ["x", "y", "z"].iter().position(|&known| known == axis)?),
        None => (name, 0),
    };
    let read: Read = match name {
        "%tid" => |shape, at, lane, axis| coordinate((at.warp * LANES + lane) as u64, shape.block, axis),
        "%ntid" => |shape, _, _, axis| shape.block[axis].into(),
        "%ctaid" => |shape, at, _, axis| coordinate(at.block, shape.grid, axis),
        "%nctaid" => |shape, _, _, axis| shape.grid[axis].into(),
        "%laneid" => |_, _, lane, _| lane as u64,
        "%warpid" => |_, at, _, _| at.warp as u64,
        "%nwarpid" => |_, _, _, _| WARPS_A_MULTIPROCESSOR,
        "%smid" => |_, at, _, _| at.block % MULTIPROCESSORS,
        "%nsmid" => |_, _, _, _| MULTIPROCESSORS,
        "%lanemask_eq" => |_, _, lane, _| 1 << lane,
        "%lanemask_lt" => |_, _, lane, _| (1 << lane) - 1,
        "%lanemask_le" => |_, _, lane, _| (2 << lane) - 1,
        "%lanemask_gt" => |_, _, lane, _| u64::MAX << 1 << lane,
        "%lanemask_ge" => |_, _, lane, _| u64::MAX << lane,
        "%dynamic_smem_size" => |shape, _, _, _| shape.dynamic_shared.into(),
        "WARP_SZ" => |_, _, _, _| LANES as u64,
        // The device's clock runs at 1 GHz.
        "%globaltimer" | "%globaltimer_lo" | "%clock" | "%clock64" => return Some(clock(0)),
        "%globaltimer_hi" | "%clock_hi" => return Some(clock(32)),
        _ => return None,
    };
    let action: Action = Box::new(move |machine, op| {
        let values =
            machine.for_active_lanes(|lane| read(&machine.spaces.launch.shape, machine.position, lane, axis));
        machine.set_values(op.results[0], &values);
        Ok(())
    });
    Some((action, Trend::Other))
}

/// One coordinate of the `number`th element of a box, in which x runs fastest.
fn coordinate(number: u64, sizes: [u32; 3], axis: usize) -> u64 {
    let below = sizes[..axis].iter().fold(number, |number, &size| number / u64::from(size));
    if below < sizes[axis].into() { below } else { below % u64::from(sizes[axis]) }
}

fn clock(shift: u32) -> (Action, Trend) {
    let action: Action = Box::new(move |machine, op| {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        machine.set_values(op.results[0], &[now >> shift; LANES]);
        Ok(())
    });
    (action, Trend::Unpredictable)
}
