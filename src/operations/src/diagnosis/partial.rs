//! What a listing gave before it failed. That is still evidence, but it shows nothing to be absent.

use std::future::ready;

use futures::{Stream, TryStreamExt};
use machineguard_cluster::explain;

#[derive(Default)]
pub struct Partial<T> {
    pub found: T,
    /// Why there may be more. A gathering often has only a part of a kind.
    pub gap: Option<String>,
}

/// What `add` made of the objects, and the error that ended the listing early.
pub(crate) async fn read_until_failure<T: Default, K>(
    listing: impl Stream<Item = kube::Result<K>>,
    mut add: impl FnMut(&mut T, K),
) -> (T, Option<kube::Error>) {
    let mut found = T::default();
    let read = listing.try_for_each(|object| {
        add(&mut found, object);
        ready(Ok(()))
    });
    let failure = read.await.err();
    (found, failure)
}

impl<T: Default> Partial<T> {
    pub(super) async fn read<K>(
        listing: impl Stream<Item = kube::Result<K>>,
        add: impl FnMut(&mut T, K),
    ) -> Self {
        let (found, failure) = read_until_failure(listing, add).await;
        Self { found, gap: failure.as_ref().map(explain) }
    }

    pub(super) fn unread(why: &str) -> Self {
        Self { found: T::default(), gap: Some(why.to_owned()) }
    }
}

impl<T> Partial<T> {
    pub(super) fn map<U>(&self, select: impl FnOnce(&T) -> U) -> Partial<U> {
        Partial { found: select(&self.found), gap: self.gap.clone() }
    }
}
