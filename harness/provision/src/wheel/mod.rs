//! Native libraries that come in wheels.

mod complaint;
mod pip;
mod unpack;

pub(crate) use pip::Pip;
pub(crate) use unpack::unpack;
