//! Runs many reviews at once, and says on a terminal how far it is.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, iter};

use futures::{FutureExt, StreamExt, stream};
use tokio::runtime::Handle;

const CONCURRENT_REVIEWS: usize = 16;
const CLEAR_LINE: &str = "\r\x1b[K";

/// Erases its line when dropped.
pub struct Progress {
    visible: bool,
    begun: AtomicUsize,
}

impl Progress {
    pub fn on_stderr() -> Self {
        let is_dumb = env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self { visible: io::stderr().is_terminal() && !is_dumb, begun: AtomicUsize::new(0) }
    }

    /// One result per item, in their order.
    pub async fn each<'i, T, F: Future>(
        &self,
        items: &'i [T],
        review: impl Fn(&'i T) -> F,
    ) -> Vec<F::Output> {
        let reviews = items.iter().map(|item| {
            self.count();
            review(item)
        });
        stream::iter(reviews).buffered(CONCURRENT_REVIEWS).collect().await
    }

    /// The same on all cores, with no more reviews at once. It blocks the caller's task.
    pub fn each_on_all_cores<'i, T: Sync, F: Future<Output: Send>>(
        &self,
        items: &'i [T],
        review: impl Fn(&'i T) -> F + Sync,
    ) -> Vec<F::Output> {
        let (runtime, next) = (Handle::current(), AtomicUsize::new(0));
        let begin = || {
            let index = next.fetch_add(1, Relaxed);
            let item = items.get(index)?;
            self.count();
            Some(review(item).map(move |result| (index, result)))
        };
        let by_thread = rayon::broadcast(|thread| {
            let places = (thread.index()..CONCURRENT_REVIEWS).step_by(thread.num_threads()).len();
            let reviews = stream::iter(iter::from_fn(begin)).buffer_unordered(places.max(1));
            if places > 0 { runtime.block_on(reviews.collect()) } else { Vec::new() }
        });
        let mut results = Vec::from_iter(by_thread.into_iter().flatten());
        results.sort_by_cached_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn count(&self) {
        self.show(&format!("Checking object {}", self.begun.fetch_add(1, Relaxed) + 1));
    }

    pub fn show(&self, text: &str) {
        if self.visible {
            write!(io::stderr(), "{CLEAR_LINE}{text}").ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
