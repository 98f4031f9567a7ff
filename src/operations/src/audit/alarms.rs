//! What the audit last learnt of each object, and what that adds up to for the cluster.
//!
//! An alarm is raised or cleared only by an answer. Without one a raised alarm stays, and any other
//! becomes unknown, which gives no reading at all.

use std::collections::{BTreeMap, BTreeSet};

use machineguard_cluster::events::Content;
use machineguard_engine::Verdict;
use machineguard_model::{Kind, Object, SecretRef};
use machineguard_rules::stored::{INSTANCE_BROKEN, INSTANCE_GONE, INSTANCE_STOPPED};

use super::{Answer, is_permanent, source_of_masters};
use crate::credentials::{self, Login};

/// The rule, the reason of its Event, and its name in metrics.
static DOWN: [(&str, &str, &str); 3] = [
    (INSTANCE_GONE.id, "InstanceGone", "gone"),
    (INSTANCE_STOPPED.id, "InstanceStopped", "stopped"),
    (INSTANCE_BROKEN.id, "InstanceBroken", "broken"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Alarm {
    Clear,
    Unknown,
    /// Clear but for what a healthy cluster may never be able to check. It gives no reading.
    PartlyClear,
    /// With its Event.
    Raised(Content),
}

/// What an object has alarms about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// No Machine can launch from its spec.
    Fault,
    Quota,
    Instance,
    /// Of a tenant's object. The Machine API's are reported on their Secret.
    Credentials,
}

impl Alarm {
    /// From the verdict of [`crate::quota::room`] or [`crate::instances::Instances::verdict`].
    pub fn of(verdict: &Verdict) -> Self {
        let Some(finding) = verdict.findings.first() else {
            return match verdict.unchecked.as_slice() {
                [] => Self::Clear,
                all if all.iter().all(|it| is_permanent(it.unknown.cause)) => Self::PartlyClear,
                _ => Self::Unknown,
            };
        };
        let down = DOWN.iter().find(|(rule, ..)| *rule == finding.rule);
        let reason = down.map_or("QuotaExceeded", |(_, reason, _)| reason);
        let mut event = Content::warning(reason, &finding.to_string());
        event.rules.insert(finding.rule.to_string());
        Self::Raised(event)
    }

    /// One Secret may serve several regions, and one refusal is enough.
    pub fn of_logins(logins: &[Login]) -> Self {
        let refusal = logins.iter().find_map(|login| match login {
            Login::Refused(refusal) => Some(format!("{refusal} {}", credentials::REMEDY)),
            _ => None,
        });
        match refusal {
            Some(message) => Self::Raised(Content::warning("CredentialsRefused", &message)),
            None if logins.iter().all(|login| *login == Login::Accepted) => Self::Clear,
            None => Self::Unknown,
        }
    }

    pub fn event(&self) -> Option<&Content> {
        match self {
            Self::Raised(event) => Some(event),
            Self::Clear | Self::PartlyClear | Self::Unknown => None,
        }
    }

    fn answer(&self) -> Answer {
        match self {
            Self::Clear => Answer::Yes,
            Self::PartlyClear | Self::Unknown => Answer::Unknown,
            Self::Raised(_) => Answer::No,
        }
    }
}

/// Namespace, kind and name.
type Key = (String, Kind, String);

#[derive(Debug, Default)]
pub struct Alarms {
    objects: BTreeMap<Key, Audited>,
    /// The kinds that have been listed whole. Until then, an object may be missing.
    listed: BTreeSet<Kind>,
    pub secrets: BTreeMap<SecretRef, Alarm>,
    /// By tenant namespace, how many objects the last pass could not check.
    pub unchecked: BTreeMap<String, usize>,
}

#[derive(Debug, Default)]
struct Audited {
    uid: String,
    is_control_plane: bool,
    is_active: bool,
    alarms: BTreeMap<Subject, Alarm>,
}

impl Audited {
    /// Room in the quota alone must not read as able to launch.
    fn answer(&self, subject: Subject) -> Option<Answer> {
        let is_unchecked = self.alarms.get(&Subject::Fault) == Some(&Alarm::Unknown);
        Some(match self.alarms.get(&subject)? {
            Alarm::Clear if is_unchecked => Answer::Unknown,
            alarm => alarm.answer(),
        })
    }
}

impl Alarms {
    pub fn get(&self, object: &Object, subject: Subject) -> Option<&Alarm> {
        let known = self.objects.get(&key(object)).filter(|it| it.uid == object.metadata.uid);
        known?.alarms.get(&subject)
    }

    pub fn set(&mut self, object: &Object, subject: Subject, alarm: Alarm) {
        let audited = self.objects.entry(key(object)).or_default();
        if audited.uid != object.metadata.uid {
            *audited = Audited { uid: object.metadata.uid.clone(), ..Audited::default() };
        }
        audited.is_control_plane = object.is_control_plane();
        audited.is_active = object.machine_api().active;
        audited.alarms.insert(subject, alarm);
    }

    /// After a listing of `kind`. `may_exist` is asked about each namespace and UID.
    pub fn keep_only(&mut self, kind: Kind, may_exist: impl Fn(&str, &str) -> bool) {
        self.objects.retain(|key, audited| key.1 != kind || may_exist(&key.0, &audited.uid));
        self.listed.insert(kind);
    }

    /// Each set for which it is known whether `subject` holds it back.
    pub fn sets(&self, subject: Subject) -> impl Iterator<Item = (&Key, bool)> {
        let sets = self.objects.iter().filter(|(key, _)| key.1.is_set());
        sets.filter_map(move |(key, set)| Some((key, is_raised(set.answer(subject)?)?)))
    }

    /// Each set that anything holds back, and each whose template is known to be sound.
    pub fn sets_unable_to_scale(&self) -> impl Iterator<Item = (&Key, bool)> {
        let over_quota = self.sets(Subject::Quota).filter(|(_, is_raised)| *is_raised);
        let mut sets: BTreeMap<_, _> = self.sets(Subject::Fault).collect();
        sets.extend(over_quota);
        sets.into_iter()
    }

    /// By namespace, where it is known whether `subject` would stop a new master.
    pub fn new_masters(&self, subject: Subject) -> impl Iterator<Item = (&str, bool)> {
        let of_masters = || self.objects.iter().filter(|(_, it)| it.is_control_plane);
        let namespaces: BTreeSet<_> = of_masters().map(|(key, _)| key.0.as_str()).collect();
        namespaces.into_iter().filter_map(move |namespace| {
            let here = || of_masters().filter(|(key, _)| key.0 == namespace);
            let is_listed = |kind| self.listed.contains(&kind);
            let source = source_of_masters(
                !is_listed(Kind::ControlPlaneMachineSet) || here().any(|(_, it)| it.is_active),
            );
            let alarms = here().filter(|(key, _)| key.1 == source);
            let answers = alarms.filter_map(|(_, it)| it.answer(subject));
            let worst = answers.chain((!is_listed(source)).then_some(Answer::Unknown)).max()?;
            Some((namespace, is_raised(worst)?))
        })
    }

    /// How many masters and workers are in each state. A zero is left out unless it is certain.
    pub fn instances_down(&self) -> Vec<Down> {
        count_down(self.objects.values(), self.listed.contains(&Kind::Machine))
    }

    /// The same for each namespace in which Cluster API has an instance.
    pub fn instances_down_by_namespace(&self) -> Vec<(&str, Down)> {
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for (key, audited) in self.objects.iter().filter(|(key, _)| key.1 == Kind::CapiMachine) {
            by_namespace.entry(key.0.as_str()).or_default().push(audited);
        }
        let is_listed = self.listed.contains(&Kind::CapiMachine);
        let counts = by_namespace.into_iter().flat_map(|(namespace, machines)| {
            count_down(machines.into_iter(), is_listed).into_iter().map(move |it| (namespace, it))
        });
        counts.collect()
    }

    /// Each Secret for which it is known whether the cloud refuses it.
    pub fn refusals(&self) -> impl Iterator<Item = (&SecretRef, bool)> {
        self.secrets.iter().filter_map(|(secret, alarm)| Some((secret, is_raised(alarm.answer())?)))
    }
}

/// A role, a state, and how many instances are in it.
type Down = (&'static str, &'static str, usize);

fn count_down<'a>(all: impl Iterator<Item = &'a Audited> + Clone, is_listed: bool) -> Vec<Down> {
    let mut counts = Vec::new();
    for (role, is_control_plane) in [("master", true), ("worker", false)] {
        let machines = all.clone().filter(|it| it.is_control_plane == is_control_plane);
        let alarms: Vec<_> = machines.filter_map(|it| it.alarms.get(&Subject::Instance)).collect();
        let is_whole = is_listed && alarms.iter().all(|alarm| alarm.answer() != Answer::Unknown);
        for (rule, _, state) in DOWN {
            let events = alarms.iter().filter_map(|alarm| alarm.event());
            let count = events.filter(|event| event.rules.contains(rule)).count();
            counts.extend((is_whole || count > 0).then_some((role, state, count)));
        }
    }
    counts
}

