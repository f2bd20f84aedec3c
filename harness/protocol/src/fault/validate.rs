//! Whether a fault makes sense.

use super::{Action, BadFault, Condition, Effect, Fault};
use crate::call::{Arg, Returns};
use crate::units::Bytes;

impl Fault {
    /// Checks that it can fire in a job of `ranks` ranks.
    pub fn validate(&self, ranks: u32) -> Result<(), BadFault> {
        match self.rank {
            Some(rank) if rank.0 >= ranks => Err(BadFault::new(
                self,
                format!("rank {rank} is out of range: the job has ranks 0 to {}", ranks.saturating_sub(1)),
            )),
            _ => self.consistency().map_err(|problem| BadFault::new(self, problem)),
        }
    }

    pub(super) fn consistency(&self) -> Result<(), String> {
        let is_variable = |name: &str| !name.is_empty() && !name.contains(['=', '\0']);
        let (call, effect) = match &self.action {
            Action::AtCall { nth: Some(0), .. } => return Err("nth counts from 1".into()),
            Action::AtCall { call, effect, .. } => (call, effect),
            Action::FromStart(condition) => {
                return match condition {
                    Condition::PortBound(0) | Condition::PortSilent(0) => Err("a port is 1 to 65535".into()),
                    Condition::SmallShm(Bytes(0)) => Err("shm must be more than 0".into()),
                    Condition::SmallShm(_) if self.rank.is_some() => {
                        Err("all ranks share /dev/shm, so shm takes no rank".into())
                    }
                    Condition::MissingInterface(template) | Condition::MissingAddress(template)
                        if !is_variable(&template.variable) || !template.value.contains("{}") =>
                    {
                        Err("write VARIABLE, or VARIABLE=VALUE with {} where the name goes".into())
                    }
                    Condition::Env(name, _) if !is_variable(name) => Err("write env=VARIABLE=VALUE".into()),
                    _ => Ok(()),
                };
            }
        };
        match (effect, effect.target()) {
            (_, Some(role)) if call.place_of(role).is_none() => {
                let roles = [Arg::Count, Arg::Size, Arg::Datatype, Arg::Root, Arg::Peer, Arg::Tag];
                let mut keys: Vec<_> = roles
                    .iter()
                    .filter(|role| call.place_of(**role).is_some())
                    .map(|role| role.label())
                    .collect();
                keys.extend(call.can_fail().then_some("fail"));
                keys.extend(["skip", "delay", "signal"]);
                Err(format!(
                    "{call} has no {} that can be changed; it takes {}",
                    role.label(),
                    keys.join(", ")
                ))
            }
            (Effect::Grow(Bytes(0)) | Effect::Random { most: Bytes(0), .. }, _) => {
                Err("the amount must be more than 0".into())
            }
            _ if effect.reshapes_buffers() && call.place_of(Arg::NewDeviceBuffer).is_none() => Err(format!(
                "{call} allocates no device memory; use a call such as cuMemAlloc, cudaMalloc or hipMalloc"
            )),
            (Effect::Skip, _) if call.creates_something() => {
                Err(format!("the program would use what it never got from {call}; use fail"))
            }
            (Effect::Fail(_), _) if !call.can_fail() => {
                Err(format!("{call} returns no status, so it cannot fail; use skip"))
            }
            (Effect::Fail(0), _) if call.returns() == Returns::Status => {
                Err("0 means success; use skip".into())
            }
            _ => Ok(()),
        }
    }
}
