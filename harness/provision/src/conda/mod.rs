//! Packages from conda-forge.

mod channel;
mod index;
mod solve;
mod unpack;

pub(crate) use channel::Channel;
pub(crate) use index::Index;
pub(crate) use solve::solve;
pub(crate) use unpack::unpack;
