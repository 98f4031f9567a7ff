//! A teardown's plan and result, as text and as JSON.

use std::fmt;

use machineguard_model::text::one_line;
use machineguard_operations::teardown::{Holder, Label, Left, Plan, Step};
use serde::{Serialize, Serializer};

pub struct Report<'a> {
    infra_id: &'a str,
    place: String,
    executed: bool,
    pub plan: Plan,
}

impl<'a> Report<'a> {
    pub fn new(infra_id: &'a str, place: String, plan: Plan) -> Self {
        Self { infra_id, place, executed: false, plan }
    }

    pub fn record_execution(&mut self, left: Vec<Left>) {
        self.executed = true;
        self.plan.left = left;
    }

    /// The tree, the order and what will stay.
    pub fn overview(&self) -> String {
        let Plan { groups, steps, kept, .. } = &self.plan;
        let steps = steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}"));
        [
            format!("Cluster {} in {}\n\n", one_line(self.infra_id), one_line(&self.place)),
            groups.iter().map(|group| format!("{group}\n")).collect(),
            section("Order of removal", steps),
            section("Kept, as PersistentVolumes' data", kept.iter().map(ToString::to_string)),
            self.left(),
        ]
        .concat()
    }

    fn left(&self) -> String {
        let line = |Left { resource, reason }: &Left| format!("{resource}: {reason}");
        section("Left", self.plan.left.iter().map(line))
    }
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    let body: String = lines.map(|line| format!("  {line}\n")).collect();
    if body.is_empty() { body } else { format!("{title}:\n{body}\n") }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match (self.executed, self.plan.steps.is_empty(), self.plan.left.is_empty()) {
            (true, _, true) => "Teardown is complete.",
            (true, _, false) => "Teardown is incomplete. Deal with what is left, and run it again.",
            (false, true, true) => "Nothing to remove.",
            (false, true, false) => "Nothing can be removed.",
            (false, false, _) => "Nothing was changed. Add --execute to remove these.",
        };
        // An execution has shown the overview before it began.
        writeln!(f, "{}{verdict}", if self.executed { self.left() } else { self.overview() })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    infra_id: &'a str,
    place: &'a str,
    executed: bool,
    groups: &'a [Holder],
    steps: Vec<StepEntry>,
    left: Vec<LeftEntry>,
    kept: Vec<Label>,
}

#[derive(Serialize)]
struct StepEntry {
    action: &'static str,
    #[serde(flatten)]
    label: Label,
}

#[derive(Serialize)]
struct LeftEntry {
    #[serde(flatten)]
    label: Label,
    reason: String,
}

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let step = |step: &Step| StepEntry {
            action: match step {
                Step::Delete { .. } => "delete",
                Step::Revoke { .. } => "revoke",
            },
            label: step.resource().into(),
        };
        let left = |Left { resource, reason }: &Left| LeftEntry {
            label: resource.into(),
            reason: reason.to_string(),
        };
        let document = Document {
            infra_id: self.infra_id,
            place: &self.place,
            executed: self.executed,
            groups: &self.plan.groups,
            steps: self.plan.steps.iter().map(step).collect(),
            left: self.plan.left.iter().map(left).collect(),
            kept: self.plan.kept.iter().map(Label::from).collect(),
        };
        document.serialize(serializer)
    }
}
