//! The states of many instances, from one listing.

use std::collections::HashMap;

use futures::future::join_all;
use machineguard_model::facts::Unknown;
use machineguard_model::instance::{Status, Wanted};

/// By instance id.
pub type Statuses = HashMap<String, Result<Status, Unknown>>;

/// A listing never proves that an instance is absent, so each that it lacks is asked for by id.
pub async fn listed_or_by_id<'a, Asked: Future<Output = Result<Status, Unknown>>>(
    wanted: impl IntoIterator<Item = &'a Wanted>,
    listed: Result<HashMap<String, Status>, Unknown>,
    by_id: impl Fn(&'a str) -> Asked,
) -> Statuses {
    let status = async |Wanted { id, .. }: &'a Wanted| {
        let status = match listed.as_ref().map(|listed| listed.get(id)) {
            Ok(Some(status)) => Ok(status.clone()),
            Ok(None) => by_id(id).await,
            Err(unknown) => Err(unknown.clone()),
        };
        (id.clone(), status)
    };
    let asked = Vec::from_iter(wanted.into_iter().map(status));
    join_all(asked).await.into_iter().collect()
}
