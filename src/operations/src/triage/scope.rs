//! Which objects a triage is about, and how the sets stand to their Machines. Pure.

use std::collections::{HashMap, HashSet};

use machineguard_model::{Kind, Object};

use super::diagnosed::Diagnosed;
use super::group::Groups;
use super::objects::Objects;
use super::{Effect, Replicas, Subject};
use crate::diagnosis::Stage;

/// The namespace, kind and name.
type Key<'o> = (&'o str, Kind, &'o str);

pub(super) struct Scope<'o> {
    pub all: &'o Objects,
    pub wanted: Vec<&'o Object>,
    pub is_whole: bool,
    /// Each set's Machines: those that it owns, and those that it would adopt.
    members: HashMap<Key<'o>, Vec<&'o Object>>,
}

fn key(object: &Object) -> Key<'_> {
    (&object.metadata.namespace, object.kind, object.name())
}

impl<'o> Scope<'o> {
    pub fn whole(all: &'o Objects) -> Self {
        let sets: Vec<_> = all.all().filter(|it| it.kind.is_set()).collect();
        let mut members: HashMap<_, Vec<_>> = HashMap::new();
        for machine in all.machines() {
            let namespace = machine.metadata.namespace.as_str();
            let selects = |set: &&&Object| {
                set.metadata.namespace == namespace
                    && !set.machine_api().selector.is_empty()
                    && set.machine_api().selector.matches(&machine.metadata.labels)
            };
            let adopter = || sets.iter().find(selects).map(|set| (set.kind, set.name()));
            if let Some((kind, name)) = machine.owner().or_else(adopter) {
                members.entry((namespace, kind, name)).or_default().push(machine);
            }
        }
        for set in sets.iter().filter(|it| it.cluster_api().is_some()) {
            members.insert(
                key(set),
                all.tenants.members(set).filter(|it| !it.kind.is_set()).collect(),
            );
        }
        let wanted = all.all().collect();
        Self { all, wanted, is_whole: true, members }
    }

    /// To these objects, and the Machines of the sets among them.
    pub fn narrow(&mut self, named: &[&'o Object]) {
        let members = named.iter().flat_map(|set| self.members_of(set));
        let keys: HashSet<_> = named.iter().copied().chain(members).map(key).collect();
        self.wanted.retain(|object| keys.contains(&key(object)));
        self.is_whole = false;
    }

    /// Whether a Machine does not run, or a set has fewer Machines than replicas.
    pub fn waits(&self, object: &'o Object) -> bool {
        if !object.kind.is_set() {
            return Stage::of(object).is_some();
        }
        let has_all_machines = match object.cluster_api() {
            Some(_) => self.all.tenants.unlisted_members(object).is_none(),
            None => self.all.has_all_machines(&object.metadata.namespace),
        };
        has_all_machines
            && self.members_of(object).filter(|it| !it.is_deleting()).count() < replicas(object)
    }

    /// A set that is below its replicas also joins the causes that keep its Machines from running.
    /// Gives those that wait for a Machine which is not among `objects`.
    pub fn group<'d>(
        &self,
        objects: impl Iterator<Item = &'d Diagnosed<'o>>,
        groups: &mut Groups,
    ) -> Vec<Subject>
    where
        'o: 'd,
    {
        let objects: Vec<_> = objects.collect();
        let by_key: HashMap<_, _> = objects.iter().map(|it| (key(it.object), *it)).collect();
        let mut growing = Vec::new();
        for diagnosed in objects {
            let (object, mut subject) = (diagnosed.object, diagnosed.subject());
            if object.kind.is_set() {
                let members = self.members_of(object).filter_map(|it| by_key.get(&key(it)));
                let (ready, unready): (Vec<&Diagnosed<'_>>, Vec<_>) =
                    members.filter(|it| !it.object.is_deleting()).partition(|it| it.is_ready());
                let (ready, wanted) = (ready.len(), replicas(object));
                subject.replicas = Some(Replicas { ready, wanted });
                let is_awaited = |it: &Object| !it.is_deleting() && !by_key.contains_key(&key(it));
                if ready < wanted && self.members_of(object).any(is_awaited) {
                    growing.push(subject.clone());
                }
                for machine in unready.iter().filter(|_| ready < wanted) {
                    let holding = machine.causes.iter();
                    for cause in holding.filter(|it| machine.effect(it) < Effect::BelowReplicas) {
                        groups.join(&subject, Effect::BelowReplicas, cause);
                    }
                }
            }
            for cause in diagnosed.causes.iter().filter(|it| !diagnosed.is_left_to_its_set(it)) {
                groups.add(&subject, diagnosed.effect(cause), cause);
            }
        }
        growing
    }

    fn members_of(&self, set: &'o Object) -> impl Iterator<Item = &'o Object> {
        self.members.get(&key(set)).into_iter().flatten().copied()
    }
}

fn replicas(set: &Object) -> usize {
    set.wanted_machines().try_into().unwrap_or_default()
}
