//! Spreads work over all cores, and tells how far it has come.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Receives progress reports, from many threads. `()` ignores them.
pub trait Progress: Sync {
    /// A step begins that has this many bytes to get through.
    fn start(&self, _step: &'static str, _bytes: u64) {}
    /// This many more bytes are done.
    fn advance(&self, _bytes: u64) {}
}

impl Progress for () {}

/// The demangler recurses once for each level of a name, and templates nest deeply.
const STACK_BYTES: usize = 16 << 20;

/// The thread pool, or `None` if the system refuses more threads.
static THREADS: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().ok());

/// Maps `items` in parallel, and keeps their order. Each thread has one `Scratch` to reuse.
pub(crate) fn map<'a, Item: Sync, Scratch: Default, Output: Send>(
    items: &'a [Item],
    work: impl Fn(&mut Scratch, &'a Item) -> Output + Sync,
) -> Vec<Output> {
    let Some(threads) = THREADS.as_ref() else {
        let mut scratch = Scratch::default();
        return items.iter().map(|item| work(&mut scratch, item)).collect();
    };
    // Items differ a thousandfold in size, so they are handed out one at a time.
    let queue = items.iter().enumerate().par_bridge();
    let outputs = queue.map_init(Scratch::default, |scratch, (index, item)| (index, work(scratch, item)));
    let mut outputs: Vec<_> = threads.install(|| outputs.collect());
    outputs.sort_unstable_by_key(|&(index, _)| index);
    outputs.into_iter().map(|(_, output)| output).collect()
}
