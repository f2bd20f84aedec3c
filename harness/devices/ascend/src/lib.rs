//! A virtual Ascend 910B: ACL and the driver's HAL on rankle's memory model.
//!
//! Both APIs are in one library, because memory that the HAL maps is copied by ACL. No kernel runs.

mod acl;
mod allocations;
mod driver;
mod hal;
mod install_info;
mod plog;
mod statistics;
mod virtual_memory;
