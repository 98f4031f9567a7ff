//! Reads request bodies, within one limit for all that are in flight.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::{Body, Bytes};
use http_body_util::{BodyExt, Limited};
use hyper::body::Body as _;
use machineguard_model::memory::BODY_BYTES_IN_FLIGHT;
use tokio::sync::Notify;

use crate::refusal::Refusal;

/// An update carries the object twice, and the API server takes objects of up to 3 MiB.
pub const MAX_BODY_BYTES: usize = 8 << 20;
/// For a request's headers and its task.
const REQUEST_BYTES: usize = 16 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// At the limit, the body that has been silent longest is refused, so that stalled clients cannot
/// shut others out.
#[derive(Clone, Default)]
pub(crate) struct Uploads(Arc<Mutex<Claims>>);

#[derive(Default)]
struct Claims {
    bytes: usize,
    /// By when each last received something: its bytes, and how to refuse it.
    arriving: BTreeMap<u64, (usize, Arc<Notify>)>,
    clock: u64,
}

/// Counts a body until it is dropped.
pub(crate) struct Upload {
    uploads: Uploads,
    bytes: usize,
    /// Its key among those arriving; `None` once it has arrived.
    turn: Option<u64>,
}

impl Uploads {
    pub async fn read(&self, mut body: Body) -> Result<(Bytes, Upload), Refusal> {
        // A body that is a little too large is still read, so that its sender lives to see the reply.
        if body.size_hint().lower() > 4 * MAX_BODY_BYTES as u64 {
            return Err(Refusal::TooLarge);
        }
        let refuse = Arc::new(Notify::new());
        let mut upload = self.begin(&refuse);
        let read = async {
            let read = upload.collect(&mut body).await;
            if matches!(read, Err(Refusal::TooLarge)) {
                let mut rest = Limited::new(&mut body, 3 * MAX_BODY_BYTES);
                while let Some(Ok(_)) = rest.frame().await {}
            }
            read
        };
        let bytes = tokio::select! {
            biased;
            read = tokio::time::timeout(BODY_TIMEOUT, read) => read.map_err(|_| Refusal::TooSlow)??,
            () = refuse.notified() => return Err(Refusal::TooManyBodies),
        };
        upload.arrive()?;
        Ok((bytes, upload))
    }

    fn begin(&self, refuse: &Arc<Notify>) -> Upload {
        let turn = self.claims().enter(REQUEST_BYTES, Arc::clone(refuse));
        Upload { uploads: self.clone(), bytes: REQUEST_BYTES, turn: Some(turn) }
    }

    fn claims(&self) -> MutexGuard<'_, Claims> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Claims {
    fn enter(&mut self, bytes: usize, refuse: Arc<Notify>) -> u64 {
        self.clock += 1;
        self.bytes += bytes;
        self.arriving.insert(self.clock, (bytes, refuse));
        while self.bytes > BODY_BYTES_IN_FLIGHT
            && let Some((_, (bytes, refuse))) = self.arriving.pop_first()
        {
            self.bytes -= bytes;
            refuse.notify_one();
        }
        self.clock
    }

    /// `None` if it has been refused.
    fn leave(&mut self, turn: u64) -> Option<Arc<Notify>> {
        let (bytes, refuse) = self.arriving.remove(&turn)?;
        self.bytes -= bytes;
        Some(refuse)
    }
}

impl Upload {
    async fn collect(&mut self, body: &mut Body) -> Result<Bytes, Refusal> {
        // Copied, because a frame of one byte can hold a whole read buffer.
        let mut collected = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(Refusal::Unreadable)?.into_data() else { continue };
            if collected.len() + data.len() > MAX_BODY_BYTES {
                return Err(Refusal::TooLarge);
            }
            self.grow(data.len())?;
            if collected.is_empty() && body.is_end_stream() {
                return Ok(data);
            }
            collected.extend_from_slice(&data);
        }
        Ok(collected.into())
    }

    fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        let mut claims = self.uploads.claims();
        let refuse = self.turn.and_then(|turn| claims.leave(turn)).ok_or(Refusal::TooManyBodies)?;
        self.bytes += bytes;
        self.turn = Some(claims.enter(self.bytes, refuse));
        Ok(())
    }

    fn arrive(&mut self) -> Result<(), Refusal> {
        let mut claims = self.uploads.claims();
        self.turn.and_then(|turn| claims.leave(turn)).ok_or(Refusal::TooManyBodies)?;
        claims.bytes += self.bytes;
        self.turn = None;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let mut claims = self.uploads.claims();
        match self.turn {
            Some(turn) => drop(claims.leave(turn)),
            None => claims.bytes -= self.bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::{StreamExt, poll, stream};

    use super::*;

    const NEARLY_ALL: usize = MAX_BODY_BYTES - REQUEST_BYTES;

    fn stalled() -> Body {
        let start = stream::iter([Ok::<_, Infallible>(vec![b' '; NEARLY_ALL])]);
        Body::from_stream(start.chain(stream::pending()))
    }

    #[tokio::test]
    async fn the_body_that_stalled_first_makes_way() {
        let uploads = Uploads::default();
        let mut reads = Vec::new();
        for _ in 0..BODY_BYTES_IN_FLIGHT / MAX_BODY_BYTES {
            assert!(poll!(reads.push_mut(Box::pin(uploads.read(stalled())))).is_pending());
        }
        assert_eq!(uploads.read(Body::from("{}")).await.unwrap().0, "{}");
        assert!(matches!(reads.remove(0).await, Err(Refusal::TooManyBodies)));
        assert!(poll!(reads.first_mut().unwrap()).is_pending());
        drop(reads);
        assert_eq!(uploads.claims().bytes, 0);
    }

    #[tokio::test]
    async fn bodies_that_have_arrived_count_until_they_are_dropped() {
        let uploads = Uploads::default();
        let read = || uploads.read(Body::from(vec![b' '; NEARLY_ALL]));
        let mut held = Vec::new();
        for _ in 0..BODY_BYTES_IN_FLIGHT / MAX_BODY_BYTES {
            held.push(read().await.unwrap());
        }
        assert!(matches!(read().await, Err(Refusal::TooManyBodies)));
        held.pop();
        assert!(read().await.is_ok());
    }
}
