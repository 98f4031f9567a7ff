//! Which sets can scale, and whether a master could be replaced. Pure.

use std::collections::BTreeSet;

use machineguard_engine::Verdict;
use machineguard_model::text::listed;
use machineguard_model::{Action, Finding, Kind, Object, Source};
pub use machineguard_operations::audit::Answer;
use machineguard_operations::audit::{
    is_about_unchecked, is_complete, may_fail, source_of_masters,
};
use machineguard_rules::concerns_links;
use serde::Serialize;

use super::finding::short_field;
use crate::manifests::ObjectId;

/// Those whose Machines are workers.
pub const WORKER_SETS: [Kind; 4] =
    [Kind::MachineSet, Kind::CapiMachineSet, Kind::MachineDeployment, Kind::NodePool];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub object: ObjectId,
    pub replicas: Option<i64>,
    pub can_launch: Answer,
    pub because: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Readiness {
    /// The sets, then the masters.
    pub rows: Vec<Row>,
    pub sets_can_scale: Answer,
    pub master_can_be_replaced: Answer,
}

impl Row {
    pub fn is_of(&self, kinds: &[Kind]) -> bool {
        self.object.known_kind().is_some_and(|kind| kinds.contains(&kind))
    }
}

impl Readiness {
    /// An object has no forecast if it launches nothing. `unlisted` kinds may have more objects.
    pub fn new(objects: &[(&Object, Option<&Verdict>)], unlisted: &BTreeSet<Kind>) -> Self {
        let has_row = |object: &Object| match object.kind {
            _ if object.is_deleting() => false,
            Kind::Machine => object.is_control_plane(),
            Kind::CapiMachineSet => object.owner().is_none_or(|(owner, _)| !owner.is_set()),
            kind => kind.is_set(),
        };
        let mut shown: Vec<_> = objects.iter().filter(|(object, _)| has_row(object)).collect();
        shown.sort_by_key(|(object, _)| object.kind == Kind::Machine);
        let rows: Vec<_> = shown.iter().map(|(object, verdict)| row(object, *verdict)).collect();

        let worst = |kinds: &[Kind]| {
            let answers = rows.iter().filter(|row| row.is_of(kinds)).map(|row| row.can_launch);
            let is_unlisted = kinds.iter().any(|kind| unlisted.contains(kind));
            answers.chain(is_unlisted.then_some(Answer::Unknown)).max()
        };
        let is_managed = shown.iter().any(|(object, _)| object.machine_api().active);
        let source =
            source_of_masters(is_managed || unlisted.contains(&Kind::ControlPlaneMachineSet));
        let master = worst(&[source, Kind::KubeadmControlPlane]);
        Self {
            sets_can_scale: worst(&WORKER_SETS).unwrap_or(Answer::Unknown),
            master_can_be_replaced: master.unwrap_or(Answer::Unknown),
            rows,
        }
    }

    /// A master that is down must not read as sound, though a new one may still launch.
    pub fn with_instances_down<'a>(
        mut self,
        down: impl Iterator<Item = (&'a Object, &'a Finding)>,
    ) -> Self {
        for (master, finding) in down.filter(|(machine, _)| machine.is_control_plane()) {
            let name = ObjectId::of(master);
            for row in self.rows.iter_mut().filter(|row| row.object == name) {
                let reasons = [&*finding.rule, &row.because];
                row.because = listed(reasons.into_iter().filter(|it| !it.is_empty()));
                row.can_launch = Answer::No;
            }
        }
        self
    }

    pub fn has_doubts(&self) -> bool {
        self.rows.iter().any(|row| row.can_launch > Answer::Probably)
    }
}

fn row(object: &Object, verdict: Option<&Verdict>) -> Row {
    let (can_launch, because) = match verdict {
        Some(_) if object.is_paused() => (Answer::Unknown, "it is paused".to_owned()),
        Some(verdict) => answer(object.kind, verdict),
        None => (Answer::Unknown, "Cluster API manages it".to_owned()),
    };
    let replicas = (object.kind != Kind::Machine).then(|| object.wanted_machines());
    Row { object: ObjectId::of(object), replicas, can_launch, because }
}

