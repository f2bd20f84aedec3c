//! Whether a case makes sense.

use rankle_protocol::fault::Effect;

use crate::{Case, Error, Expect, Fault, Resource, Result, When};

const MOST_RANKS: u32 = 4096;

impl Case {
    /// Checks that it makes sense.
    ///
    /// ```
    /// use rankle::prelude::*;
    ///
    /// let case = Case::new("mine::late", workload::Collective::default()).inject(Fault::on_rank(2).absent());
    /// assert!(case.validate().unwrap_err().to_string().contains("the job has ranks 0 to 1"));
    /// assert!(case.ranks(3).validate().is_ok());
    /// ```
    pub fn validate(&self) -> Result<()> {
        self.problem()
            .map_err(|problem| Error::Case(format!("in the case {:?}: {problem}", self.label())))?;
        Ok(self.faults.iter().try_for_each(|fault| fault.validate(self.ranks))?)
    }

    fn problem(&self) -> Result<(), String> {
        let ensure = |holds: bool, problem: &str| if holds { Ok(()) } else { Err(problem.to_owned()) };
        let is_name = |text: &str| (1..=200).contains(&text.len()) && !text.contains(char::is_control);
        ensure(
            is_name(&self.name) && is_name(&self.variant),
            "a name or variant is 1 to 200 bytes on one line",
        )?;
        let least = self.workload.needs().min_ranks;
        let range = format!("there must be {least} to {MOST_RANKS} ranks, not {}", self.ranks);
        ensure((least..=MOST_RANKS).contains(&self.ranks), &range)?;
        ensure(
            !self.patience.is_zero() && !self.timeout.is_zero(),
            "patience and timeout must be more than 0",
        )?;
        ensure(
            self.device.is_some() || !Resource::OF_DRIVER.iter().any(|it| self.watch.contains(it)),
            "it watches a device, and has none",
        )?;
        ensure(
            self.sample_on.is_none() || self.sample_every.is_none(),
            "a round ends either at a call (sample_on) or after a time (sample_every)",
        )?;
        ensure(
            self.sample_every.is_none_or(|time| time.as_millis() > 0),
            "sample_every must be at least 1ms",
        )?;
        let mut effects = self.faults.iter().filter_map(Fault::effect);
        let on_device =
            effects.any(|effect| effect.reshapes_buffers() || matches!(effect, Effect::Exhaust(_)));
        ensure(
            self.device.is_some() || !on_device,
            "a fault on device memory needs a device, such as --device cuda",
        )?;
        self.problem_with_hosts()?;
        self.problem_with_output()?;
        ensure(self.known.iter().all(|known| known.attempts > 0), "attempts count from 1")?;
        ensure(self.known.iter().all(|known| !known.source.is_empty()), "a known defect needs a source")?;

        let defects = self.known.iter().map(|known| (&known.when, &known.expect));
        let conditional: Vec<_> =
            defects.chain(self.expect_on.iter().map(|it| (&it.when, &it.expect))).collect();
        let expectations = || conditional.iter().map(|(_, expect)| *expect).chain([&self.expect]);
        ensure(expectations().all(|expect| !expect.outcomes.is_empty()), "an expectation needs an outcome")?;
        expectations().find_map(Expect::problem).map_or(Ok(()), Err)?;
        let mut ranks = expectations().flat_map(Expect::ranks).chain(self.decided_by.iter().copied());
        if let Some(rank) = ranks.find(|rank| rank.0 >= self.ranks) {
            return Err(format!("rank {rank} is out of range: the job has ranks 0 to {}", self.ranks - 1));
        }
        let whens = conditional.iter().map(|(when, _)| *when).chain(&self.only_on);
        let whens = whens.chain(self.device.iter().flat_map(|device| &device.ipc_off));
        let whens = whens.chain(self.env_on.iter().map(|it| &it.when));
        let patterns = expectations().flat_map(Expect::patterns).chain(whens.flat_map(When::patterns));
        let of_stacks = self.stacks.iter().flat_map(|stack| stack.error_lines.iter().chain(&stack.log_lines));
        for pattern in patterns.chain(&self.error_lines).chain(of_stacks) {
            regex::Regex::new(pattern)
                .map_err(|error| format!("{pattern:?} is no regular expression: {error}"))?;
        }
        let mut variables = self.env.iter().chain(self.env_on.iter().flat_map(|it| &it.env));
        match variables
            .find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0'))
        {
            Some((name, _)) => Err(format!("the variable {name:?} cannot be set")),
            None => Ok(()),
        }
    }
}
