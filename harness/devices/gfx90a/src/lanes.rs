//! The 64 lanes of a wave. The loops here are written so that the compiler vectorises them.

pub const LANES: usize = 64;

/// One register of each lane.
pub type Lanes = [u32; LANES];

/// The low and the high word of a value in each lane.
pub type Wide = [Lanes; 2];

/// A bit for each lane.
pub type Mask = u64;

/// Each lane's bit within its half of a mask.
const BITS: [u32; 32] = {
    let (mut bits, mut lane) = ([0; 32], 0);
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// The lanes of `mask`, lowest first.
#[inline(always)]
pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// The lanes of `mask`, highest first.
#[inline(always)]
pub fn lanes_downwards(mask: Mask) -> impl Iterator<Item = usize> {
    lanes_of(mask.reverse_bits()).map(|lane| LANES - 1 - lane)
}

#[inline(always)]
pub fn value_of(values: &Wide, lane: usize) -> u64 {
    u64::from(values[0][lane]) | u64::from(values[1][lane]) << 32
}

/// Copies the lanes of `mask`, and leaves the others.
#[inline]
pub fn merge(register: &mut Lanes, values: &Lanes, mask: Mask) {
    if mask == Mask::MAX {
        *register = *values;
        return;
    }
    let halves = register.as_chunks_mut::<32>().0.iter_mut().zip(values.as_chunks::<32>().0);
    for ((register, values), half) in halves.zip([mask as u32, (mask >> 32) as u32]) {
        for lane in 0..32 {
            let taken = u32::from(half & BITS[lane] != 0).wrapping_neg();
            register[lane] = values[lane] & taken | register[lane] & !taken;
        }
    }
}

/// The lanes whose flag, which is 0 or 1, is set.
#[inline]
pub fn mask_of(flags: &Lanes) -> Mask {
    let half =
        |first: usize| (0..32).fold(0, |mask, lane| mask | flags[first + lane].wrapping_neg() & BITS[lane]);
    Mask::from(half(0)) | Mask::from(half(32)) << 32
}
