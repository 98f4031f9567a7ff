//! The types of the variables.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use machineguard_model::decode::{DecodeIssueKind, Dialect, decode};
use machineguard_model::machine_api::{self, aws, openstack};
use machineguard_model::{Family, Kind, Platform, cluster_api};
use machineguard_rules::manifest::schema::{self, Shape};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::types::{BOOL, INT, STRING, Type};

pub(crate) const VARIABLES: [&str; 8] = [
    "object",
    "oldObject",
    "request",
    "providerSpec",
    "machineSpec",
    "replicas",
    "flavor",
    "image",
];

/// For the kinds and the clouds that one validation matches. A field of any of them is valid.
pub(crate) struct Schema {
    object: Type,
    provider_spec: Type,
    machine_spec: Type,
    families: BTreeSet<Family>,
}

/// As the variable has it, and as an object may.
struct ProviderSpec {
    decoded: Type,
    written: Type,
}

impl Schema {
    pub fn new(kinds: &[Kind], platforms: &[Platform]) -> Self {
        static AWS: LazyLock<ProviderSpec> = LazyLock::new(ProviderSpec::of::<aws::Spec>);
        static OPENSTACK: LazyLock<ProviderSpec> =
            LazyLock::new(ProviderSpec::of::<openstack::Spec>);
        let specs = platforms.iter().map(|platform| match platform {
            Platform::Aws => &*AWS,
            Platform::OpenStack => &*OPENSTACK,
        });
        let written = Type::one_of(specs.clone().map(|it| it.written.clone())).unwrap_or(Type::Dyn);
        let objects = kinds.iter().map(|kind| of_shape(&schema::of(*kind), "", &written));
        Self {
            machine_spec: Type::one_of(platforms.iter().map(machine_spec)).unwrap_or(Type::Dyn),
            families: kinds.iter().map(|kind| kind.family()).collect(),
            object: Type::one_of(objects).unwrap_or(Type::Dyn),
            provider_spec: Type::one_of(specs.map(|it| it.decoded.clone())).unwrap_or(Type::Dyn),
        }
    }

    pub(super) fn variable(&self, name: &str) -> Option<Type> {
        match name {
            "object" | "oldObject" => Some(self.object.clone()),
            "providerSpec" => Some(self.provider_spec.clone()),
            "machineSpec" => Some(self.machine_spec.clone()),
            _ => fixed(name),
        }
    }

    /// Why a path such as `blockDevices[0].ebs` or `tags[a.b]` is in no spec.
    pub fn path_fault(&self, path: &str) -> Option<String> {
        let faults = self.families.iter().map(|family| match family {
            Family::MachineApi => {
                Self::fault_within(self.provider_spec.clone(), "providerSpec", path)
            }
            _ => Self::fault_within(self.machine_spec.clone(), "machineSpec", path),
        });
        faults.collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    fn fault_within<'a>(mut owner: Type, mut name: &'a str, path: &'a str) -> Option<String> {
        // Every other part was in brackets, where a name may pick an item of a list.
        let keys = path.split(['[', ']']).zip([false, true].into_iter().cycle()).flat_map(
            |(part, is_bracketed)| {
                part.split(move |c| c == '.' && !is_bracketed).map(move |key| (key, is_bracketed))
            },
        );
        for (key, is_bracketed) in keys.filter(|(key, _)| !key.is_empty()) {
            if owner.alternatives().iter().any(|it| matches!(it, Type::Map(..))) {
                break;
            }
            let items = owner.content();
            let is_index =
                items.is_some() && (is_bracketed || key == "*" || key.parse::<usize>().is_ok());
            owner = items.unwrap_or(owner);
            if !is_index {
                match owner.field(key) {
                    Ok(field) => (owner, name) = (field, key),
                    Err(fault) => return Some(format!("{name} {fault}")),
                }
            }
        }
        None
    }
}

fn machine_spec(platform: &Platform) -> Type {
    static AWS: LazyLock<Type> =
        LazyLock::new(|| probe::<cluster_api::aws::MachineSpec>(&|value| value, false));
    static OPENSTACK: LazyLock<Type> =
        LazyLock::new(|| probe::<cluster_api::openstack::MachineSpec>(&|value| value, false));
    match platform {
        Platform::Aws => AWS.clone(),
        Platform::OpenStack => OPENSTACK.clone(),
    }
}

/// The fields of a variable, where they are the same for every object.
pub(crate) fn fixed_fields(variable: &str) -> Option<Vec<&'static str>> {
    let names = Vec::from_iter(fixed(variable)?.fields().map(|(name, _)| *name));
    (!names.is_empty()).then_some(names)
}

