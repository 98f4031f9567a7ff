//! A thread with a runtime of its own, so that its work neither waits for other work nor delays it.

use std::{io, thread};

use tokio::runtime::{Builder, Handle};
use tokio::task::JoinError;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

/// Its thread and tasks end when it is dropped.
pub struct WorkerThread {
    runtime: Handle,
    _stop: DropGuard,
}

impl WorkerThread {
    pub fn start(name: &str) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let stop = CancellationToken::new();
        let thread = Self { runtime: runtime.handle().clone(), _stop: stop.clone().drop_guard() };
        thread::Builder::new()
            .name(name.into())
            .spawn(move || runtime.block_on(stop.cancelled()))?;
        Ok(thread)
    }

    /// Starts `work` at once, and gives it up if the result is no longer awaited.
    pub fn run<W>(&self, work: W) -> impl Future<Output = Result<W::Output, JoinError>> + use<W>
    where
        W: Future<Output: Send + 'static> + Send + 'static,
    {
        AbortOnDropHandle::new(self.runtime.spawn(work))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_thread_outlives_a_panic() {
        let thread = WorkerThread::start("aside").unwrap();
        assert!(thread.run(async { panic!("in a task") }).await.unwrap_err().is_panic());
        let name = thread.run(async { thread::current().name().map(str::to_owned) });
        assert_eq!(name.await.unwrap().as_deref(), Some("aside"));
    }

    #[tokio::test]
    async fn its_tasks_end_with_it() {
        let endless = WorkerThread::start("aside").unwrap().run(std::future::pending::<()>());
        assert!(endless.await.unwrap_err().is_cancelled());
    }
}
