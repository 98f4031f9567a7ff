//! The open connections of one port. At a limit, one is closed to make room.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use machineguard_model::memory::{CONNECTIONS_PER_PORT, UNSENT_REPLY_BYTES};
use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::counter::Counter;
use tokio::task::AbortHandle;

/// For a reply's stream and its task.
const REPLY_BYTES: usize = 2 << 10;
/// A request counts as activity for as long as a review may take.
const REVIEW_TIME: Duration = Duration::from_secs(5);
const WARNING_EVERY: u64 = 1000;

pub(crate) struct Connections {
    open: Mutex<Vec<(Arc<Connection>, AbortHandle)>>,
    epoch: Instant,
    unsent: AtomicUsize,
    evicted: Counter,
}

pub(crate) struct Connection {
    all: Arc<Connections>,
    /// In microseconds from the epoch.
    idle_from: AtomicU64,
    unsent: AtomicUsize,
}

impl Connections {
    pub fn new(evicted: Counter) -> Arc<Self> {
        let (open, unsent) = Default::default();
        Arc::new(Self { open, epoch: Instant::now(), unsent, evicted })
    }

    /// Adds the connection whose task `spawn` starts.
    pub fn add(self: &Arc<Self>, spawn: impl FnOnce(Arc<Connection>) -> AbortHandle) {
        if self.open().len() >= CONNECTIONS_PER_PORT {
            self.close_idlest();
        }
        let (idle_from, unsent) = Default::default();
        let connection = Arc::new(Connection { all: Arc::clone(self), idle_from, unsent });
        connection.idle_in(Duration::ZERO);
        let task = spawn(Arc::clone(&connection));
        self.open().push((connection, task));
    }

    pub fn close_idlest(&self) {
        self.close_first_by("too many connections", |it| it.idle_from.load(Relaxed));
    }

    /// HTTP/2 lets a client ask for many replies and read none.
    fn close_slowest_reader(&self) {
        // The running total still counts connections that are being closed.
        let unsent = |connection: &Connection| connection.unsent.load(Relaxed);
        if self.open().iter().map(|(it, _)| unsent(it)).sum::<usize>() > UNSENT_REPLY_BYTES {
            self.close_first_by("too many unread replies", |it| std::cmp::Reverse(unsent(it)));
        }
    }

    fn close_first_by<K: Ord>(&self, cause: &str, key: impl Fn(&Connection) -> K) {
        let mut open = self.open();
        let first = open.iter().enumerate().min_by_key(|(_, (connection, _))| key(connection));
        let Some((index, _)) = first else { return };
        open.swap_remove(index).1.abort();
        let earlier = self.evicted.inc();
        if earlier.is_multiple_of(WARNING_EVERY) {
            tracing::warn!(cause, earlier, "closed a connection to make room");
        }
    }

    fn open(&self) -> MutexGuard<'_, Vec<(Arc<Connection>, AbortHandle)>> {
        let mut open = self.open.lock();
        open.retain(|(_, task)| !task.is_finished());
        open
    }
}

impl Connection {
    pub fn record_request(&self) {
        self.idle_in(REVIEW_TIME);
    }

    pub fn record_reply(&self) {
        self.idle_in(Duration::ZERO);
    }

    fn idle_in(&self, time: Duration) {
        let micros = (self.all.epoch.elapsed() + time).as_micros();
        self.idle_from.store(micros.try_into().unwrap_or(u64::MAX), Relaxed);
    }

    /// The same bytes, which count against this connection until they have been sent.
    pub fn track(self: &Arc<Self>, reply: Bytes) -> Bytes {
        let bytes = reply.len() + REPLY_BYTES;
        self.unsent.fetch_add(bytes, Relaxed);
        if self.all.unsent.fetch_add(bytes, Relaxed) > UNSENT_REPLY_BYTES {
            self.all.close_slowest_reader();
        }
        Bytes::from_owner(Unsent { reply, connection: Arc::clone(self) })
    }
}

struct Unsent {
    reply: Bytes,
    connection: Arc<Connection>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.reply
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        for count in [&self.connection.unsent, &self.connection.all.unsent] {
            count.fetch_sub(self.reply.len() + REPLY_BYTES, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::task::JoinHandle;

    use super::*;

    fn connect(all: &Arc<Connections>) -> (Arc<Connection>, JoinHandle<()>) {
        let (task, mut added) = (tokio::spawn(std::future::pending()), None);
        all.add(|connection| {
            added = Some(connection);
            task.abort_handle()
        });
        (added.unwrap(), task)
    }

    #[tokio::test]
    async fn an_idle_connection_goes_before_an_older_one_that_is_being_answered() {
        let all = Connections::new(Counter::default());
        let mut open: Vec<_> = (0..CONNECTIONS_PER_PORT).map(|_| connect(&all)).collect();
        open[0].0.record_request();
        assert_eq!(all.evicted.get(), 0);
        connect(&all);
        assert!(open.remove(1).1.await.unwrap_err().is_cancelled());
        assert_eq!((all.evicted.get(), all.open().len()), (1, CONNECTIONS_PER_PORT));
    }

    #[tokio::test]
    async fn the_client_that_leaves_its_replies_unread_is_the_one_closed() {
        let all = Connections::new(Counter::default());
        let ((reader, _), (non_reader, task)) = (connect(&all), connect(&all));
        let reply = Bytes::from(vec![0; UNSENT_REPLY_BYTES / 2]);
        for _ in 0..3 {
            drop(reader.track(reply.clone()));
        }
        let _unread = [non_reader.track(reply.clone()), non_reader.track(reply.clone())];
        assert_eq!(all.evicted.get(), 0);
        drop(reader.track(Bytes::new()));
        assert!(task.await.unwrap_err().is_cancelled());
        assert_eq!(all.open().len(), 1);
    }
}