fn fixed(variable: &str) -> Option<Type> {
    let record = |texts: &[&'static str], others: &[(&'static str, Type)]| {
        Type::record(texts.iter().map(|name| (*name, STRING)).chain(others.to_vec()), false)
    };
    Some(match variable {
        "replicas" => INT,
        "flavor" => {
            record(&["name", "architecture"], &[("vcpus", INT), ("memoryMiB", INT), ("gpus", INT)])
        }
        "image" => {
            let (tags, age) = (Type::map(STRING, STRING), Type::Named("duration"));
            record(&["id", "name", "owner"], &[("tags", tags), ("deprecated", BOOL), ("age", age)])
        }
        "request" => {
            let kind = record(&["group", "version", "kind"], &[]);
            let resource = record(&["group", "version", "resource"], &[]);
            let extra = Type::map(STRING, Type::list(STRING));
            let user =
                record(&["username", "uid"], &[("groups", Type::list(STRING)), ("extra", extra)]);
            let others =
                [("kind", kind), ("resource", resource), ("userInfo", user), ("dryRun", BOOL)];
            record(&["operation", "namespace", "name"], &others)
        }
        _ => return None,
    })
}

/// The values that the CRDs allow at a path such as `spec.deletePolicy`, if they list them.
pub(super) fn allowed_words(path: &str) -> Option<&'static [&'static str]> {
    fn within(shape: &Shape, path: &str) -> Option<&'static [&'static str]> {
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        match shape {
            Shape::Enum(words) => Some(words),
            Shape::Constrained(shape, _) => within(shape, path),
            Shape::Struct(fields) => within(&fields.iter().find(|it| it.0 == key)?.2, rest),
            _ => None,
        }
    }
    Kind::MACHINE_API.into_iter().find_map(|kind| within(&schema::of(kind), path))
}

fn of_shape(shape: &Shape, key: &str, provider_spec: &Type) -> Type {
    let inner = |shape, key| of_shape(shape, key, provider_spec);
    match shape {
        Shape::FreeMap if key == "value" => provider_spec.clone(),
        Shape::Any if ["apiVersion", "kind"].contains(&key) => STRING,
        Shape::Any | Shape::FreeMap => Type::Dyn,
        Shape::Boolean => BOOL,
        Shape::Integer => INT,
        Shape::Text | Shape::Time | Shape::Enum(_) => STRING,
        Shape::Map => Type::map(STRING, STRING),
        Shape::List(item) => Type::list(inner(item, "")),
        Shape::Constrained(shape, _) => inner(shape, key),
        Shape::Struct(fields) => {
            Type::record(fields.iter().map(|(key, _, shape)| (*key, inner(shape, key))), false)
        }
        Shape::Status(keys) => Type::record(keys.iter().map(|key| (*key, in_status(key))), false),
    }
}

fn in_status(key: &str) -> Type {
    static STATUS: LazyLock<Type> =
        LazyLock::new(|| probe::<machine_api::Status>(&|value| value, true));
    // The model reads too little of a reference to tell a slip from a field.
    let known = STATUS.fields().find(|(name, _)| *name == key && key != "nodeRef");
    known.map_or(Type::Dyn, |(_, known)| known.clone())
}

impl ProviderSpec {
    fn of<S: Default + DeserializeOwned>() -> Self {
        let decoded = probe::<S>(&|value| value, false);
        // The decoder accepts `metadata`, but keeps nothing of it.
        let kept = decoded.fields().filter(|(name, _)| *name != "metadata").cloned();
        Self { decoded: Type::decoded(kept), written: probe::<S>(&|value| value, true) }
    }
}

/// The type of one place in `S`, from what the decoder says of an unknown key that is put there.
fn probe<S: Default + DeserializeOwned>(put: &dyn Fn(Value) -> Value, is_open: bool) -> Type {
    let complaint =
        |value| decode::<S>(&put(value), Dialect::ProviderSpec).1.pop().map(|it| it.kind);
    let under = |key: &str| probe::<S>(&|value| put(json!({key: value})), is_open);
    match complaint(json!({"?": null})) {
        Some(DecodeIssueKind::UnknownKey { known, .. }) => {
            let fields = known.iter().map(|key| (*key, under(key)));
            if is_open { Type::record(fields, true) } else { Type::decoded(fields) }
        }
        None if complaint(json!([])).is_none() => Type::Dyn,
        None => Type::map(STRING, under("?")),
        _ if complaint(json!([])).is_none() => {
            Type::list(probe::<S>(&|value| put(json!([value])), is_open))
        }
        _ if complaint(json!("")).is_none() => STRING,
        _ if complaint(json!(true)).is_none() => BOOL,
        _ => INT,
    }
}
