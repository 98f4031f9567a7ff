//! Reads request bodies, within one limit for all that are in flight.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use http_body_util::{BodyExt, Limited};
use hyper::body::Body as _;
use machineguard_model::memory::BODY_BYTES_IN_FLIGHT;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::error::{MAX_BODY_BYTES, RequestError};

/// For a request's headers and its task.
const REQUEST_BYTES: usize = 16 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// At the limit, the body that has been silent longest is refused, so that stalled clients cannot
/// shut others out.
#[derive(Default)]
pub(crate) struct BodyReader(Arc<Mutex<InFlight>>);

#[derive(Default)]
struct InFlight {
    bytes: usize,
    /// By when each last received something: its bytes, and how to refuse it.
    arriving: BTreeMap<u64, (usize, Arc<Notify>)>,
    clock: u64,
}

/// Counts a body against the limit until it is dropped.
pub(crate) struct Reservation {
    in_flight: Arc<Mutex<InFlight>>,
    bytes: usize,
    /// Its key among those arriving; `None` once it has arrived.
    key: Option<u64>,
}

impl BodyReader {
    pub async fn read(&self, mut body: Body) -> Result<(Bytes, Reservation), RequestError> {
        // A body that is a little too large is still read, so that its sender lives to see the reply.
        if body.size_hint().lower() > 4 * MAX_BODY_BYTES as u64 {
            return Err(RequestError::TooLarge);
        }
        let refuse = Arc::new(Notify::new());
        let key = Some(self.0.lock().enter(REQUEST_BYTES, Arc::clone(&refuse)));
        let mut reservation =
            Reservation { in_flight: Arc::clone(&self.0), bytes: REQUEST_BYTES, key };
        let read = async {
            let read = reservation.collect(&mut body).await;
            if matches!(read, Err(RequestError::TooLarge)) {
                let mut rest = Limited::new(&mut body, 3 * MAX_BODY_BYTES);
                while let Some(Ok(_)) = rest.frame().await {}
            }
            read
        };
        let bytes = tokio::select! {
            biased;
            read = tokio::time::timeout(BODY_TIMEOUT, read) => read.map_err(|_| RequestError::TooSlow)??,
            () = refuse.notified() => return Err(RequestError::TooManyBodies),
        };
        reservation.finish()?;
        Ok((bytes, reservation))
    }
}

impl InFlight {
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
    fn leave(&mut self, key: u64) -> Option<Arc<Notify>> {
        let (bytes, refuse) = self.arriving.remove(&key)?;
        self.bytes -= bytes;
        Some(refuse)
    }
}

impl Reservation {
    async fn collect(&mut self, body: &mut Body) -> Result<Bytes, RequestError> {
        // Copied, because a frame of one byte can hold a whole read buffer.
        let mut collected = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(RequestError::Unreadable)?.into_data() else { continue };
            if collected.len() + data.len() > MAX_BODY_BYTES {
                return Err(RequestError::TooLarge);
            }
            self.grow(data.len())?;
            if collected.is_empty() && body.is_end_stream() {
                return Ok(data);
            }
            collected.extend_from_slice(&data);
        }
        Ok(collected.into())
    }

    fn grow(&mut self, bytes: usize) -> Result<(), RequestError> {
        let mut in_flight = self.in_flight.lock();
        let refuse =
            self.key.and_then(|key| in_flight.leave(key)).ok_or(RequestError::TooManyBodies)?;
        self.bytes += bytes;
        self.key = Some(in_flight.enter(self.bytes, refuse));
        Ok(())
    }

    fn finish(&mut self) -> Result<(), RequestError> {
        let mut in_flight = self.in_flight.lock();
        self.key.and_then(|key| in_flight.leave(key)).ok_or(RequestError::TooManyBodies)?;
        in_flight.bytes += self.bytes;
        self.key = None;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut in_flight = self.in_flight.lock();
        match self.key {
            Some(key) => drop(in_flight.leave(key)),
            None => in_flight.bytes -= self.bytes,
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
        let reader = BodyReader::default();
        let mut reads = Vec::new();
        for _ in 0..BODY_BYTES_IN_FLIGHT / MAX_BODY_BYTES {
            assert!(poll!(reads.push_mut(Box::pin(reader.read(stalled())))).is_pending());
        }
        assert_eq!(reader.read(Body::from("{}")).await.unwrap().0, "{}");
        assert!(matches!(reads.remove(0).await, Err(RequestError::TooManyBodies)));
        assert!(poll!(reads.first_mut().unwrap()).is_pending());
        drop(reads);
        assert_eq!(reader.0.lock().bytes, 0);
    }

    #[tokio::test]
    async fn bodies_that_have_arrived_count_until_they_are_dropped() {
        let reader = BodyReader::default();
        let read = || reader.read(Body::from(vec![b' '; NEARLY_ALL]));
        let mut held = Vec::new();
        for _ in 0..BODY_BYTES_IN_FLIGHT / MAX_BODY_BYTES {
            held.push(read().await.unwrap());
        }
        assert!(matches!(read().await, Err(RequestError::TooManyBodies)));
        held.pop();
        assert!(read().await.is_ok());
    }
}
