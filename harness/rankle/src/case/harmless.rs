//! A copy of a case whose faults fire but change nothing. It must be clean, which shows that the case's outcome comes
//! from its fault and not from a check.

use rankle_protocol::fault::Effect;

use super::DEFAULT_VARIANT;
use crate::{AddressPolicy, Case, Control, Expect, Fault, when};

impl Case {
    /// Returns a copy of the case that is expected to be clean, since its faults fire but change nothing. A case
    /// without faults becomes its twin, which lacks the trigger. Returns `None` if the case has neither.
    ///
    /// ```
    /// use rankle::prelude::*;
    ///
    /// let case = Case::new("mine::port", workload::Collective::default());
    /// assert_eq!(case.harmless(), None);
    /// let harmless = case.inject(Fault::on_rank(0).occupy_port(8899)).harmless().unwrap();
    /// assert_eq!(harmless.label(), "mine::port/harmless");
    /// assert_eq!(harmless.faults[0].to_string(), "rank=0,port=8899,harmless");
    /// ```
    pub fn harmless(&self) -> Option<Self> {
        let mut case = if self.faults.is_empty() { self.as_twin()? } else { self.clone() };
        case.faults = case.faults.into_iter().map(Fault::harmless).collect();
        // A device that never reuses addresses moves buffers just as such a fault does, so switch that off too.
        if case.faults.iter().filter_map(Fault::effect).any(Effect::reshapes_buffers) {
            case.device = case.device.map(|device| device.addresses(AddressPolicy::Reuse));
        }
        let variant = if self.variant == DEFAULT_VARIANT { "" } else { &format!("{}+", self.variant) };
        Some(Self {
            variant: format!("{variant}harmless"),
            expect: Expect::unstated(),
            expect_on: Vec::new(),
            known: Vec::new(),
            bug: None,
            settings: None,
            same_output: false,
            control: Control::None("it is harmless itself".into()),
            ..case
        })
    }

    fn as_twin(&self) -> Option<Self> {
        let (twin, env) = self.control_case().ok()?;
        let case = Self { workload: twin.workload, device: twin.device, ..self.clone() };
        Some(case.env_on(when::any_stack(), env.iter().map(|(name, value)| (&name[..], &value[..]))))
    }
}
