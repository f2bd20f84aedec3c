//! How values pass between a program and its kernel.

use std::marker::PhantomData;

use rankle_device_model::Error;
use rankle_device_model::ffi::complain;

/// Why a system call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

pub type Result<T = (), E = Errno> = std::result::Result<T, E>;

pub const INVALID: Errno = Errno(libc::EINVAL);
pub const BAD_ADDRESS: Errno = Errno(libc::EFAULT);
pub const BAD_DESCRIPTOR: Errno = Errno(libc::EBADF);
pub const BUSY: Errno = Errno(libc::EBUSY);
pub const NO_MEMORY: Errno = Errno(libc::ENOMEM);

impl From<Error> for Errno {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfMemory { .. } => NO_MEMORY,
            Error::InvalidAddress | Error::InvalidRange | Error::InvalidHandle | Error::StaleHandle => {
                INVALID
            }
            _ => {
                complain(&error);
                Self(libc::EIO)
            }
        }
    }
}

impl From<std::io::Error> for Errno {
    fn from(error: std::io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

/// A type that is only integers.
///
/// # Safety
/// Any bytes must be a valid value, and it must have no padding.
pub unsafe trait Plain: Copy {
    fn zeroed() -> Self {
        // SAFETY: any bytes are valid.
        unsafe { std::mem::zeroed() }
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: all bytes are initialised, and any may be stored.
        unsafe { std::slice::from_raw_parts_mut(std::ptr::from_mut(self).cast(), size_of::<Self>()) }
    }
}

// SAFETY: it is an integer.
unsafe impl Plain for u8 {}
// SAFETY: it is an integer.
unsafe impl Plain for u32 {}
// SAFETY: it is an integer.
unsafe impl Plain for u64 {}
// SAFETY: it is an integer.
unsafe impl Plain for usize {}
// SAFETY: it is an integer.
unsafe impl Plain for i32 {}
// SAFETY: an array has no padding of its own.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}
// SAFETY: it is an integer.
unsafe impl<T: Plain> Plain for UserArray<T> {}

/// Declares structs of the kernel's interface, and checks that they are [`Plain`].
macro_rules! structs {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident { $($(#[$note:meta])* $field:ident: $type:ty),+ $(,)? })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$note])* pub $field: $type),+
        }

        const _: () = assert!(size_of::<$name>() == 0 $(+ size_of::<$type>())+, "the struct has padding");

        // SAFETY: its fields are plain, and fill it.
        unsafe impl $crate::abi::Plain for $name where $($type: $crate::abi::Plain),+ {}
    )+};
}
pub(crate) use structs;

/// The address of an array that the program has passed. The program vouches for the length that it has named.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct UserArray<T>(usize, PhantomData<T>);

impl<T: Plain> UserArray<T> {
    /// # Safety
    /// `address` must be null, or an argument of a system call that is an array of `T`.
    pub unsafe fn new(address: usize) -> Self {
        Self(address, PhantomData)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn read(self, index: usize) -> Result<T> {
        // SAFETY: the program vouches for the element.
        self.element(index).map(|element| unsafe { element.read_unaligned() })
    }

    pub fn write(self, index: usize, value: T) -> Result {
        // SAFETY: the program vouches for the element.
        self.element(index).map(|element| unsafe { element.write_unaligned(value) })
    }

    pub fn read_all(self, count: u32) -> Result<Vec<T>> {
        (0..count as usize).map(|index| self.read(index)).collect()
    }

    pub fn write_all(self, values: impl IntoIterator<Item = T>) -> Result {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.write(index, value))
    }

    fn element(self, index: usize) -> Result<*mut T> {
        if self.is_null() { Err(BAD_ADDRESS) } else { Ok((self.0 as *mut T).wrapping_add(index)) }
    }
}