fn key(object: &Object) -> Key {
    (object.metadata.namespace.clone(), object.kind, object.name().to_owned())
}

fn is_raised(answer: Answer) -> Option<bool> {
    (answer != Answer::Unknown).then_some(answer == Answer::No)
}

#[cfg(test)]
mod tests {
    use machineguard_model::{ClusterInfo, names};
    use serde_json::json;

    use super::*;

    fn master(kind: Kind, name: &str, state: &str) -> Object {
        let metadata = json!({"name": name, "uid": name, "labels": {names::ROLE_LABEL: "master"}});
        let raw = json!({"metadata": metadata, "spec": {"state": state}});
        Object::new(kind, raw, "n", &ClusterInfo::default())
    }

    fn raised(rule: &str) -> Alarm {
        let mut event = Content::warning("", "");
        event.rules.insert(rule.to_owned());
        Alarm::Raised(event)
    }

    #[test]
    fn an_active_set_answers_for_new_masters_and_otherwise_the_worst_master() {
        let mut alarms = Alarms::default();
        let reading = |it: &Alarms| it.new_masters(Subject::Fault).next().map(|(_, raised)| raised);
        alarms.set(&master(Kind::Machine, "a", ""), Subject::Fault, raised("any"));
        alarms.set(&master(Kind::Machine, "b", ""), Subject::Fault, Alarm::Unknown);
        assert_eq!(reading(&alarms), None, "there may be a set");
        Kind::MACHINE_API.into_iter().for_each(|kind| alarms.keep_only(kind, |_, _| true));
        assert_eq!(reading(&alarms), Some(true));
        for (state, expected) in [("Active", false), ("Inactive", true)] {
            let set = master(Kind::ControlPlaneMachineSet, "cluster", state);
            alarms.set(&set, Subject::Fault, Alarm::Clear);
            assert_eq!(reading(&alarms), Some(expected));
        }
        alarms.keep_only(Kind::Machine, |_, uid| uid == "b");
        assert_eq!(reading(&alarms), None);
    }

    #[test]
    fn a_count_is_zero_only_if_every_instance_of_the_role_is_known() {
        let mut alarms = Alarms::default();
        assert_eq!(alarms.instances_down(), []);
        alarms.set(&master(Kind::Machine, "a", ""), Subject::Instance, raised(INSTANCE_GONE.id));
        alarms.set(&master(Kind::Machine, "b", ""), Subject::Instance, Alarm::Unknown);
        alarms.keep_only(Kind::Machine, |_, _| true);
        let workers = ["gone", "stopped", "broken"].map(|state| ("worker", state, 0));
        assert_eq!(alarms.instances_down(), [&[("master", "gone", 1)][..], &workers].concat());
    }
}
