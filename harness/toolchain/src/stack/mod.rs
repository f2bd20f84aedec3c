//! What rankle knows about one communication library, from its `stack.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// One API, which several packages may implement.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Stack {
    format: u32,
    /// The start of its cases' names, and what `--require` calls it.
    pub name: String,
    /// The names of its libraries, up to `.so`. A `*` stands for any letters, digits and underscores.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<String>,
    /// How the names of its environment variables start. A job's record has those that it inherits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// How the names of the variables that choose or tune a transport start. A table of settings shows them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transport_variables: Vec<String>,
    /// The variables that take the name of the network interface to use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interface_variables: Vec<String>,
    /// Patterns of the lines that it prints when a call fails. Warnings are not among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub error_lines: Vec<String>,
    /// Patterns of all its log lines, which are left out when a program's output is compared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log_lines: Vec<String>,
    /// Patterns by which a program's source shows that it uses the stack, if that takes a toolchain with an MPI.
    /// Only rankle's own stacks have a say in this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_patterns: Vec<String>,
    /// How the names of its files in `etc` and `share` start. A stranger's job may read those of rankle's own stacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config_files: Vec<String>,
    /// What a source file needs if it includes one of its headers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<Headers>,
    /// For the file name of a library, what to say when a toolchain lacks it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub if_missing: BTreeMap<String, Missing>,
}

/// What to say about a library that a toolchain lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Missing {
    /// The product that it is part of.
    pub product: String,
    /// How to get it.
    pub remedy: String,
    /// Whether no toolchain that rankle can install has it, so that its lack is the first reason to give for a skip.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub site_only: bool,
}

/// Some headers of a stack.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Headers {
    /// How their names start in an `#include`.
    pub names: Vec<String>,
    /// The libraries of the toolchain that such a source file is linked against.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub link: Vec<String>,
    /// Whether they include CUDA's headers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_cuda: bool,
    /// What to advise when the compiler does not find one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub if_missing: Option<String>,
}

impl Stack {
    /// The stacks of the folders in `harness/stacks`, in the order of their names.
    pub fn built_in() -> &'static [Self] {
        const FILES: &[&str] = &include!(concat!(env!("OUT_DIR"), "/stacks.rs"));
        static STACKS: LazyLock<Vec<Stack>> = LazyLock::new(|| {
            FILES.iter().map(|text| toml::from_str(text).expect("our own stack.toml is valid")).collect()
        });
        &STACKS
    }
}
