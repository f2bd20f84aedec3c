//! A virtual Ascend 910B: ACL and the driver's HAL on rankle's memory model.
//!
//! Both APIs are in one library, because memory that the HAL maps is copied by ACL. No kernel runs, so all work is
//! done by the time its call returns.

mod acl;
mod driver;
mod hal;
mod install_info;
mod mappings;
mod plog;
mod statistics;
mod virtual_memory;
