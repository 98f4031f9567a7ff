//! Listings from the API server: fresh, complete, or an error.

use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};
use machineguard_cluster::{explain, resources, status_code};

use super::Error;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const FORBIDDEN: &str = "you are not permitted to";

/// A custom kind in all namespaces, in whichever version is served. Empty without its CRD.
pub async fn list_anywhere(
    client: &Client,
    group: &str,
    kind: &'static str,
) -> Result<Vec<DynamicObject>, Error> {
    let all = in_time(kind, client.list_api_groups()).await?.map_err(|why| refused(kind, &why))?;
    // Kinds of one group differ in their versions, so the group's preferred one may not do.
    for served in all.groups.iter().filter(|it| it.name == group).flat_map(|it| &it.versions) {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, &served.version, kind));
        let (api, mut objects) = (Api::all_with(client.clone(), &resource), Vec::new());
        let keep = |object| {
            objects.push(object);
            Ok(())
        };
        if each(api, kind, keep).await? {
            return Ok(objects);
        }
    }
    Ok(Vec::new())
}

/// Hands over the objects of every page, and holds one page at a time. False if the API server
/// does not know the kind.
pub(super) async fn each(
    api: Api<DynamicObject>,
    what: &'static str,
    mut take: impl FnMut(DynamicObject) -> Result<(), Error>,
) -> Result<bool, Error> {
    let mut listing = pin!(resources::list(api, ListParams::default()));
    let mut begun = false;
    loop {
        match in_time(what, listing.try_next()).await? {
            Ok(Some(object)) => take(object)?,
            Ok(None) => return Ok(true),
            Err(error) if status_code(&error) == Some(404) && !begun => return Ok(false),
            Err(error) => return Err(refused(what, &error)),
        }
        begun = true;
    }
}

async fn in_time<T>(what: &'static str, request: impl Future<Output = T>) -> Result<T, Error> {
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, request).await;
    answer.map_err(|_| failed(what, "the API server did not answer in time"))
}

fn refused(what: &'static str, error: &kube::Error) -> Error {
    match status_code(error) {
        Some(403) => failed(what, FORBIDDEN),
        _ => failed(what, explain(error)),
    }
}

pub(super) fn is_forbidden(error: &Error) -> bool {
    matches!(error, Error::Cluster { reason, .. } if reason == FORBIDDEN)
}

pub(super) fn failed(what: &'static str, reason: impl ToString) -> Error {
    Error::Cluster { what, reason: reason.to_string() }
}
