//! The installer, against a mirror on loopback with packages that the tests make.

mod cache;
mod downloads;
mod packages;
mod processes;
mod resolving;
mod server;
mod site;
mod unpacking;
mod wheels;
