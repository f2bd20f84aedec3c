//! Streams, and points in their work.

/// Names a sequence of jobs. The queue keeps nothing for an idle stream, so a driver may make these freely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stream {
    /// The driver's label for the streams that fail together and share a default stream.
    pub context: u64,
    /// Tells the streams of one context apart.
    pub id: u64,
    /// Which other streams it takes turns with.
    pub kind: StreamKind,
}

/// How a [`Stream`] is ordered with the others of its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StreamKind {
    /// CUDA's legacy default stream, or HIP's null stream. It follows all earlier work of blocking streams.
    Legacy,
    /// It follows all earlier work of the legacy stream.
    Blocking,
    /// It follows no other stream.
    NonBlocking,
}

impl Stream {
    /// The legacy default stream of `context`.
    pub fn legacy(context: u64) -> Self {
        Self { context, id: 0, kind: StreamKind::Legacy }
    }

    /// Whether its jobs follow the earlier ones of `other`, which is of the same context.
    pub(super) fn is_ordered_with(self, other: Self) -> bool {
        use StreamKind::{Blocking, Legacy};
        self == other || matches!((self.kind, other.kind), (Legacy, Blocking) | (Blocking, Legacy))
    }
}

/// A job, and so all before it on its stream. Tickets rise in the order of submission.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub stream: Stream,
    pub ticket: u64,
}

/// The work that was pending on some streams of a context at one moment. The default is none.
#[derive(Clone, Debug, Default)]
pub struct Fence {
    pub(super) context: u64,
    pub(super) marks: Vec<Mark>,
}
