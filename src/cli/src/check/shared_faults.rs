//! Says each fault of a cluster's linked objects once, on the object furthest from the machine. Pure.

use std::collections::HashMap;

use machineguard_engine::Verdict;
use machineguard_model::cluster_api::Idle;
use machineguard_model::{Action, Kind, Object, ObjectName};
use machineguard_operations::audit::{is_about_unchecked, is_among};
use machineguard_rules as rules;

/// From an AWSMachine to its Machine, MachineSet and MachineDeployment. Owners may form a loop.
const MAX_STEPS: usize = 3;

pub struct SharedFaults<'a>(HashMap<ObjectName, (&'a Object, &'a Verdict)>);

impl<'a> SharedFaults<'a> {
    pub fn new(audits: impl Iterator<Item = (&'a Object, &'a Verdict)>) -> Self {
        Self(audits.map(|audit| (ObjectName::of(audit.0), audit)).collect())
    }

    /// `verdict`, without what is said of the objects that use or own `object`. `is_down` says
    /// whether a finding is about its instance, which is its own.
    pub fn own(&self, object: &Object, verdict: &Verdict, down: Option<&str>) -> Verdict {
        let (above, mut own) = (self.above(object), verdict.clone());
        own.findings.retain(|it| !above.iter().any(|(_, other)| is_among(it, &other.findings)));
        own.unchecked.retain(|it| {
            let mut others = above.iter().flat_map(|(_, other)| &other.unchecked);
            !others.any(|other| other.unknown == it.unknown)
        });
        if object.idle() == Some(Idle::Launched) && above.iter().any(|(it, _)| it.kind.is_set()) {
            for finding in &mut own.findings {
                let is_built_in = rules::find(&finding.rule).is_some();
                if is_built_in && !is_about_unchecked(finding) && down != Some(&finding.rule) {
                    finding.action = Action::Audit;
                    finding.remedy =
                        "Nothing: it runs, and its set would not launch it so again.".into();
                }
            }
        }
        own
    }

    fn above(&self, object: &'a Object) -> Vec<(&'a Object, &'a Verdict)> {
        let (mut all, mut level) = (Vec::new(), vec![object]);
        for _ in 0..MAX_STEPS {
            let names = level.iter().flat_map(|it| parents(it));
            let next = Vec::from_iter(names.filter_map(|name| self.0.get(&name).copied()));
            level = next.iter().map(|(parent, _)| *parent).collect();
            all.extend(next);
        }
        all
    }
}

fn parents(object: &Object) -> Vec<ObjectName> {
    match (object.kind, object.cluster_api()) {
        (Kind::CapiMachine | Kind::CapiMachineSet, _) => {
            let owner = object.owner().filter(|(kind, _)| kind.is_set());
            let namespace = &object.metadata.namespace;
            Vec::from_iter(owner.map(|(kind, name)| ObjectName::new(kind, namespace, name)))
        }
        (_, view) => view.map(|view| view.users.clone()).unwrap_or_default(),
    }
}
