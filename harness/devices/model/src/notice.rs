//! What a virtual device tells rankle's preload, which cannot see a stream's work from the program's calls.

use std::ffi::c_void;
use std::sync::LazyLock;

/// One piece of news, about the thread that sends it or its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Notice {
    /// The process has a virtual device, which will send the other notices.
    DeviceStarted,
    /// From now on, this thread's CPU time and wake-ups are the device's, and say nothing about progress.
    ThreadServesDevice,
    /// From now on, this thread runs a function of the program's.
    ThreadServesProgram,
    /// Some work on a stream has got further.
    Progress,
    /// A kernel has been put on a stream.
    KernelLaunched,
    /// A kernel is over, and its memory is released.
    KernelEnded,
}

type Listener = extern "C" fn(Notice);

impl Notice {
    /// Tells the preload, if the process has it.
    pub(crate) fn send(self) {
        static LISTENER: LazyLock<Option<Listener>> = LazyLock::new(|| {
            // SAFETY: the name is a C string, and the function of that name is a `Listener`.
            unsafe {
                let address = libc::dlsym(libc::RTLD_DEFAULT, c"rankle_device_notice".as_ptr());
                std::mem::transmute::<*mut c_void, Option<Listener>>(address)
            }
        });
        LISTENER.inspect(|listener| listener(self));
    }
}
