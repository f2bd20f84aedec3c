//! Reading PTX text.

mod declaration;
mod module;
mod statement;
mod tokens;
mod types;

pub use declaration::{Declaration, Space};
pub use module::{Head, Linkage, Module};
pub use statement::{Argument, Literal, Statement};
pub use tokens::Tokens;
pub use types::{Int, Type};
