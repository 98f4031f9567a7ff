//! A finding as the report gives it: with its object, and its position in a file. Pure.

use machineguard_model::{Action, Finding, Kind, Object, Source};
use serde::{Serialize, Serializer};

use super::manifest_review::Placed;
use crate::manifests::{FilePosition, Manifest, ObjectId};

/// A field of an object, or with an empty `field` all of it.
#[derive(Serialize)]
pub struct ObjectField {
    pub object: ObjectId,
    pub field: String,
    #[serde(flatten)]
    pub position: Option<FilePosition>,
}

#[derive(Serialize)]
pub struct ReportedFinding {
    #[serde(flatten)]
    pub place: ObjectField,
    pub rule: String,
    #[serde(serialize_with = "lower_case")]
    pub action: Action,
    pub value: String,
    pub message: String,
    pub remedy: String,
    /// What to edit, if `place` is only the link to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<ObjectField>,
}

impl ObjectField {
    pub fn new(object: &Object, field: String, manifest: Option<&Manifest>) -> Self {
        let position = manifest.map(|it| it.origin.locate(&it.document, &field));
        Self { object: ObjectId::of(object), field, position }
    }

    pub fn short_field(&self) -> &str {
        self.object.known_kind().map_or(&self.field, |it| short_field(it, &self.field))
    }

    /// `in AWSCluster demo, at spec.region`
    pub fn in_words(&self) -> String {
        format!("in {} {}, at {}", self.object.shown_kind(), self.object.shown(), self.field)
    }
}

impl ReportedFinding {
    pub fn new(object: &Object, finding: Finding, placed: Option<Placed<'_>>) -> Self {
        let source = placed.zip(finding.source.as_ref());
        let position = source.and_then(|(it, source)| it.sections.locate(it.manifest, source));
        let place = ObjectField::new(object, finding.field.clone(), placed.map(|it| it.manifest));
        let mut reported = Self::at(place, finding);
        if let Some(source) = &mut reported.source {
            source.position = position;
        }
        reported
    }

    pub fn at(place: ObjectField, finding: Finding) -> Self {
        let Finding { rule, action, value, message, remedy, source, .. } = finding;
        let source = source.map(|Source { object, field }| ObjectField {
            object: object.into(),
            field,
            position: None,
        });
        Self { place, rule: rule.into(), action, value, message, remedy: remedy.into(), source }
    }

    /// The one that the message is about.
    pub fn short_field(&self) -> &str {
        self.source.as_ref().unwrap_or(&self.place).short_field()
    }

    /// The object, the field and the fault, and on further lines the source and the remedy.
    pub fn in_full(&self) -> String {
        let Self { place, message, remedy, .. } = self;
        let (kind, name, field) =
            (place.object.shown_kind(), place.object.shown(), self.short_field());
        let source = self.source.iter().map(|source| {
            let at = source.position.iter().map(|at| format!(" ({}:{})", at.file, at.line));
            format!("The source is {}{}.\n", source.in_words(), String::from_iter(at))
        });
        let source = String::from_iter(source);
        format!("{kind} {name}: {field}: {message}\n{source}{remedy}").trim_end().to_owned()
    }
}

/// A field as its providerSpec knows it, or in full if it lies outside.
pub fn short_field(kind: Kind, field: &str) -> &str {
    let only_links = matches!(
        kind,
        Kind::CapiMachine
            | Kind::CapiMachineSet
            | Kind::MachineDeployment
            | Kind::KubeadmControlPlane
    );
    if only_links || !kind.is_reviewed() {
        return field;
    }
    field.strip_prefix(&(kind.provider_field("") + ".")).unwrap_or(field)
}

fn lower_case<S: Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(action.as_str())
}
