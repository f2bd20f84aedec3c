//! A case with its sting drawn, which shows that its outcome is the doing of its fault and not of a check.

use rankle_protocol::fault::Effect;

use super::DEFAULT_VARIANT;
use crate::{AddressPolicy, Case, Control, Expect, Fault, when};

impl Case {
    /// The same case, expected to be clean: its faults leave their receipts and change nothing. One without faults
    /// becomes its twin, which lacks the trigger. `None` if it has neither.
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
        // Never reusing an address is the device's way of moving buffers, so it is part of such a fault.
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
