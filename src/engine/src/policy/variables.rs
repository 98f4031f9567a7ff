//! What an expression can see. Each value is made, and each fact asked for, only if it is named.

use std::collections::{BTreeMap, HashMap};
use std::ptr;

use cel::Value as Cel;
use jiff::Timestamp;
use machineguard_model::bounded::{self, MAX_VALUES};
use machineguard_model::decode::is_unset;
use machineguard_model::facts::{Cause, CloudFacts, Unknown};
use machineguard_model::{Field, Kind, Object, Plan, ProviderSpec, aws, openstack};
use machineguard_rules::{Change, Checked, ObjectContext, ReviewInput, Undecided};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::policy::cel::{Bound, KEPT_MAPS, Variable, duration, from_json};

/// What an admission request says of its sender, beside the name. Few policies ask for it, so it
/// stays JSON until one does.
pub struct Requester {
    pub uid: Option<Box<RawValue>>,
    pub groups: Option<Box<RawValue>>,
    pub extra: Option<Box<RawValue>>,
    pub dry_run: bool,
}

impl Requester {
    /// Outside admission.
    pub const NOBODY: &Self = &Self { uid: None, groups: None, extra: None, dry_run: false };

    pub fn footprint(&self) -> usize {
        self.user_info().map(|(_, json)| json.len()).sum()
    }

    fn user_info(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let fields = [("uid", &self.uid), ("groups", &self.groups), ("extra", &self.extra)];
        fields.into_iter().filter_map(|(key, json)| Some((key, json.as_ref()?.get())))
    }
}

/// The variables that may differ between an object's launches.
pub(crate) const OF_A_LAUNCH: [&str; 4] = ["flavor", "image", "providerSpec", "machineSpec"];

pub(crate) struct Variables<'a> {
    input: ReviewInput<'a>,
    user: &'a str,
    requester: &'a Requester,
    /// By name, and by launch where failure domains differ.
    made: HashMap<(&'static str, Option<usize>), Variable>,
}

impl<'a> Variables<'a> {
    pub fn new(input: ReviewInput<'a>, user: &'a str, requester: &'a Requester) -> Self {
        Self { input, user, requester, made: HashMap::new() }
    }

    /// Leaves a field unchecked wherever a variable has no value.
    pub fn bind(
        &mut self,
        names: &[&'static str],
        launch: Option<(&ProviderSpec, &Plan)>,
        cx: &mut ObjectContext<'_>,
    ) -> Checked<Bound> {
        // Collected before the first failure is returned, so that both facts are fetched together.
        let bound: Vec<Checked<_>> =
            names.iter().map(|name| Ok((*name, self.value(name, launch, cx)?))).collect();
        bound.into_iter().collect::<Checked<_>>().map(Bound)
    }

    fn value(
        &mut self,
        name: &'static str,
        launch: Option<(&ProviderSpec, &Plan)>,
        cx: &mut ObjectContext<'_>,
    ) -> Checked<Variable> {
        let Self { input, user, requester, made } = self;
        let mut once = |launch, make: &dyn Fn() -> Cel| {
            made.entry((name, launch)).or_insert_with(|| make().into()).clone()
        };
        Ok(match (name, launch) {
            (_, None) if OF_A_LAUNCH.contains(&name) => {
                let unknown = Unknown::new(Cause::Unlinked, format!("the link leads to no {name}"));
                return Err(cx.leave_unchecked(&input.object.kind.provider_field(""), unknown));
            }
            // Asked each time, so that each validation records its evidence.
            ("flavor", Some((_, plan))) => {
                let found = flavor(plan, cx);
                from_json(&found.map_err(|why| with_reason(why, name, plan.flavor(), cx))?).into()
            }
            ("image", Some((_, plan))) => {
                image(plan, cx).map_err(|why| with_reason(why, name, &plan.image(), cx))?.into()
            }
            ("providerSpec" | "machineSpec", Some((spec, _))) => {
                let index = input.object.launches.iter().position(|it| ptr::eq(&it.spec, spec));
                once(index, &|| from_json(&provider_spec(spec)))
            }
            ("replicas", _) => Cel::Int(input.object.wanted_machines()).into(),
            ("object", _) => once(None, &|| as_admitted(input.object)),
            ("oldObject", _) => once(None, &|| input.old().map_or(Cel::Null, as_admitted)),
            _ => once(None, &|| from_json(&request(input, user, requester))),
        })
    }
}

/// With what the API server adds to a manifest before admission sees it.
fn as_admitted(object: &Object) -> Cel {
    fn fill(value: &mut Value, defaults: Value) {
        match (value, defaults) {
            (Value::Object(map), Value::Object(defaults)) => {
                defaults
                    .into_iter()
                    .for_each(|(key, it)| fill(map.entry(key).or_insert(Value::Null), it));
            }
            (value @ Value::Null, default) => *value = default,
            _ => {}
        }
    }
    let replicas = object.wanted_machines();
    let spec = match object.kind {
        Kind::MachineSet
        | Kind::CapiMachineSet
        | Kind::MachineDeployment
        | Kind::KubeadmControlPlane => json!({"replicas": replicas}),
        Kind::ControlPlaneMachineSet => {
            json!({"replicas": replicas, "state": "Inactive", "strategy": {"type": "RollingUpdate"}})
        }
        _ => json!({}),
    };
    let mut raw = object.raw.clone();
    fill(&mut raw, json!({"metadata": {"namespace": object.metadata.namespace}, "spec": spec}));
    from_json(&raw)
}

/// The built-in rule about an unresolved reference may be switched off, or have nothing to say.
fn with_reason(
    why: Undecided,
    variable: &str,
    field: &Field,
    cx: &mut ObjectContext<'_>,
) -> Undecided {
    if why == Undecided::Unknown {
        return why;
    }
    let detail = format!("it resolves to no {variable} for a policy to look at");
    cx.leave_unchecked(&field.path, Unknown::new(Cause::NotCovered, detail))
}

fn request(input: &ReviewInput<'_>, user: &str, requester: &Requester) -> Value {
    let (object, kind) = (input.object, input.object.kind);
    // A stored object is judged as if it were being created, so that audit and admission agree.
    let operation = if matches!(input.change, Change::Update { .. }) { "UPDATE" } else { "CREATE" };
    let written = object.raw.get("apiVersion").and_then(|it| it.as_str()?.split_once('/'));
    let version = written.map_or(kind.version(), |(_, version)| version);
    let mut user_info = Map::new();
    user_info.extend([("username".to_owned(), json!(user)), ("groups".to_owned(), json!([]))]);
    for (key, json) in requester.user_info() {
        user_info.insert(key.to_owned(), bounded::read(json, MAX_VALUES).unwrap_or_default());
    }
    json!({
        "operation": operation,
        "kind": {"group": kind.group(), "version": version, "kind": kind.as_str()},
        "resource": {"group": kind.group(), "version": version, "resource": kind.plural()},
        "dryRun": requester.dry_run,
        "namespace": object.metadata.namespace,
        "name": object.name(),
        "userInfo": user_info,
    })
}

/// Under the proper spelling of each key, so that `InstanceType` cannot slip past a policy. Unset
/// fields are left out for `has()` to see, but a list is always there.
fn provider_spec(spec: &ProviderSpec) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(prune),
            Value::Object(map) => map.retain(|key, value| {
                // Even when empty, these ask for Spot or a volume, and a tag value is a value.
                let meaningful = value.is_array()
                    || (["spotMarketOptions", "ebs"].contains(&key.as_str()) && value.is_object())
                    || key == "value";
                let is_kept_whole = KEPT_MAPS.contains(&key.as_str());
                let keep = meaningful || !is_unset(value) || is_kept_whole;
                if !is_kept_whole {
                    prune(value);
                }
                keep
            }),
            _ => {}
        }
    }
    let mut canonical = spec.canonical();
    prune(&mut canonical);
    canonical
}

