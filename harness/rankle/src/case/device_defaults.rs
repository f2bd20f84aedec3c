//! The defaults of a job whose stack gives each rank a device of its own.

use rankle_toolchain::stack::DeviceDefaults;

use crate::privacy::Secrets;
use crate::workload::Workload;
use crate::{Call, Case, Config, Sources, Stack, Toolchain};

impl Case {
    /// The stacks that have defaults for the case's kind of device, each with those.
    pub(crate) fn device_defaults(&self) -> impl Iterator<Item = (&'static Stack, &'static DeviceDefaults)> {
        let kind = self.device.as_ref().map(|device| device.kind);
        let with_defaults = Stack::built_in()
            .iter()
            .flat_map(|stack| stack.device_defaults.iter().map(move |defaults| (stack, defaults)));
        with_defaults.filter(move |(_, defaults)| Some(defaults.kind) == kind)
    }

    /// Whether `sources`, the files of its program, name a library of `stack` or one of its calls.
    pub(crate) fn uses(&self, stack: &Stack, sources: &Sources) -> bool {
        let mut calls = Call::ALL.iter().filter(|call| call.stack() == stack.name);
        matches!(&self.workload, Workload::Program(program) if sources.show_use_of(stack, program))
            || sources.headers_of(self).any(|headers| stack.headers.contains(headers))
            || calls.any(|call| memchr::memmem::find(sources.text(), call.name().as_bytes()).is_some())
    }

    /// Whether its program, or else a toolchain that the settings name, shows that no two ranks can share a device.
    pub fn needs_device_for_each_rank(&self, config: &Config) -> bool {
        self.device_defaults().any(|(stack, defaults)| {
            config.toolchains.iter().any(|name| name.contains(defaults.package()))
                || Sources::of(self, &config.env, &Secrets::default()).is_some_and(|it| self.uses(stack, &it))
        })
    }

    /// The variables that a job on virtual devices gets for the stacks that its toolchain has or its program uses.
    pub(crate) fn virtual_device_env(
        &self,
        toolchain: &Toolchain,
        sources: Option<&Sources>,
    ) -> impl Iterator<Item = (String, String)> {
        let is_there = move |(stack, defaults): &(&Stack, &DeviceDefaults)| {
            defaults.are_for(toolchain) || sources.is_some_and(|sources| self.uses(stack, sources))
        };
        self.device_defaults().filter(is_there).flat_map(|(_, it)| it.virtual_env.clone())
    }
}
