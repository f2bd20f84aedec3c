//! From a typed closure to code that runs it on the bits of registers.

use rankle_kernels::float::{Format, Rounding};

use crate::instruction::Trend;
use crate::lanes::{LANES, Lanes, Wide, value_of};
use crate::operand::Type;

/// The pieces of an instruction's name.
pub type Name = [&'static str; 3];

pub type ScalarFormula = Box<dyn Fn([u64; 3]) -> (u64, bool) + Send>;

/// It runs on all lanes, since that is faster than choosing. So no formula may panic, whatever its sources.
pub type VectorFormula = Box<dyn Fn(&[Wide; 3], &mut Outputs) + Send>;

pub struct Outputs {
    pub values: Wide,
    /// Each is 0 or 1.
    pub flags: Lanes,
}

pub struct Operation<F> {
    pub name: Name,
    pub formula: F,
    pub sources: &'static [Type],
    pub result: Option<Type>,
    pub has_flag: bool,
    pub trend: Trend,
    /// Its last source is the old value of its result.
    pub accumulates: bool,
}

impl<F> Operation<F> {
    fn new<P, C: Closure<P>>(name: &'static str, formula: F) -> Self {
        let (sources, result, has_flag) = (C::SOURCES, C::Output::TYPE, C::Output::HAS_FLAG);
        Self {
            name: [name, "", ""],
            formula,
            sources,
            result,
            has_flag,
            trend: Trend::Other,
            accumulates: false,
        }
    }

    pub fn sum(self) -> Self {
        Self { trend: Trend::Sum, ..self }
    }

    pub fn accumulating(self) -> Self {
        Self { accumulates: true, ..self }
    }

    pub fn named(self, name: Name) -> Self {
        Self { name, ..self }
    }
}

/// An operation of the scalar unit.
pub fn once<P, C: Closure<P>>(name: &'static str, closure: C) -> Operation<ScalarFormula> {
    Operation::new::<P, C>(name, Box::new(move |sources| closure.apply(sources).split()))
}

/// An operation of the vector unit.
pub fn each<P, C: Closure<P>>(name: &'static str, closure: C) -> Operation<VectorFormula> {
    let formula = move |[a, b, c]: &[Wide; 3], outputs: &mut Outputs| {
        for lane in 0..LANES {
            let (value, flag) =
                closure.apply([value_of(a, lane), value_of(b, lane), value_of(c, lane)]).split();
            if let Some(kind) = C::Output::TYPE {
                outputs.values[0][lane] = value as u32;
                if kind.bits() == 64 {
                    outputs.values[1][lane] = (value >> 32) as u32;
                }
            }
            if C::Output::HAS_FLAG {
                outputs.flags[lane] = flag.into();
            }
        }
    };
    Operation::new::<P, C>(name, Box::new(formula))
}

/// A binary16 number. It is rounded when it becomes a result.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Half(pub f64);

pub trait Source: Copy {
    const TYPE: Type;
    fn from_bits(bits: u64) -> Self;
}

pub trait Outcome {
    const TYPE: Option<Type>;
    const HAS_FLAG: bool;
    fn split(self) -> (u64, bool);
}

macro_rules! values {
    ($($value:ty: $kind:ident, $from:expr, $to:expr;)*) => {$(
        impl Source for $value {
            const TYPE: Type = Type::$kind;
            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                ($from as fn(u64) -> Self)(bits)
            }
        }

        impl Outcome for $value {
            const TYPE: Option<Type> = Some(Type::$kind);
            const HAS_FLAG: bool = false;
            #[inline(always)]
            fn split(self) -> (u64, bool) {
                (($to as fn(Self) -> u64)(self), false)
            }
        }
    )*};
}

values! {
    u16: Int16, |bits| bits as u16, u64::from;
    i16: Int16, |bits| bits as i16, |value| u64::from(value as u16);
    u32: Int32, |bits| bits as u32, u64::from;
    i32: Int32, |bits| bits as i32, |value| u64::from(value as u32);
    u64: Unsigned64, |bits| bits, |value| value;
    i64: Signed64, u64::cast_signed, i64::cast_unsigned;
    Half: F16, |bits| Half(Format::F16.value(bits)), |value| Format::F16.encode(value.0, Rounding::Nearest);
    f32: F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64: F64, f64::from_bits, f64::to_bits;
}

impl Source for bool {
    const TYPE: Type = Type::Flag;
    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        bits & 1 != 0
    }
}

impl Outcome for bool {
    const TYPE: Option<Type> = None;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (0, self)
    }
}

impl<V: Outcome> Outcome for (V, bool) {
    const TYPE: Option<Type> = V::TYPE;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.0.split().0, self.1)
    }
}

/// A closure whose parameters have the types in the tuple `P`.
pub trait Closure<P>: Send + 'static {
    const SOURCES: &'static [Type];
    type Output: Outcome;
    fn apply(&self, sources: [u64; 3]) -> Self::Output;
}

macro_rules! closure_of {
    ($($parameter:ident $index:literal),*) => {
        impl<$($parameter: Source,)* O: Outcome, F> Closure<($($parameter,)*)> for F
        where
            F: Fn($($parameter),*) -> O + Send + 'static,
        {
            const SOURCES: &'static [Type] = &[$($parameter::TYPE),*];
            type Output = O;
            #[inline(always)]
            fn apply(&self, sources: [u64; 3]) -> O {
                self($($parameter::from_bits(sources[$index])),*)
            }
        }
    };
}

closure_of!(A 0);
closure_of!(A 0, B 1);
closure_of!(A 0, B 1, C 2);
