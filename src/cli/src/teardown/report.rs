//! A teardown's plan and result, as text and as JSON.

use std::fmt;

use jiff::Timestamp;
use machineguard_model::resource::{Resource, ResourceKind};
use machineguard_model::text::{listed, one_line, quoted};
use machineguard_operations::teardown::{Holder, Label, Left, Plan, Step};
use serde::{Serialize, Serializer};

pub struct Report<'a> {
    infra_id: &'a str,
    place: String,
    outcome: Outcome,
    pub plan: Plan,
}

enum Outcome {
    Planned,
    /// Nothing carries the id. These ids are near it.
    Absent(Vec<String>),
    Refused,
    /// With the volumes that were to be kept, and are gone.
    Executed(Vec<Resource>),
}

impl<'a> Report<'a> {
    pub fn new(infra_id: &'a str, place: String, plan: Plan) -> Self {
        Self { infra_id, place, outcome: Outcome::Planned, plan }
    }

    pub fn record_absence(&mut self, near_ids: Vec<String>) {
        self.outcome = Outcome::Absent(near_ids);
    }

    pub fn record_refusal(&mut self) {
        self.outcome = Outcome::Refused;
    }

    pub fn record_execution(&mut self, left: Vec<Left>, lost: Vec<Resource>) {
        self.plan.left = left;
        self.plan.kept.retain(|volume| !lost.contains(volume));
        self.outcome = Outcome::Executed(lost);
    }

    pub fn is_clean(&self) -> bool {
        self.plan.left.is_empty() && self.lost().is_empty()
    }

    fn lost(&self) -> &[Resource] {
        if let Outcome::Executed(lost) = &self.outcome { lost } else { &[] }
    }

    /// The tree, the order and what will stay.
    pub fn overview(&self) -> String {
        let Plan { groups, steps, kept, .. } = &self.plan;
        let step = |(step, number): (&Step, u32)| {
            let resource = step.resource();
            let disks = listed(resource.deletes_with_it.iter().map(|id| one_line(id)));
            let disks = if disks.is_empty() { disks } else { format!(", and with it {disks}") };
            format!("{number}. {step}{}{disks}", condition(resource))
        };
        [
            format!("Cluster {} in {}\n\n", one_line(self.infra_id), one_line(&self.place)),
            groups.iter().map(|group| format!("{group}\n")).collect(),
            section("Order of removal", steps.iter().zip(1..).map(step)),
            section("Kept, as PersistentVolumes' data", kept.iter().map(ToString::to_string)),
            self.left(),
        ]
        .concat()
    }

    fn left(&self) -> String {
        let line = |Left { resource, reason }: &Left| {
            format!("{resource}{}: {reason}", condition(resource))
        };
        section("Left", self.plan.left.iter().map(line))
    }
}

/// ` (running, 3h 5m old)` for an instance.
fn condition(resource: &Resource) -> String {
    if resource.kind != ResourceKind::Instance {
        return String::new();
    }
    let age = age_seconds(resource).map_or_else(|| "of unknown age".into(), crate::orphans::age);
    format!(" ({}, {age})", one_line(&resource.state))
}

fn age_seconds(resource: &Resource) -> Option<u64> {
    let age = Timestamp::now().duration_since(resource.created_at?);
    Some(age.as_secs().try_into().unwrap_or_default())
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    let body: String = lines.map(|line| format!("  {line}\n")).collect();
    if body.is_empty() { body } else { format!("{title}:\n{body}\n") }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.outcome {
            Outcome::Absent(near_ids) => {
                let (place, id) = (one_line(&self.place), quoted(self.infra_id));
                writeln!(f, "Nothing in {place} carries the id {id}.")?;
                match listed(near_ids.iter().map(|id| quoted(id))).as_str() {
                    "" => {
                        writeln!(f, "Unless it is torn down already, check the id and the place.")
                    }
                    near_ids => writeln!(f, "Did you mean {near_ids}?"),
                }
            }
            Outcome::Refused => writeln!(f, "{}Nothing was changed.", self.overview()),
            Outcome::Planned => {
                let verdict = match (self.plan.steps.is_empty(), self.plan.left.is_empty()) {
                    (true, true) => "Nothing to remove.",
                    (true, false) => "Nothing can be removed.",
                    (false, _) => "Nothing was changed. Add --execute to remove these.",
                };
                writeln!(f, "{}{verdict}", self.overview())
            }
            // The overview was shown before the execution began.
            Outcome::Executed(lost) => {
                let verdict = match (lost.is_empty(), self.plan.left.is_empty()) {
                    (true, true) => "Teardown is complete.",
                    (false, true) => "Teardown has ended, but PersistentVolumes' data is gone.",
                    (_, false) => {
                        "Teardown is incomplete. Deal with what is left, and run it again."
                    }
                };
                let lost =
                    section("Gone, though it was to be kept", lost.iter().map(ToString::to_string));
                writeln!(f, "{}{lost}{verdict}", self.left())
            }
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    infra_id: &'a str,
    place: &'a str,
    found: bool,
    near_ids: &'a [String],
    refused: bool,
    executed: bool,
    running_masters: Vec<Label>,
    groups: &'a [Holder],
    steps: Vec<StepEntry<'a>>,
    left: Vec<LeftEntry<'a>>,
    kept: Vec<Label>,
    lost: Vec<Label>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(flatten)]
    label: Label,
    state: &'a str,
    age_seconds: Option<u64>,
}

impl<'a> From<&'a Resource> for Entry<'a> {
    fn from(resource: &'a Resource) -> Self {
        Self { label: resource.into(), state: &resource.state, age_seconds: age_seconds(resource) }
    }
}

#[derive(Serialize)]
struct StepEntry<'a> {
    action: &'static str,
    #[serde(flatten)]
    entry: Entry<'a>,
}

#[derive(Serialize)]
struct LeftEntry<'a> {
    #[serde(flatten)]
    entry: Entry<'a>,
    reason: String,
}

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let steps = self.plan.steps.iter().map(|step| StepEntry {
            action: match step {
                Step::Delete { .. } => "delete",
                Step::Revoke { .. } => "revoke",
            },
            entry: step.resource().into(),
        });
        let left = self.plan.left.iter().map(|Left { resource, reason }| LeftEntry {
            entry: resource.into(),
            reason: reason.to_string(),
        });
        let labels = |resources: &[Resource]| resources.iter().map(Label::from).collect();
        let document = Document {
            infra_id: self.infra_id,
            place: &self.place,
            found: !matches!(self.outcome, Outcome::Absent(_)),
            near_ids: if let Outcome::Absent(near_ids) = &self.outcome { near_ids } else { &[] },
            refused: matches!(self.outcome, Outcome::Refused),
            executed: matches!(self.outcome, Outcome::Executed(_)),
            running_masters: labels(&self.plan.running_masters),
            groups: &self.plan.groups,
            steps: steps.collect(),
            left: left.collect(),
            kept: labels(&self.plan.kept),
            lost: labels(self.lost()),
        };
        document.serialize(serializer)
    }
}
