//! Keeps the facts of stored templates in the cache. Controllers and deletions never wait for
//! the cloud, so these are all that they are warned from.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use machineguard_engine::{Change, Engine, Request, WaitLimit};

const CONCURRENT_SETS: usize = 4;
const TIMEOUT_PER_SET: Duration = Duration::from_secs(10);
/// How long the first pass may hold up readiness.
const WARM_UP: Duration = Duration::from_secs(3);

/// Starts refreshing, and returns when the first pass is done or has taken too long.
pub async fn start(engine: &Arc<Engine>, namespaces: Vec<String>, interval: Duration) {
    let (engine, (passed, mut first_pass)) = (Arc::clone(engine), tokio::sync::watch::channel(()));
    tokio::spawn(async move {
        loop {
            pass(&engine, &namespaces).await;
            passed.send_replace(());
            tokio::time::sleep(interval).await;
        }
    });
    tokio::time::timeout(WARM_UP, first_pass.changed()).await.ok();
}

async fn pass(engine: &Engine, namespaces: &[String]) {
    let wait_limit = WaitLimit::Batch { since: Instant::now(), timeout: TIMEOUT_PER_SET };
    let sets: Vec<_> =
        namespaces.iter().flat_map(|namespace| engine.view().sets(namespace)).collect();
    let review = |set: Arc<_>| async move {
        engine.review(Request { object: &set, change: Change::None, user: "" }, wait_limit).await;
    };
    stream::iter(sets).for_each_concurrent(CONCURRENT_SETS, review).await;
}
