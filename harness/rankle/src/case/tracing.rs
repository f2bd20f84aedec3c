//! Whether a case's leaks are traced to the backtraces that hold them.

use super::Demand;
use crate::{Case, FindingKind, Resource};

impl Case {
    /// Names the backtraces that hold each leak, in [`Leak::stacks`](crate::Leak::stacks).
    ///
    /// ```
    /// use rankle::prelude::*;
    ///
    /// let case = Case::new("mine::loop", workload::Collective::default()).watch([Resource::Heap]).trace_leaks();
    /// assert!(case.to_toml()?.contains("trace_leaks = true"));
    /// # Ok::<(), rankle::Error>(())
    /// ```
    pub fn trace_leaks(self) -> Self {
        Self { trace_leaks: true, ..self }
    }

    /// Whether its job loads the leak tracer. An expectation that ties growth to a function needs it too.
    pub(crate) fn is_traced(&self) -> bool {
        let on_some_stacks =
            self.known.iter().map(|it| &it.expect).chain(self.expect_on.iter().map(|it| &it.expect));
        let names_function = on_some_stacks.chain([&self.expect]).flat_map(|expect| &expect.rules).any(|rule| {
            matches!(&rule.demand, Demand::Found(it) if it.kind == FindingKind::Growth && it.function.is_some())
        });
        let may_grow = self.workload.is_program()
            || self.sample_on.is_some()
            || self.sample_every.is_some()
            || self.watch.iter().any(|resource| *resource != Resource::Shm);
        (self.trace_leaks || names_function) && may_grow
    }
}
