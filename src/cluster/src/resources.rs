//! OpenShift's kinds, read as plain JSON so that one malformed object cannot fail a list or a watch.

use std::borrow::{Borrow, Cow};

use futures::{Stream, TryStreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta};
use kube::core::DynamicResourceScope;
use kube::runtime::watcher;
use kube::{Api, Client, Resource};
use machineguard_engine::policy::api::MachinePolicy;
use machineguard_model::{ClusterInfo, Kind, Object, bounded, names};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::feed::{Event, Feed};
use crate::listing::{Collection, Listing};

/// Small pages keep the memory of a listing low.
pub const PAGE_SIZE: u32 = 100;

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

pub(crate) fn config_api(client: &Client, kind: &str) -> Api<DynamicObject> {
    Api::all_with(
        client.clone(),
        &ApiResource::from_gvk(&GroupVersionKind::gvk("config.openshift.io", "v1", kind)),
    )
}

pub fn to_object(kind: Kind, mut stored: DynamicObject, cluster: &ClusterInfo) -> Object {
    // Often half of an object, and never read.
    stored.metadata.managed_fields = None;
    Object::new(
        kind,
        serde_json::to_value(stored).unwrap_or_default(),
        names::DEFAULT_NAMESPACE,
        cluster,
    )
}

/// A listing from the API server, of which only a few objects are held at a time, each within
/// [`bounded::MAX_VALUES`]. It is complete only if it ends without an error.
pub fn list<K>(api: Api<K>, params: ListParams) -> impl Stream<Item = kube::Result<K>> + Send
where
    K: Resource + DeserializeOwned + Send,
{
    stream::try_unfold(Listing::new(Collection::of(api, params)), |mut listing| async {
        let Some(json) = listing.next().await? else { return Ok(None) };
        Ok(Some((parse(&json)?, listing)))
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

/// kube's `watcher`, within the bounds of [`list`]. The caller pauses after an error.
pub fn watch<K>(api: Api<K>) -> impl Stream<Item = watcher::Result<watcher::Event<K>>> + Send
where
    K: Resource + DeserializeOwned + Send,
{
    let feed = Feed::new(Collection::of(api, ListParams::default()));
    stream::unfold(feed, |mut feed| async {
        let event = loop {
            break match feed.next().await {
                Ok(Event::ListBegun) => Ok(watcher::Event::Init),
                Ok(Event::Listed(json)) => parse(&json).map(watcher::Event::InitApply),
                Ok(Event::ListEnded) => Ok(watcher::Event::InitDone),
                Ok(Event::Watching) => continue,
                Ok(Event::Changed(json)) => parse(&json).map(watcher::Event::Apply),
                Ok(Event::Deleted(json)) => parse(&json).map(watcher::Event::Delete),
                Err(error) => Err(error),
            };
        };
        Some((event.map_err(watcher::Error::WatchFailed), feed))
    })
}

fn parse<K: DeserializeOwned>(json: &str) -> kube::Result<K> {
    serde_json::from_str(json).map_err(kube::Error::SerdeError)
}

/// For a `get` or a `patch` in a program whose memory is limited.
pub fn bounded_api(client: &Client, kind: Kind, namespace: &str) -> Api<Bounded> {
    Api::namespaced_with(client.clone(), namespace, &machine_resource(kind))
}

/// An object that was read within [`bounded::MAX_VALUES`].
#[derive(Clone, Debug)]
pub struct Bounded(pub DynamicObject);

impl<'de> Deserialize<'de> for Bounded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?;
        let object =
            bounded::read(json.get(), bounded::MAX_VALUES).and_then(serde_json::from_value);
        object.map(Self).map_err(serde::de::Error::custom)
    }
}

impl Resource for Bounded {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.metadata
    }
}
