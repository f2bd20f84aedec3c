//! Native libraries that come in wheels.

mod pip;
mod pip_error;
mod unpack;

pub(crate) use pip::Pip;
pub(crate) use unpack::unpack;
