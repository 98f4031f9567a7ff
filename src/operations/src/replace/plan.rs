//! Decides what replacing a Machine takes. Pure.

use machineguard_model::text::{did_you_mean, quoted};
use machineguard_model::{Kind, Object, ProviderSpec, bounded};
use serde::Serialize;
use serde_json::Value;

use super::setting::{Edit, Setting, SettingError};
use super::{ClusterState, Unfinished, control_plane, successor};

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("no Machine {}{suggestion}", quoted(.name))]
    NoMachine { name: String, suggestion: String },
    #[error("{0} has no providerSpec for this cluster's cloud, or that is not AWS or OpenStack")]
    Unsupported(String),
    #[error("{name} is too large to be read whole (at {field})")]
    TooLarge { name: String, field: String },
    #[error("--set {field}: {error}")]
    Setting { field: String, error: SettingError },
    #[error(
        "--set image has no effect on a Machine that boots from a volume; use --set \
         rootVolume.sourceUUID=NAME"
    )]
    ImageIgnored,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub machine: String,
    #[serde(flatten)]
    pub action: NextAction,
    pub edits: Vec<Edit>,
    /// The plan runs only if there are none.
    pub obstacles: Vec<String>,
    /// Worth knowing, but no reason to stop.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "course", rename_all = "camelCase")]
pub enum NextAction {
    Create {
        successor: String,
        manifest: Value,
    },
    /// An earlier run created the successor.
    Resume {
        successor: String,
    },
    /// The old Machine is gone.
    Replaced {
        successor: String,
    },
    /// A set manages the Machine, and would undo anything but a change of its template.
    ChangeTemplate {
        owner: String,
        /// One line, which only a review that finds no objection puts here.
        commands: Vec<String>,
        #[serde(skip)]
        proposal: Box<Proposal>,
    },
}

#[derive(Debug)]
pub struct Proposal {
    pub(super) set: Object,
    pub(super) changed: Object,
    /// `None` if the cluster objects, whatever the template is like.
    pub(super) command: Option<String>,
}

impl Plan {
    pub fn new(state: &ClusterState, name: &str, settings: &[Setting]) -> Result<Self, PlanError> {
        let (action, edits, obstacles) = match state.machine(name) {
            None => already_replaced(state, name, settings)?,
            Some(old) => match state.owner_of(old) {
                Some(set) => through_owner(state, old, set, settings)?,
                None => by_successor(state, old, settings)?,
            },
        };
        let note = state.machine(name).and_then(|old| control_plane::manual_etcd_step(state, old));
        Ok(Self { machine: name.to_owned(), action, edits, obstacles, notes: Vec::from_iter(note) })
    }
}

const PAUSED: &str = "Cluster API manages this Machine; replace it there";

/// An action, its edits and its obstacles.
type Parts = (NextAction, Vec<Edit>, Vec<String>);

fn already_replaced(
    state: &ClusterState,
    name: &str,
    settings: &[Setting],
) -> Result<Parts, PlanError> {
    let mut machines = state.machines.iter();
    let new = machines
        .find(|machine| successor::predecessor(machine).is_some_and(|(old, _)| old == name))
        .ok_or_else(|| PlanError::NoMachine {
            name: name.to_owned(),
            suggestion: did_you_mean(name, state.machines.iter().map(Object::name)),
        })?;
    let unready = state.unready(new).map(|why| format!("its successor {} {why}", new.name()));
    let obstacles = mismatch(new, settings)?.into_iter().chain(unready).collect();
    Ok((NextAction::Replaced { successor: new.name().to_owned() }, Vec::new(), obstacles))
}

