//! Packages from conda-forge.

mod channel;
mod index;
mod solve;
mod unpack;
mod wrapper;

pub(crate) use channel::Channel;
pub(crate) use index::Index;
pub(crate) use solve::solve;
pub(crate) use unpack::unpack;
pub(crate) use wrapper::replace_wrappers;