fn flavor(plan: &Plan, cx: &mut ObjectContext<'_>) -> Checked<Value> {
    let (vcpus, memory, gpus, architecture) = match plan {
        Plan::Aws(plan) => {
            let found =
                machineguard_rules::aws_instance_type(plan, cx)?.ok_or(Undecided::Unresolved)?;
            // Old types list i386 before x86_64.
            let architecture = found.architectures.last().cloned().unwrap_or_default();
            (found.vcpus, found.memory_mib, found.gpus, architecture)
        }
        Plan::OpenStack(plan) => {
            let openstack::Flavor { vcpus, ram_mib, gpus, architecture, .. } =
                machineguard_rules::openstack_flavor(plan, cx)?;
            (vcpus, ram_mib, gpus, architecture.replace("aarch64", "arm64"))
        }
    };
    Ok(
        json!({"name": plan.flavor().value, "vcpus": vcpus, "memoryMiB": memory, "gpus": gpus, "architecture": architecture}),
    )
}

fn image(plan: &Plan, cx: &mut ObjectContext<'_>) -> Checked<Cel> {
    let now = cx.input.now;
    let (id, name, owner, tags, created_at, deprecated_at) = match plan {
        // The built-in rules pass over such an image. To do so here would evade the policy.
        Plan::Aws(plan) if matches!(plan.image.value, aws::ImageSource::Release { .. }) => {
            return Err(Undecided::Unresolved);
        }
        Plan::OpenStack(plan)
            if matches!(plan.image_source, openstack::ImageSource::NotKnowable(_)) =>
        {
            return Err(Undecided::Unresolved);
        }
        Plan::Aws(plan) => {
            let aws::Image { id, name, owner, tags, created_at, deprecated_at, .. } =
                (*machineguard_rules::aws_image(plan, cx)?.ok_or(Undecided::Unresolved)?).clone();
            (id, name, owner, tags, created_at, deprecated_at)
        }
        Plan::OpenStack(plan) => {
            let openstack::Image { id, name, owner, tags, created_at, .. } =
                machineguard_rules::openstack_image(plan, cx)?;
            let tags: BTreeMap<_, _> = tags.into_iter().map(|tag| (tag, String::new())).collect();
            (id, name, owner, tags, created_at, None)
        }
    };
    let deprecated = deprecated_at.is_some_and(|since: Timestamp| since <= now);
    let fields = [
        ("id", json!(id)),
        ("name", json!(name)),
        ("owner", json!(owner)),
        ("tags", json!(tags)),
        ("deprecated", json!(deprecated)),
    ];
    let age =
        created_at.map(|created| ("age", duration(now.duration_since(created).as_secs().max(0))));
    Ok(fields
        .iter()
        .map(|(key, value)| (*key, from_json(value)))
        .chain(age)
        .collect::<HashMap<_, _>>()
        .into())
}