fn answer(kind: Kind, verdict: &Verdict) -> (Answer, String) {
    let rules_of = |wanted: fn(&Finding) -> bool| {
        let found = verdict.findings.iter().filter(|it| !is_about_unchecked(it) && wanted(it));
        let reason = |Finding { rule, source, .. }: &Finding| match source {
            Some(Source { object, .. }) => {
                format!("{rule} ({} {})", object.kind.as_str(), object.name)
            }
            None => rule.to_string(),
        };
        listed(found.map(reason).collect::<BTreeSet<_>>())
    };
    let faults = rules_of(|it| it.action == Action::Deny);
    let risks = rules_of(|it| may_fail(it) || concerns_links(&it.rule));
    let unchecked = verdict.gaps().map(|it| short_field(kind, &it.field));
    let unchecked = format!("not checked: {}", listed(unchecked.collect::<BTreeSet<_>>()));
    if !faults.is_empty() {
        (Answer::No, faults)
    } else if !risks.is_empty() {
        (Answer::Unknown, risks)
    } else if !is_complete(verdict) {
        (Answer::Unknown, unchecked)
    } else if verdict.gaps().next().is_some() {
        (Answer::Probably, unchecked)
    } else {
        (Answer::Yes, String::new())
    }
}

#[cfg(test)]
mod tests {
    use machineguard_engine::UncheckedField;
    use machineguard_model::facts::{Cause, Unknown};
    use machineguard_model::{ClusterInfo, names};
    use serde_json::json;

    use super::*;
    use crate::check::table;

    fn object(kind: Kind, name: &str, state: &str) -> Object {
        let metadata = json!({"name": name, "labels": {names::ROLE_LABEL: "master"}});
        let raw = json!({"metadata": metadata, "spec": {"state": state}});
        Object::new(kind, raw, "n", &ClusterInfo::default())
    }

    fn image_gone(action: Action) -> Verdict {
        let finding = Finding {
            rule: "openstack-image-not-found".into(),
            action,
            field: String::new(),
            value: String::new(),
            message: String::new(),
            remedy: "".into(),
            source: None,
        };
        Verdict { findings: vec![finding], ..Verdict::default() }
    }

    fn unchecked(cause: Cause) -> Verdict {
        let field = Kind::MachineSet.provider_field("flavor");
        let field = UncheckedField { rule: "".into(), field, unknown: Unknown::new(cause, "") };
        Verdict { unchecked: vec![field], ..Verdict::default() }
    }

    #[test]
    fn only_what_was_seen_to_be_sound_is_yes() {
        let set = |name| object(Kind::MachineSet, name, "");
        let (sound, broken) = (Verdict::default(), image_gone(Action::Deny));
        let readiness = Readiness::new(
            &[
                (&object(Kind::Machine, "master-0", ""), Some(&broken)),
                (&set("sound"), Some(&sound)),
                (&set("broken"), Some(&broken)),
                (&set("doubtful"), Some(&image_gone(Action::Warn))),
                (&set("slow"), Some(&unchecked(Cause::Timeout))),
                (&set("stock"), Some(&unchecked(Cause::NotPermitted))),
                (&set("paused"), None),
            ],
            &BTreeSet::new(),
        );
        let text = table::render(&readiness);
        insta::assert_snapshot!(anstream::adapter::strip_str(&text));
    }

    #[test]
    fn a_master_is_rebuilt_from_an_active_set_or_else_from_its_own_spec() {
        let (sound, broken) = (Verdict::default(), image_gone(Action::Deny));
        let master = object(Kind::Machine, "master-0", "");
        for (state, expected) in [("Active", Answer::Yes), ("Inactive", Answer::No)] {
            let set = object(Kind::ControlPlaneMachineSet, "cluster", state);
            let objects = [(&master, Some(&broken)), (&set, Some(&sound))];
            assert_eq!(Readiness::new(&objects, &BTreeSet::new()).master_can_be_replaced, expected);
        }
    }

    #[test]
    fn what_could_not_be_listed_is_unknown() {
        let [master, set] = [Kind::Machine, Kind::MachineSet].map(|kind| object(kind, "a", ""));
        let sound = Verdict::default();
        let readiness = Readiness::new(
            &[(&master, Some(&sound)), (&set, Some(&sound))],
            &[Kind::MachineSet, Kind::ControlPlaneMachineSet].into(),
        );
        assert_eq!(readiness.sets_can_scale, Answer::Unknown);
        assert_eq!(readiness.master_can_be_replaced, Answer::Unknown);
    }
}
