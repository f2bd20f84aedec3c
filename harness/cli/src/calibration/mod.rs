//! Compares a virtual device with a real one.

pub mod cases;
pub mod checks;
pub mod real;
pub mod report;

use serde::Serialize;
use serde_json::Value;

rankle_protocol::named_enum! {
    /// What a row is about.
    pub enum Topic as "topic" {
        /// Whether a conformance check passes.
        Check = "check",
        /// Whether, or how often, the driver gives a freed address out again.
        Addresses = "addresses",
        /// The bytes that a buffer takes from its device.
        Size = "size",
        /// The outcome of a leak case.
        Outcome = "outcome",
        /// The bytes that leaked in that case.
        Leak = "leak",
    }
}

/// The result of a check or case on one of the two devices.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Reading {
    /// A number, a truth value, or a word such as `pass`, `hang` or `leak`. Null if it could not run.
    pub value: Value,
    /// Why it failed, or could not run.
    pub detail: Option<String>,
}

impl Reading {
    const PASS: &str = "pass";
    const INCONCLUSIVE: &str = "inconclusive";

    fn of(value: impl Into<Value>) -> Self {
        Self { value: value.into(), detail: None }
    }

    fn explained(value: impl Into<Value>, detail: impl Into<String>) -> Self {
        Self { value: value.into(), detail: Some(detail.into()) }
    }

    fn not_run(reason: impl Into<String>) -> Self {
        Self::explained(Value::Null, reason)
    }
}

/// One check, measurement or case, with its reading on both devices.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    pub topic: Topic,
    pub name: String,
    /// The toolchain, if the row is about a case.
    pub toolchain: Option<String>,
    #[serde(rename = "virtual")]
    pub on_virtual: Reading,
    /// `None` if there is no real device.
    #[serde(rename = "real")]
    pub on_real: Option<Reading>,
}

impl Row {
    /// Whether the two readings differ, or `None` if they cannot be compared.
    pub fn differs(&self) -> Option<bool> {
        let (ours, theirs) = (&self.on_virtual.value, &self.on_real.as_ref()?.value);
        let proves_nothing =
            ours.is_null() || theirs.is_null() || ours == theirs && ours == Reading::INCONCLUSIVE;
        (!proves_nothing).then(|| ours != theirs)
    }

    /// Whether a run gave no answer, or a check failed.
    fn has_failed(&self, reading: &Reading) -> bool {
        match self.topic {
            Topic::Check => reading.value != Reading::PASS,
            Topic::Outcome => reading.value == Reading::INCONCLUSIVE,
            Topic::Addresses | Topic::Size | Topic::Leak => reading.value.is_string(),
        }
    }

    /// Whether a check failed or the outcomes differ. Sizes and addresses may differ, since a driver is free to
    /// choose them.
    pub fn needs_attention(&self) -> bool {
        self.on_real.iter().chain([&self.on_virtual]).any(|reading| self.has_failed(reading))
            || self.topic == Topic::Outcome && self.differs() == Some(true)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(Topic::Check, json!(["pass", "pass"]), Some(false), false)]
    #[case(Topic::Check, json!(["pass", "hang"]), Some(true), true)]
    #[case(Topic::Check, json!(["fail", "fail"]), Some(false), true)]
    #[case(Topic::Addresses, json!([false, true]), Some(true), false)]
    #[case(Topic::Size, json!([1024, 2048]), Some(true), false)]
    #[case(Topic::Size, json!([1024, "crash"]), Some(true), true)]
    #[case(Topic::Outcome, json!(["leak", "clean"]), Some(true), true)]
    #[case(Topic::Outcome, json!(["leak", null]), None, false)]
    #[case(Topic::Outcome, json!(["inconclusive", "inconclusive"]), None, true)]
    fn comparing(
        #[case] topic: Topic,
        #[case] values: Value,
        #[case] differs: Option<bool>,
        #[case] is_bad: bool,
    ) {
        let [on_virtual, on_real] = [0, 1].map(|side| Reading::of(values[side].clone()));
        let row = Row { topic, name: "any".into(), toolchain: None, on_virtual, on_real: Some(on_real) };
        assert_eq!((row.differs(), row.needs_attention()), (differs, is_bad));
    }
}
