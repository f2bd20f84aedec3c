//! Pointers that a C caller passes. Each is null, or valid for what the vendor's header says.

use std::ffi::{CStr, c_char, c_void};

/// A pointer that the call needs was null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Null;

/// A value to read.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct In<T>(*const T);

/// A place for a result.
#[derive(Debug)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// A C string to read.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl<T: Copy> In<T> {
    /// Reads the value.
    pub fn get(self) -> Result<T, Null> {
        // SAFETY: the pointer is valid, as it is not null.
        (!self.0.is_null()).then(|| unsafe { self.0.read_unaligned() }).ok_or(Null)
    }

    /// An element of the array that begins here.
    ///
    /// # Safety
    /// The caller must have said that the array is longer than `index`.
    pub unsafe fn at(self, index: usize) -> Self {
        if self.0.is_null() { self } else { Self(self.0.wrapping_add(index)) }
    }
}

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> Out<T> {
    /// Fails as [`Out::set`] would, for calls that must know before they change anything.
    pub fn required(self) -> Result<Self, Null> {
        if self.0.is_null() { Err(Null) } else { Ok(self) }
    }

    /// Stores the result.
    pub fn set(self, value: T) -> Result<(), Null> {
        let place = self.required()?.0;
        // SAFETY: the pointer is valid, as it is not null.
        unsafe { place.write_unaligned(value) };
        Ok(())
    }

    /// Stores an optional result. A null pointer is ignored.
    pub fn set_if_wanted(self, value: T) {
        let _ = self.set(value);
    }

    /// The same place, for an argument that the caller fills in first.
    pub fn input(self) -> In<T> {
        In(self.0)
    }

    /// An element of the array that begins here.
    ///
    /// # Safety
    /// The caller must have said that the array is longer than `index`.
    pub unsafe fn at(self, index: usize) -> Self {
        if self.0.is_null() { self } else { Self(self.0.wrapping_add(index)) }
    }
}

impl Out<c_void> {
    /// Gives an untyped result its type.
    ///
    /// # Safety
    /// The caller must have asked for a `T`.
    pub unsafe fn cast<T>(self) -> Out<T> {
        Out(self.0.cast())
    }
}

impl Out<c_char> {
    /// Stores as much of `text` as fits with its terminator.
    ///
    /// # Safety
    /// `capacity` must be the size that the caller gave for the buffer.
    pub unsafe fn set_text(self, text: &str, capacity: usize) -> Result<(), Null> {
        let length = text.len().min(capacity.checked_sub(1).ok_or(Null)?);
        let mut bytes = text.bytes().take(length).chain([0]).enumerate();
        // SAFETY: at most `capacity` bytes are written.
        bytes.try_for_each(|(index, byte)| unsafe { self.at(index) }.set(byte as c_char))
    }
}

impl Text {
    /// Copies the string.
    pub fn get(self) -> Result<String, Null> {
        // SAFETY: the pointer is a C string, as it is not null.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        Ok(text.ok_or(Null)?.to_string_lossy().into_owned())
    }
}
