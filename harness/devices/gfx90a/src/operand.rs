//! Where an instruction finds a value or puts one, and what it does to the value on the way.

/// The numbers of the scalar registers that have names. VCC and EXEC are pairs.
pub const VCC: u8 = 106;
pub const M0: u8 = 124;
pub const EXEC: u8 = 126;
pub const SCALAR_REGISTERS: usize = 128;

/// The accumulation registers are kept after the other vector registers.
pub const FIRST_ACCUMULATOR: u16 = 256;

/// Flat addresses with these high words mean LDS and scratch. Linux's driver gives them the same.
pub const LDS_APERTURE: u64 = 1 << 48;
pub const SCRATCH_APERTURE: u64 = 2 << 48;

/// What an instruction takes a value for. That decides how many registers it has, and what a constant means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    Int16,
    #[default]
    Int32,
    Unsigned64,
    Signed64,
    F16,
    F32,
    F64,
    /// A bit. Those of a wave's lanes are kept together in two scalar registers.
    Flag,
}

impl Type {
    pub const fn bits(self) -> u32 {
        match self {
            Self::Int16 | Self::F16 => 16,
            Self::Int32 | Self::F32 => 32,
            Self::Unsigned64 | Self::Signed64 | Self::F64 | Self::Flag => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    None,
    Scalar(u8),
    Vector(u16),
    Constant(u64),
    /// The scalar condition code.
    Scc,
    LaneNumber,
}

/// The part of an operand that an instruction uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Whole,
    Byte(u8),
    /// 16 bits.
    Half(u8),
    /// One register of a pair.
    Word(u8),
}

impl Part {
    /// The lowest bit and the width of a part of one register.
    pub fn field(self) -> Option<(u32, u32)> {
        match self {
            Self::Byte(number) => Some((8 * u32::from(number), 8)),
            Self::Half(number) => Some((16 * u32::from(number), 16)),
            Self::Whole | Self::Word(_) => None,
        }
    }
}

/// What becomes of the bits outside a [`Part`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rest {
    #[default]
    Zeros,
    SignExtended,
    /// A result leaves them as they were.
    Preserved,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Operand {
    pub place: Place,
    pub kind: Type,
    /// How many consecutive registers it has.
    pub words: u8,
    pub part: Part,
    pub rest: Rest,
    pub absolute: bool,
    pub negated: bool,
    /// The opcode implies it, and the assembler does not write it.
    pub implied: bool,
}

impl Operand {
    pub fn new(place: Place, kind: Type) -> Self {
        Self { place, kind, words: kind.bits().div_ceil(32) as u8, ..Self::default() }
    }

    pub fn registers(place: Place, words: u32) -> Self {
        Self { place, words: words as u8, ..Self::default() }
    }

    pub fn implied(self) -> Self {
        Self { implied: true, ..self }
    }

    pub fn is_present(&self) -> bool {
        self.place != Place::None
    }

    /// How many vector registers a wave needs for it.
    pub fn vector_registers(&self) -> usize {
        if let Place::Vector(first) = self.place { usize::from(first) + usize::from(self.words) } else { 0 }
    }
}
