//! The secrets in a case, and a case without them.

use std::collections::{BTreeMap, BTreeSet};

use rankle_protocol::fault::Condition;

use crate::privacy::{Mask, Secrets, masked};
use crate::workload::Workload;
use crate::{Case, Control, Error, Result};

impl Secrets {
    /// Adds the secrets in the variables, the arguments and the faults of `case`.
    pub fn add_case(&mut self, case: &Case) {
        let twin = if let Control::Twin(twin) = &case.control { Some(twin) } else { None };
        self.add_variables(case.all_env().chain(twin.iter().flat_map(|twin| &twin.env)));
        for workload in twin.and_then(|twin| twin.workload.as_deref()).into_iter().chain([&case.workload]) {
            if let Workload::Program(program) = workload {
                self.add_words(&program.args);
                self.add_words(&program.cflags);
            }
        }
        self.add_words(&case.wrap.0);
        case.check.iter().for_each(|command| self.add_text(command));
        for condition in case.faults.iter().filter_map(|fault| fault.condition()) {
            match condition {
                Condition::Env(name, value) => self.add_variable(name, value),
                Condition::MissingInterface(it) | Condition::MissingAddress(it) => self.add_text(&it.value),
                _ => {}
            }
        }
    }

    /// [`Secrets::add_variable`] for each.
    pub fn add_variables<'a>(&mut self, variables: impl IntoIterator<Item = (&'a String, &'a String)>) {
        variables.into_iter().for_each(|(name, value)| self.add_variable(name, value));
    }

    /// Removes the variables that hold a secret from `variables`, and adds their names to `hidden`.
    pub(crate) fn take_from(&self, variables: &mut BTreeMap<String, String>, hidden: &mut BTreeSet<String>) {
        variables.retain(|name, value| {
            let is_secret = self.mask(value).contains(Self::MASK);
            hidden.extend(is_secret.then(|| name.clone()));
            !is_secret
        });
    }
}

impl Case {
    /// The case as it may be stored: variables with one of the `secrets` are only named, and the rest is masked.
    pub fn without(&self, secrets: &Secrets) -> Result<Self> {
        let mut case = self.clone();
        let twin = if let Control::Twin(twin) = &mut case.control { Some(&mut twin.env) } else { None };
        for env in case.env_on.iter_mut().map(|it| &mut it.env).chain([&mut case.env]).chain(twin) {
            secrets.take_from(env, &mut case.hidden);
        }
        masked(&case, secrets)
            .map_err(|error| Error::Case(format!("cannot hide the secrets of {}: {error}", self.label())))
    }

    /// Describes the values that were removed from the case. `is_given` says whether a variable is supplied from
    /// elsewhere.
    pub fn lacking(&self, is_given: impl Fn(&str) -> bool) -> Vec<String> {
        let variables =
            self.hidden.iter().filter(|name| !is_given(name)).map(|name| format!("the variable {name}"));
        let words = match &self.workload {
            Workload::Program(program) => [&program.args[..], &program.cflags, &self.wrap.0].concat(),
            _ => self.wrap.0.clone(),
        };
        let arguments = words.iter().enumerate().filter(|(_, word)| word.contains(Secrets::MASK));
        let arguments =
            arguments.map(|(place, word)| match words[..place].last().filter(|it| it.starts_with('-')) {
                Some(option) if word == Secrets::MASK => format!("the value of {option}"),
                _ => format!("a part of the argument {word}"),
            });
        let faults = self.faults.iter().map(ToString::to_string).filter(|spec| spec.contains(Secrets::MASK));
        let faults = faults.map(|spec| format!("a part of the fault {spec}"));
        variables
            .chain(arguments)
            .chain(faults)
            .map(|what| format!("{what}, which may be a secret"))
            .collect()
    }
}
