//! The objects that the cluster holds.

pub mod apply;

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client};
use machineguard_cluster::{explain, not_gathered, resources, status_code};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{ClusterInfo, Family, Kind, Object};
use serde_json::{Value, json};

use self::apply::{applied, last_applied};

const TIMEOUT: Duration = Duration::from_secs(60);
const CONCURRENT_LISTINGS: usize = 4;

/// A kind in a namespace, as one version of its API shows it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collection {
    pub kind: Kind,
    pub namespace: String,
    version: &'static str,
}

impl Collection {
    /// That which a manifest is applied to.
    pub fn of(kind: Kind, namespace: &str, manifest: &Value) -> Self {
        let written = manifest.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
        let version = kind.versions().iter().find(|version| written.ends_with(**version));
        let namespace = if kind.is_namespaced() { namespace } else { "" }.to_owned();
        Self { kind, namespace, version: version.unwrap_or(&kind.version()) }
    }

    pub fn of_object(object: &Object) -> Self {
        Self::of(object.kind, &object.metadata.namespace, &object.raw)
    }

    fn api(&self, client: &Client) -> Api<DynamicObject> {
        let mut resource = resources::machine_resource(self.kind);
        resource.api_version = format!("{}/{}", resource.group, self.version);
        self.version.clone_into(&mut resource.version);
        match self.kind.is_namespaced() {
            true => Api::namespaced_with(client.clone(), &self.namespace, &resource),
            false => Api::all_with(client.clone(), &resource),
        }
    }
}

#[derive(Default)]
struct Listing {
    /// By name.
    objects: BTreeMap<String, Stored>,
    /// Why there may be more.
    failure: Option<String>,
    /// A gathering often lacks the ControlPlaneMachineSet, and that is no fault in it.
    is_expected: bool,
}

pub struct Stored {
    pub object: Object,
    /// The fields that an apply removes if its manifest lacks them.
    pub last_applied: Value,
}

impl Stored {
    pub fn after_applying(&self, manifest: &Object) -> Value {
        self.with_applied(&manifest.raw)
    }

    pub fn with_applied(&self, manifest: &Value) -> Value {
        applied(&self.object.raw, &self.last_applied, manifest)
    }
}

/// Empty where there is no cluster.
#[derive(Default)]
pub struct StoredObjects(BTreeMap<Collection, Listing>);

impl StoredObjects {
    /// Lists those of `wanted` that have not been listed yet.
    pub async fn read(
        &mut self,
        client: &Client,
        mut wanted: BTreeSet<Collection>,
        info: &ClusterInfo,
    ) {
        wanted.retain(|collection| !self.0.contains_key(collection));
        let listings = wanted.into_iter().map(|collection| async move {
            let mut listing = Listing::default();
            listing.failure = list(client, &collection, info, &mut listing).await.err();
            (collection, listing)
        });
        let listings: Vec<_> = stream::iter(listings).buffered(CONCURRENT_LISTINGS).collect().await;
        self.0.extend(listings);
    }

    pub async fn read_all(&mut self, client: &Client, namespaces: &[String], info: &ClusterInfo) {
        let wanted = namespaces
            .iter()
            .flat_map(|it| Kind::MACHINE_API.map(|kind| Collection::of(kind, it, &Value::Null)));
        self.read(client, wanted.collect(), info).await;
    }

    /// The stored object that has the name of `object`.
    pub fn get(&self, object: &Object) -> Result<Option<&Stored>, &str> {
        self.find(&Collection::of_object(object), &object.metadata.name)
    }

    pub fn find(&self, collection: &Collection, name: &str) -> Result<Option<&Stored>, &str> {
        match self.0.get(collection) {
            Some(Listing { failure: Some(reason), .. }) => Err(reason),
            listing => Ok(listing.and_then(|it| it.objects.get(name))),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.0.values().flat_map(|listing| listing.objects.values()).map(|stored| &stored.object)
    }

    pub fn failures(&self) -> impl Iterator<Item = &String> {
        self.0.values().filter(|it| !it.is_expected).flat_map(|it| &it.failure)
    }

    /// What a sound gathering lacks.
    pub fn ungathered(&self) -> impl Iterator<Item = Unknown> {
        let reasons = self.0.values().filter(|it| it.is_expected).flat_map(|it| &it.failure);
        reasons.map(|reason| Unknown::new(Cause::NotCovered, reason.clone()))
    }

    /// The kinds that may have more objects which matter. An active set owns its Machines.
    pub fn unlisted(&self) -> BTreeSet<Kind> {
        let is_owner = |kind| self.objects().any(|it| it.owner().is_some_and(|(of, _)| of == kind));
        let failed = self.0.iter().filter(|(_, listing)| listing.failure.is_some());
        let mattering = failed.filter(|(of, listing)| !listing.is_expected || is_owner(of.kind));
        mattering.map(|(collection, _)| collection.kind).collect()
    }
}

async fn list(
    client: &Client,
    collection: &Collection,
    info: &ClusterInfo,
    listing: &mut Listing,
) -> Result<(), String> {
    let (kind, namespace) = (collection.kind, &collection.namespace);
    let cannot =
        |cause: &str| Err(format!("cannot list the {}s in {namespace}: {cause}", kind.as_str()));
    // The name comes from a file, and becomes part of a URL.
    if !namespace.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return cannot("that is not the name of a namespace");
    }
    let listed = resources::list(collection.api(client), ListParams::default()).try_for_each(
        |mut listed| {
            let managed_fields = json!(listed.metadata.managed_fields.take());
            let object = resources::to_object(kind, listed, info);
            let last_applied = last_applied(&object.raw, &managed_fields);
            listing.objects.insert(object.metadata.name.clone(), Stored { object, last_applied });
            ready(Ok(()))
        },
    );
    let error = match tokio::time::timeout(TIMEOUT, listed).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => error,
        Err(_) => return cannot(&machineguard_cluster::Error::Timeout.to_string()),
    };
    if let Some(gap) = not_gathered(&error) {
        listing.is_expected = kind == Kind::ControlPlaneMachineSet;
        return Err(gap.to_owned());
    }
    match (status_code(&error), kind) {
        // OpenShift has this kind from 4.12 on.
        (Some(404), Kind::ControlPlaneMachineSet) => Ok(()),
        // Their CRDs may be applied with the files.
        (Some(404), _) if kind.family() != Family::MachineApi => Ok(()),
        (Some(404), _) => cannot("this cluster has no Machine API"),
        (Some(403), _) => cannot("you are not permitted to"),
        (Some(code), _) => cannot(&format!("the API server answered with HTTP {code}")),
        (None, _) => cannot(&explain(&error)),
    }
}
