//! Why a warp cannot go on.

use rankle_device_model::{KernelFault, KernelFaultKind};

/// The result of running part of a kernel.
pub type Result<T = ()> = std::result::Result<T, Fault>;

/// A [`KernelFault`] whose place is filled in on its way up. It is boxed, since each instruction can return one.
#[derive(Debug)]
pub struct Fault(Box<KernelFault>);

impl Fault {
    /// A fault whose `detail` says what happened.
    #[cold]
    pub fn new(kind: KernelFaultKind, detail: impl Into<String>) -> Self {
        let (kernel, function) = Default::default();
        Self(Box::new(KernelFault { kernel, function, kind, detail: detail.into() }))
    }

    /// A fault that is the interpreter's, not the kernel's.
    #[cold]
    pub fn unsupported(detail: impl Into<String>) -> Self {
        Self::new(KernelFaultKind::Unsupported, detail)
    }

    /// What happened.
    pub fn detail(&self) -> &str {
        &self.0.detail
    }

    /// Names the function that was running.
    pub fn in_function(mut self, symbol: &str) -> Self {
        self.0.function = symbol.to_owned();
        self
    }

    /// Names the kernel, which completes the report.
    pub fn in_kernel(self, symbol: &str) -> Box<KernelFault> {
        let mut fault = if self.0.function.is_empty() { self.in_function(symbol).0 } else { self.0 };
        fault.kernel = symbol.to_owned();
        fault
    }
}

impl From<rankle_device_model::Error> for Fault {
    fn from(error: rankle_device_model::Error) -> Self {
        Self::unsupported(format!("the virtual device failed: {error}"))
    }
}
