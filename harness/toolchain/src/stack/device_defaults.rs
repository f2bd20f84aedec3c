//! The key `device_defaults`: what a job on devices gets if it uses the stack.

use std::collections::BTreeMap;
use std::fmt;

use rankle_protocol::device::DeviceKind;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::is_default;
use crate::Toolchain;

/// The defaults of a stack that gives each rank a device of its own, for one kind of device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DeviceDefaults {
    /// The kind of device.
    pub kind: DeviceKind,
    /// The stack's library for that kind. A source file that uses the stack is linked against it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub library: Option<String>,
    /// The toolchain for a program that uses the stack, unless the system's copy can run.
    pub toolchain: String,
    /// The variables of a job on virtual devices. Any other setting overrides them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub virtual_env: BTreeMap<String, String>,
}

impl DeviceDefaults {
    /// Whether `toolchain` has the stack's library for this kind of device.
    pub fn are_for(&self, toolchain: &Toolchain) -> bool {
        self.library.iter().any(|library| toolchain.find_library(library).is_some())
    }

    /// The package after which the stack's toolchains for this kind of device are named.
    pub fn package(&self) -> &str {
        self.toolchain.rsplit_once('-').map_or(&self.toolchain, |(package, _)| package)
    }
}

/// Reads one table, or an array of them. Unlike an untagged enum, this keeps the errors of their keys.
pub(super) fn one_or_more<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<DeviceDefaults>, D::Error> {
    struct Tables;
    impl<'de> Visitor<'de> for Tables {
        type Value = Vec<DeviceDefaults>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a table, or an array of tables")
        }

        fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
            Ok(vec![DeviceDefaults::deserialize(MapAccessDeserializer::new(table))?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, tables: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(tables))
        }
    }
    input.deserialize_any(Tables)
}