fn through_owner(
    state: &ClusterState,
    old: &Object,
    set: &Object,
    settings: &[Setting],
) -> Result<Parts, PlanError> {
    let (spec, edits) = edited(set, settings)?;
    let owner = format!("{} {}", set.kind.as_str(), set.name());
    let mut obstacles = control_plane::objections(state, old);
    if old.is_paused() || set.is_paused() {
        obstacles.push(PAUSED.to_owned());
    }
    if set.is_deleting() || set.wanted_machines() == 0 {
        obstacles.push(format!("{owner} is being deleted or scaled to 0, and would make no other"));
    }
    let mut raw = set.raw.clone();
    let pointer = format!("/{}", set.kind.provider_field("").replace('.', "/"));
    if let Some(template) = raw.pointer_mut(&pointer) {
        *template = spec;
    }
    let changed = Object::new(set.kind, raw, &set.metadata.namespace, &state.cluster);
    let command = obstacles.is_empty().then(|| state.kubectl.replace_through(set, &changed, old));
    let proposal = Box::new(Proposal { set: set.clone(), changed, command });
    obstacles.insert(0, format!("{owner} manages this Machine, and makes its replacement"));
    Ok((NextAction::ChangeTemplate { owner, commands: Vec::new(), proposal }, edits, obstacles))
}

fn by_successor(
    state: &ClusterState,
    old: &Object,
    settings: &[Setting],
) -> Result<Parts, PlanError> {
    let (spec, edits) = edited(old, settings)?;
    let mut obstacles = control_plane::objections(state, old);
    if old.is_paused() {
        obstacles.push(PAUSED.to_owned());
    }
    if let Some(existing) = state.successor_of(old) {
        let unfinished = Unfinished::if_failed(state, old, existing);
        obstacles.extend(unfinished.map(|unfinished| unfinished.to_string()));
        if let Some(mismatch) = mismatch(existing, settings)? {
            obstacles.push(format!(
                "{mismatch}. {}",
                control_plane::rollback_advice(state, old, existing)
            ));
        }
        return Ok((
            NextAction::Resume { successor: existing.name().to_owned() },
            edits,
            obstacles,
        ));
    }
    let name = successor::name(old, &state.cluster);
    if state.machine(&name).is_some() {
        obstacles.push(format!("an unrelated Machine has the successor's name, {name}"));
    }
    let manifest = successor::manifest(old, &name, &spec);
    let new = Object::new(Kind::Machine, manifest, &old.metadata.namespace, &state.cluster);
    let taken = successor::fixed_addresses(old);
    for (field, address) in successor::fixed_addresses(&new) {
        if taken.iter().any(|(_, taken)| taken.eq_ignore_ascii_case(address)) {
            obstacles.push(format!(
                "{field} is {}, which two Machines cannot share; give another with --set, or none \
                 with --set '{field}='",
                quoted(address)
            ));
        }
    }
    Ok((NextAction::Create { successor: name, manifest: new.raw }, edits, obstacles))
}

/// How a successor that exists differs from what is asked now.
fn mismatch(existing: &Object, settings: &[Setting]) -> Result<Option<String>, PlanError> {
    // Removing a list's entry a second time would remove the next one.
    let repeatable: Vec<_> = settings.iter().filter(|set| !set.removes_entry()).cloned().collect();
    let (spec, edits) = edited(existing, &repeatable)?;
    Ok(edits.first().filter(|_| spec != *existing.provider_value()).map(|edit| {
        format!("the successor {} was created with other settings ({edit})", existing.name())
    }))
}

/// The providerSpec of `object` after `settings`.
fn edited(object: &Object, settings: &[Setting]) -> Result<(Value, Vec<Edit>), PlanError> {
    let name = object.name().to_owned();
    if let Some(field) = bounded::omitted_field(&object.raw) {
        return Err(PlanError::TooLarge { name, field: field.to_string() });
    }
    let launch = object.launches.first().ok_or(PlanError::Unsupported(name))?;
    let mut spec = object.provider_value().clone();
    let mut edits = Vec::new();
    for setting in settings {
        let invalid = |error| PlanError::Setting { field: setting.field.clone(), error };
        edits.extend(setting.apply(launch.account.platform, &mut spec).map_err(invalid)?);
    }
    let sets = |field| settings.iter().any(|setting| setting.field == field);
    let from_volume =
        matches!(&launch.spec, ProviderSpec::OpenStack(spec) if spec.root_volume.is_some());
    let new_image = edits.iter().any(|edit| edit.field == "image" && !edit.new.is_null());
    if from_volume && new_image && !sets("rootVolume") && !sets("rootVolume.sourceUUID") {
        return Err(PlanError::ImageIgnored);
    }
    Ok((spec, edits))
}
