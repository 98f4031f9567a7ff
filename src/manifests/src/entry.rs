//! What a text holds: objects to check, objects that cannot be checked, and the rest. Pure.

use machineguard_model::autoscaling::{self, ClusterAutoscaler, MachineAutoscaler};
use machineguard_model::documents::{self, Document, Location, Position};
use machineguard_model::{Family, Kind, Secret};
use serde_json::Value;

use super::kinds::{Class, TypeMeta};
use super::outline::Block;
use super::{ObjectId, embedded, linked};

pub const TEMPLATED: &str = "it is a template, and `check` does not fill in its values";

pub const ENCRYPTED: &str = "it is encrypted with SOPS";
/// How the reason begins for an object in another version.
pub const READS_ONLY: &str = "machineguard reads only";

pub const SECRET: &str = "Secret";

pub struct Entry {
    pub id: ObjectId,
    pub location: Location,
    pub content: Content,
}

pub enum Content {
    Checked {
        kind: Kind,
        document: Document,
        /// It is merged into an object that may have the fields that it lacks.
        is_merged: bool,
    },
    /// It is only read, for the links that lead through it.
    Linked {
        kind: Kind,
        document: Document,
    },
    /// With the machine templates that it names.
    ClusterClass(Vec<ObjectId>),
    Policy(Document),
    Autoscaler {
        kind: AutoscalerKind,
        document: Document,
    },
    /// With the reason.
    NotChecked(String),
    Invalid(String),
    /// An object with a placeholder where a rule would read it.
    Unfilled(documents::Problem),
    UserData(Secret),
    /// With its qualified kind.
    Other(String),
}

#[derive(Clone)]
pub enum AutoscalerKind {
    Machine(Box<MachineAutoscaler>),
    Cluster(ClusterAutoscaler),
}

impl Entry {
    /// An object that was seen but not parsed. `location` is for a text within another.
    pub fn outlined(block: &Block<'_>, location: Option<Location>, content: Content) -> Self {
        let (line, index) = block.line;
        let column = line.chars().take_while(|c| c.is_whitespace()).count() + 1;
        let own = Location { position: Position { line: index + 1, column }, excerpt: None };
        let id = ObjectId {
            kind: block.type_meta().kind,
            namespace: block.namespace.to_owned(),
            name: block.name.to_owned(),
            linked_kind: block.type_meta().linked_kind(),
        };
        Self { id, location: location.unwrap_or(own), content }
    }

    pub fn concerns_machines(&self) -> bool {
        !matches!(
            self.content,
            Content::Other(_)
                | Content::UserData(_)
                | Content::Linked { kind: Kind::Namespace, .. }
        )
    }

    /// Gives up on an object that could have been judged.
    pub fn leave_unchecked(&mut self, reason: &str) {
        if self.concerns_machines() && !matches!(self.content, Content::NotChecked(_)) {
            self.content = Content::NotChecked(reason.to_owned());
        }
    }

    /// Whether it lacks what every whole object has, as a patch does.
    pub fn is_partial(&self) -> bool {
        let (Content::Checked { kind, document, .. } | Content::Linked { kind, document }) =
            &self.content
        else {
            return false;
        };
        if kind.family() != Family::MachineApi {
            return self.id.name.is_empty() || linked::is_partial(*kind, document);
        }
        let selector = (*kind != Kind::Machine).then(|| "spec.selector".to_owned());
        let mut required = selector.into_iter().chain([kind.provider_field("")]);
        self.id.name.is_empty() || required.any(|field| document.get(&field).is_none())
    }
}

/// The entries of a top-level document: its own, its items', and those of the objects inside it.
pub fn of_document(document: Document, entries: &mut Vec<Entry>) {
    add(document, &TypeMeta::default(), entries);
}

fn add(document: Document, implied: &TypeMeta, entries: &mut Vec<Entry>) {
    let stated = TypeMeta::of_item(&document.value, implied);
    match stated.classify(&document.value) {
        Class::List { field, of } => {
            let items = document.elements(field);
            drop(document); // or lists within lists would each hold a copy
            items.into_iter().for_each(|item| add(item, &of, entries));
        }
        Class::Other => {
            embedded::find(&document, entries);
            entries.push(of_object(document, &stated, Class::Other));
        }
        _ if is_reference(&document.value) => {
            entries.push(of_object(document, &stated, Class::Other));
        }
        class => entries.push(of_object(document, &stated, class)),
    }
}

/// It names a type or an object, as a table of an API's resources does.
fn is_reference(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    !has("metadata") && !has("spec") && (!has("apiVersion") || has("name"))
}

