//! Why a set lacks Machines, could not launch another, or does not go. Pure.

use machineguard_model::{Kind, Object};

use super::{Diagnosis, conditions};
use crate::diagnosis::Cause;

/// How a set stands to its Machines.
#[derive(Default)]
pub struct Members<'a> {
    /// A MachineDeployment's MachineSets, which report why they make no Machine.
    pub sets: Vec<&'a Object>,
    pub are_too_few: bool,
    /// One of them is not running, and has causes of its own.
    pub are_busy: bool,
    /// Why they could not be listed.
    pub unlisted: Option<&'a str>,
}

impl Diagnosis<'_> {
    pub(super) fn of_set(mut self, members: &Members<'_>) -> Vec<Cause> {
        let set = self.object;
        if self.pause() {
            return self.causes;
        }
        if set.is_deleting() {
            self.finalizers(set);
            if self.causes.is_empty() {
                let message = format!(
                    "The {} goes once its Machines have gone, and its controller has seen that.",
                    set.kind.as_str()
                );
                self.add(
                    "set-deleting",
                    &message,
                    set,
                    conditions::with_status(set, &["Deleting"], "True"),
                );
            }
            return self.causes;
        }
        self.access();
        if members.are_too_few {
            self.cluster();
        }
        self.spec();
        if members.are_too_few || set.kind == Kind::NodePool {
            let errors = [set]
                .into_iter()
                .chain(members.sets.iter().copied())
                .flat_map(conditions::set_errors);
            let errors = self.cite_where_explained(errors.collect());
            self.add_error("set-error", "The set's controller reports", set, errors);
        }
        if members.unlisted.is_some() {
            let errors =
                conditions::with_status(set, &["AllMachinesReady", "AllNodesHealthy"], "False");
            let errors = self.cite_where_explained(errors);
            let errors = if set.wanted_machines() > 0 { errors } else { Vec::new() };
            self.add_error("set-error", "Not all of its Machines are ready", set, errors);
        }
        if members.are_too_few && !members.are_busy && self.causes.is_empty() {
            let message = format!(
                "The {} controller has yet to create the missing Machines. Check that it runs, and read its log.",
                set.kind.as_str()
            );
            let mut evidence = conditions::with_status(set, &["ScalingUp"], "True");
            evidence.extend(conditions::with_status(set, &["Resized", "Ready"], "False"));
            self.add("set-controller", &message, set, evidence);
        }
        self.causes.extend(self.unexamined_spec());
        self.causes
            .extend(members.unlisted.map(|why| Cause::not_checked("The Machines of a set", why)));
        self.causes
    }
}
