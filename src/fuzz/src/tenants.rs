//! The objects of Cluster API and HyperShift, with the links and identities between them.

use std::sync::Arc;

use machineguard_engine::Change;
use machineguard_model::cluster_api::Referent;
use machineguard_model::{Family, Kind, Object, Referents};
use serde_json::{Value, json};

use crate::{admission, documents};

pub const TENANT: &str = include_str!("tenant.yaml");
const EXAMPLES: [&str; 3] = [
    include_str!("../../../examples/cluster-api-aws-bad.yaml"),
    include_str!("../../../examples/cluster-api-openstack-bad.yaml"),
    include_str!("../../../examples/hypershift-bad.yaml"),
];
const NAMESPACE: &str = "team";

/// Those of `input`, all in one namespace.
pub fn objects(input: &[u8]) -> Vec<(Kind, Value)> {
    let known = |mut raw: Value| {
        let group = raw["apiVersion"].as_str()?.split_once('/').map_or("", |(group, _)| group);
        let kind = Kind::reviewed_or_read(group, raw["kind"].as_str()?)?;
        raw["metadata"].as_object_mut()?.insert("namespace".to_owned(), json!(NAMESPACE));
        (kind.family() != Family::MachineApi).then_some((kind, raw))
    };
    documents(input).into_iter().filter_map(known).collect()
}

pub fn referents(objects: &[(Kind, Value)]) -> Referents {
    objects.iter().map(|(kind, raw)| Arc::new(Referent::read(*kind, raw, ""))).collect()
}

/// Wherever its links lead, an object is never changed, and can be left as it is or deleted.
pub fn links(input: &[u8]) -> bool {
    let objects = objects(input);
    let engine = admission::engine().with_referents(referents(&objects));
    let mut has_launch = false;
    for (kind, raw) in objects.into_iter().filter(|(kind, _)| kind.is_reviewed()) {
        let object = engine.linked(Object::new(kind, raw, NAMESPACE, &engine.view().info()));
        assert!(engine.mutate(&object, "").0.is_empty(), "{} is changed", object.raw);
        admission::judge(&engine, &object, Change::Create);
        admission::assert_not_trapped(&engine, &object);
        has_launch |= !object.launches.is_empty();
    }
    has_launch
}

pub fn tenants() -> Vec<String> {
    EXAMPLES.into_iter().chain([TENANT]).map(str::to_owned).collect()
}
