//! The user's own stacks that a case brings along.

use crate::{Case, Stack};

impl Case {
    /// Adds a stack of the user's own, unless it has one of that name. Its records and bundles hold a copy.
    ///
    /// ```
    /// use rankle::prelude::*;
    ///
    /// let mylib = Stack::from_toml("name = 'mylib'\nlibraries = ['libmylib']\nerror_lines = ['^MYLIB ERROR']")?;
    /// let case = Case::new("mylib::sum", workload::Program::new("sum.c"))
    ///     .with_stack(mylib)
    ///     .only_on(package("mylib", "1.2.."));
    /// assert_eq!(Case::from_toml(&case.to_toml()?)?, case);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_stack(mut self, stack: Stack) -> Self {
        if !self.stacks.iter().any(|own| own.is_same_as(&stack)) {
            self.stacks.push(stack);
        }
        self
    }

    /// [`Case::with_stack`] for each of `stacks`.
    pub fn with_stacks(self, stacks: &[Stack]) -> Self {
        stacks.iter().cloned().fold(self, Self::with_stack)
    }

    /// The stacks that rankle has built in, and then the user's own.
    pub fn all_stacks(&self) -> impl Iterator<Item = &Stack> + Clone {
        Stack::built_in().iter().chain(&self.stacks)
    }

    /// Whether its `only_on` asks for a package that is not one of its own stacks'.
    pub(crate) fn asks_for_installed_package(&self) -> bool {
        let own = Vec::from_iter(self.stacks.iter().flat_map(Stack::packages_or_itself));
        self.only_on
            .iter()
            .flat_map(|when| when.package_names())
            .any(|name| own.iter().all(|it| it.name != name))
    }
}