pub fn of_object(mut document: Document, stated: &TypeMeta, class: Class) -> Entry {
    let id = ObjectId::written_in(&document.value, stated);
    // These kinds have several versions, which the items of a typed list leave to the list.
    if let Some(fields) = document.value.as_object_mut().filter(|_| id.linked_kind.is_some()) {
        fields.entry("apiVersion").or_insert_with(|| stated.api_version.clone().into());
    }
    let mut location = document.locate("kind");
    let content = match class {
        Class::Checked(_) | Class::Linked(_) if document.value.get("sops").is_some() => {
            Content::NotChecked(ENCRYPTED.to_owned())
        }
        // clusterctl's templates are kept with their variables, under any name.
        Class::Checked(kind) | Class::Linked(kind)
            if id.linked_kind.is_some()
                && !is_export(&document.value)
                && linked::has_placeholder(kind, &document) =>
        {
            Content::NotChecked(TEMPLATED.to_owned())
        }
        Class::Linked(kind) => Content::Linked { kind, document },
        Class::UnknownVersion(kind) => Content::NotChecked(format!(
            "{READS_ONLY} {} of {}",
            kind.versions().join(" and "),
            stated.qualified()
        )),
        Class::Checked(kind) if id.linked_kind.is_some() => {
            Content::Checked { kind, document, is_merged: false }
        }
        Class::Checked(kind) => match unfilled_placeholder(kind, &document) {
            Some(error) => {
                let position = error.position.unwrap_or(location.position);
                location = Location { position, excerpt: None };
                Content::Unfilled(error.problem)
            }
            None => Content::Checked { kind, document, is_merged: false },
        },
        Class::Policy => Content::Policy(document),
        Class::OtherMachines => {
            Content::NotChecked(format!("machineguard has no rules for {}", stated.qualified()))
        }
        Class::Invalid { field, message } => {
            location = document.locate(field);
            Content::Invalid(message)
        }
        Class::Other if stated.is_autoscaler() && !is_reference(&document.value) => {
            of_autoscaler(document, &stated.kind)
        }
        Class::Other if stated.qualified() == SECRET && document.value.get("sops").is_none() => {
            let other = || Content::Other(stated.qualified());
            Secret::of_user_data(&document.value).map_or_else(other, Content::UserData)
        }
        Class::Other if stated.is_cluster_class() => {
            Content::ClusterClass(linked::templates_of_class(&document.value))
        }
        Class::Other if stated.qualified() == Kind::Namespace.as_str() && !id.name.is_empty() => {
            Content::Linked { kind: Kind::Namespace, document }
        }
        Class::List { .. } | Class::Other => Content::Other(stated.qualified()),
    };
    Entry { id, location, content }
}

fn of_autoscaler(document: Document, kind: &str) -> Content {
    if ["metadata.namespace", "spec"].iter().any(|field| document.placeholder(field).is_some()) {
        return Content::NotChecked(TEMPLATED.to_owned());
    }
    let read = match kind {
        autoscaling::MACHINE_AUTOSCALER => {
            MachineAutoscaler::read(&document.value).map(|it| AutoscalerKind::Machine(it.into()))
        }
        autoscaling::CLUSTER_AUTOSCALER => {
            ClusterAutoscaler::read(&document.value).map(AutoscalerKind::Cluster)
        }
        _ => return Content::NotChecked(format!("{} has no such kind", autoscaling::GROUP)),
    };
    match read {
        Ok(kind) => Content::Autoscaler { kind, document },
        Err(why) => Content::NotChecked(why.to_string()),
    }
}

/// Looks only where the rules look: other tools keep templates of their own in annotations.
fn unfilled_placeholder(kind: Kind, document: &Document) -> Option<documents::Error> {
    let own = [
        "metadata.name",
        "metadata.namespace",
        "metadata.labels",
        "spec.replicas",
        "spec.selector",
    ];
    let machine = [
        "metadata.labels",
        "spec.metadata.labels",
        "spec.taints",
        "spec.providerSpec",
        "failureDomains",
    ]
    .map(|field| kind.machine_field(field));
    // An export's providerSpec may really hold such text. Its name and labels cannot.
    let machine = machine.iter().filter(|_| !is_export(&document.value));
    let fields = own.into_iter().chain(machine.map(String::as_str));
    fields.filter_map(|field| document.placeholder(field)).min_by_key(|error| error.position)
}

/// Whether an object was exported from a cluster, rather than written to be applied.
pub fn is_export(value: &Value) -> bool {
    value.pointer("/metadata/uid").and_then(Value::as_str).is_some_and(|uid| !uid.is_empty())
}
