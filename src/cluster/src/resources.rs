//! OpenShift's kinds, read as plain JSON so that one malformed object cannot fail a list or a watch.

use std::borrow::Borrow;

use futures::{Stream, TryStreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::core::Request;
use kube::{Api, Client, Resource};
use machineguard_engine::policy::api::MachinePolicy;
use machineguard_model::text::quoted;
use machineguard_model::{ClusterInfo, Kind, Object, bounded, names};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::RECONCILER_NAME;
use crate::listing::{Collection, Listing, parse};

pub(crate) const CONFIG_GROUP: &str = "config.openshift.io";

pub fn machine_resource(kind: Kind) -> ApiResource {
    let gvk = GroupVersionKind::gvk(kind.group(), kind.version(), kind.as_str());
    ApiResource::from_gvk_with_plural(&gvk, kind.plural())
}

pub fn machine_api(client: &Client, kind: Kind, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &machine_resource(kind))
}

pub fn policy_api(client: &Client) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &ApiResource::erase::<MachinePolicy>(&()))
}

pub fn config_resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(CONFIG_GROUP, "v1", kind))
}

pub fn config_api(client: &Client, kind: &str) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &config_resource(kind))
}

pub fn to_object(kind: Kind, mut stored: DynamicObject, cluster: &ClusterInfo) -> Object {
    // Often half of an object, and never read.
    stored.metadata.managed_fields = None;
    let raw = serde_json::to_value(stored).unwrap_or_default();
    Object::new(kind, raw, names::DEFAULT_NAMESPACE, cluster)
}

/// A listing from the API server, of which only a few objects are held at a time, each within
/// [`bounded::MAX_VALUES`]. It is complete only if it ends without an error.
pub fn list<K>(api: Api<K>, params: ListParams) -> impl Stream<Item = kube::Result<K>> + Send
where
    K: Resource + DeserializeOwned + Send,
{
    stream::try_unfold(Listing::new(Collection::of(api, params)), |mut listing| async {
        let Some(json) = listing.next().await? else { return Ok(None) };
        Ok(Some((parse(json.as_bytes())?, listing)))
    })
}

/// A [`list`] of one of the Machine API's kinds, decoded.
pub fn list_objects<C: Borrow<ClusterInfo> + Send>(
    client: &Client,
    kind: Kind,
    namespace: &str,
    cluster: C,
) -> impl Stream<Item = kube::Result<Object>> + Send + use<C> {
    list(machine_api(client, kind, namespace), ListParams::default())
        .map_ok(move |stored| to_object(kind, stored, cluster.borrow()))
}

/// The object as it is now, within [`bounded::MAX_VALUES`].
pub async fn get_object(
    client: &Client,
    kind: Kind,
    namespace: &str,
    name: &str,
    cluster: &ClusterInfo,
) -> kube::Result<Option<Object>> {
    match Collection::all(machine_api(client, kind, namespace)).get(name).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        json => Ok(Some(to_object(kind, parse(json?.as_bytes())?, cluster))),
    }
}

/// Says why only a part of the object was read, if so.
pub fn too_large(object: &Object) -> Option<String> {
    let field = quoted(bounded::omitted_field(&object.raw)?);
    Some(format!("it holds more than {} values, with the most in {field}", bounded::MAX_VALUES))
}

/// Unlike kube's `patch`, it does not parse the reply, which may be too large to hold as values.
pub async fn merge_patch(api: Api<DynamicObject>, name: &str, patch: Value) -> kube::Result<()> {
    let params = PatchParams { field_manager: Some(RECONCILER_NAME.into()), ..Default::default() };
    let request = Request::new(api.resource_url()).patch(name, &params, &Patch::Merge(patch));
    api.into_client().request_text(request.map_err(kube::Error::BuildRequest)?).await.map(drop)
}
