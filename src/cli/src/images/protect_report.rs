//! A plan of protection and its outcome, as text and as JSON. Pure.

use std::collections::BTreeSet;
use std::fmt;

use machineguard_model::text::{counted, one_line, quoted};
use machineguard_operations::images::{ListedImage, MissingImage, User};
use machineguard_operations::protection::{Action, Plan, Standing, Step};
use serde::{Serialize, Serializer};

use super::report::{NAME_THE_CONTEXTS, user_lines};
use crate::cluster_name::ClusterName;
use crate::output::section;
use crate::status::Status;

pub struct Report {
    pub plan: Plan,
    /// Those that were searched.
    pub clusters: Vec<ClusterName>,
    /// Whether a context that the user did not name could not be searched.
    pub has_silent_context: bool,
    /// The cluster that `--unprotect` is for.
    pub released: Option<String>,
    pub executed: bool,
}

impl Report {
    pub fn status(&self) -> Status {
        match self.plan.is_incomplete {
            false => Status::fault_if(self.plan.failures().next().is_some()),
            true => Status::Error,
        }
    }

    /// All but the last line.
    pub fn overview(&self) -> String {
        let mut text = String::new();
        for step in &self.plan.steps {
            let title = format!("{} {}", self.verdict(step), step.title());
            let remedy = step.remedy().map(|remedy| format!("help: {remedy}"));
            let lines = user_lines(&step.listed.used_by, &self.clusters)
                .chain([step.reason()])
                .chain(remedy);
            text += &section(&one_line(&title), lines);
        }
        for MissingImage { reference, place, used_by, .. } in &self.plan.missing {
            let title = format!("MISSING {} in {}", quoted(reference), one_line(place));
            text += &section(&title, user_lines(used_by, &self.clusters));
        }
        text += &section("Could not search, so nothing counts as unused", &self.plan.unsearched);
        if self.has_silent_context && self.plan.is_incomplete {
            text += &format!("{NAME_THE_CONTEXTS}\n");
        }
        text.extend(self.clusters.iter().map(ClusterName::line));
        text
    }

    fn verdict(&self, step: &Step) -> &'static str {
        let tense = |planned, done| if self.executed { done } else { planned };
        match (step.action(), step.standing()) {
            (Action::Lift, _) if step.error.is_some() => "FAILED to lift the protection of",
            (Action::Unmark, _) if step.error.is_some() => "FAILED to release",
            _ if step.error.is_some() => "FAILED to protect",
            (Action::Protect, _) => tense("Protect", "Protected"),
            (Action::Mark, _) => tense("Also hold", "Also holding"),
            (Action::Lift, _) => tense("Lift the protection of", "Lifted the protection of"),
            (Action::Unmark, _) => tense("Release", "Released"),
            (Action::None, Standing::Protected) => "Already protected",
            (Action::None, Standing::ProtectedByOthers) => "Protected by somebody else",
            (Action::None, Standing::BlocksUninstall) => "BLOCKS AN UNINSTALL",
            (Action::None, _) => "NOT PROTECTED",
        }
    }

    fn summary(&self) -> String {
        let Plan { steps, missing, is_incomplete, .. } = &self.plan;
        let mut text = match (self.plan.changes().len(), &self.released, self.executed) {
            (0, _, _) if *is_incomplete || self.plan.failures().next().is_some() => {
                "Nothing was changed.".to_owned()
            }
            (0, Some(id), _) => format!("No image is held for {id}."),
            (0, ..) => "Nothing to change.".to_owned(),
            (count, _, true) => format!("Changed {}.", counted(count, "image")),
            (count, _, false) => format!("To change {}, add --execute.", counted(count, "image")),
        };
        let exposed = steps.iter().filter(|it| it.is_exposed()).map(|it| &*it.listed.used_by);
        text += &warning(&Vec::from_iter(exposed), "in use can still be deleted");
        let gone = missing.iter().map(|it| &*it.used_by);
        text += &warning(&Vec::from_iter(gone), "in use cannot be found");
        if *is_incomplete {
            text += " Not everything could be searched.";
        }
        text
    }
}

/// A sentence about some images, each given by its users. Empty if there is none.
fn warning(images: &[&[User]], what: &str) -> String {
    let is_masters = |user: &User| user.control_plane && !user.is_unasked;
    let whose = match (images.len(), images.iter().any(|users| users.iter().any(is_masters))) {
        (0, _) => return String::new(),
        (_, false) => "",
        (1, true) => ", and it is the masters'",
        (_, true) => ", and the masters' is among them",
    };
    format!(" {} {what}{whose}.", counted(images.len(), "image"))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}{}", self.overview(), self.summary())
    }
}

#[derive(Serialize)]
struct Document<'a> {
    executed: bool,
    images: Vec<Entry<'a>>,
    missing: &'a [MissingImage],
    unsearched: &'a [String],
    clusters: &'a [ClusterName],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    id: &'a str,
    name: &'a str,
    place: &'a str,
    used_by: &'a [User],
    action: Action,
    protection: Standing,
    marks: &'a BTreeSet<String>,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
    failed: bool,
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Plan { steps, missing, unsearched, .. } = &self.plan;
        let images = steps.iter().map(entry).collect();
        Document { executed: self.executed, images, missing, unsearched, clusters: &self.clusters }
            .serialize(serializer)
    }
}

fn entry(step: &Step) -> Entry<'_> {
    let ListedImage { image, place, used_by, .. } = &step.listed;
    Entry {
        id: &image.id,
        name: &image.name,
        place,
        used_by,
        action: step.action(),
        protection: step.standing(),
        marks: step.marks(),
        reason: step.reason(),
        remedy: step.remedy(),
        failed: step.error.is_some(),
    }
}
