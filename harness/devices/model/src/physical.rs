//! Device memory apart from its addresses.

use std::sync::Arc;

use crate::ffi::complain;
use crate::{Buffer, Result, Session, Span};

/// This process's claim on a buffer. It ends with the last clone and the last [`Span`] in it, so work that is still
/// pending keeps its memory alive.
#[derive(Clone, Debug)]
pub struct Physical(Arc<Claim>);

#[derive(Debug)]
struct Claim {
    session: Arc<Session>,
    buffer: Buffer,
    is_imported: bool,
}

impl Physical {
    /// Takes over a buffer that `session` has just allocated or, if `is_imported`, attached.
    pub fn new(session: &Arc<Session>, buffer: Buffer, is_imported: bool) -> Self {
        Self(Arc::new(Claim { session: Arc::clone(session), buffer, is_imported }))
    }

    /// The buffer that is claimed.
    pub fn buffer(&self) -> Buffer {
        self.0.buffer
    }

    /// A part of the buffer, which keeps the claim.
    pub fn span(&self, offset: usize, bytes: usize) -> Result<Span> {
        Ok(self.0.session.span(self.buffer(), offset, bytes)?.keeping(self.0.clone()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let Self { session, buffer, is_imported } = self;
        let released = if *is_imported { session.detach(*buffer) } else { session.free(*buffer) };
        released.unwrap_or_else(|error| complain(&error));
    }
}
