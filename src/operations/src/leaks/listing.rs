//! Listings from the API server: fresh, complete, or an error.

use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};
use machineguard_cluster::{explain, resources, status_code};
use tokio::time::timeout;

use super::Error;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const FORBIDDEN: &str = "you are not permitted to";

/// Lists custom kinds in whichever version is served.
pub(crate) struct ApiGroups<'a> {
    client: &'a Client,
    served: Vec<APIGroup>,
}

impl<'a> ApiGroups<'a> {
    pub async fn read(client: &'a Client) -> Result<Self, Error> {
        let what = "the API groups";
        let all = in_time(what, client.list_api_groups()).await?;
        Ok(Self { client, served: all.map_err(|why| refused(what, &why))?.groups })
    }

    /// The objects of one namespace, or of all. A kind without its CRD has none.
    pub async fn each(
        &self,
        (group, kind): (&str, &'static str),
        namespace: Option<&str>,
        mut take: impl FnMut(DynamicObject) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // Kinds of one group differ in their versions, so the group's preferred one may not do.
        let group_of_kind = self.served.iter().find(|it| it.name == group);
        for served in group_of_kind.map(|it| it.versions.as_slice()).unwrap_or_default() {
            let gvk = GroupVersionKind::gvk(group, &served.version, kind);
            let (client, resource) = (self.client.clone(), ApiResource::from_gvk(&gvk));
            let api = match namespace {
                Some(namespace) => Api::namespaced_with(client, namespace, &resource),
                None => Api::all_with(client, &resource),
            };
            match each(api, kind, &mut take).await {
                Ok(false) => {}
                Err(error) if is_forbidden(&error) && self.lacks(&resource).await => {}
                listed => return listed.map(drop),
            }
        }
        Ok(())
    }

    /// A list is forbidden before it is found to be of no kind, and OpenShift has other kinds in
    /// Cluster API's groups.
    async fn lacks(&self, resource: &ApiResource) -> bool {
        let served = self.client.list_api_group_resources(&resource.api_version);
        matches!(
            timeout(REQUEST_TIMEOUT, served).await,
            Ok(Ok(served)) if served.resources.iter().all(|it| it.kind != resource.kind)
        )
    }
}

/// A custom kind in all namespaces, held whole. Empty without its CRD.
pub async fn list_anywhere(
    client: &Client,
    group: &str,
    kind: &'static str,
) -> Result<Vec<DynamicObject>, Error> {
    let mut objects = Vec::new();
    let keep = |object| {
        objects.push(object);
        Ok(())
    };
    ApiGroups::read(client).await?.each((group, kind), None, keep).await?;
    Ok(objects)
}

/// Hands over each object, and holds only a few. False if the API server does not know the kind.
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
    let answer = timeout(REQUEST_TIMEOUT, request).await;
    answer.map_err(|_| failed(what, "the API server did not answer in time"))
}

fn refused(what: &'static str, error: &kube::Error) -> Error {
    match status_code(error) {
        Some(403) => failed(what, FORBIDDEN),
        _ => failed(what, explain(error)),
    }
}

pub(crate) fn is_forbidden(error: &Error) -> bool {
    matches!(error, Error::Cluster { reason, .. } if reason == FORBIDDEN)
}

pub(super) fn failed(what: &'static str, reason: impl ToString) -> Error {
    Error::Cluster { what, reason: reason.to_string() }
}
