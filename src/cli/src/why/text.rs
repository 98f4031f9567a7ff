//! The reports of `why`, for people. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

use machineguard_model::Kind;
use machineguard_model::text::{counted, listed, one_line};
use machineguard_operations::diagnosis::Evidence;
use machineguard_operations::triage::{
    Affected, Effect, Examined, Group, MachineReport, NotExamined, Report, Subject, TargetKind,
};

use super::Output;

const MAX_NOT_EXAMINED: usize = 10;

impl Display for Output<MachineReport> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let MachineReport { machine, stage, causes, .. } = &self.report;
        let state = stage.map_or("is running".to_owned(), |stage| stage.to_string());
        let is_down = stage.is_none() && self.report.is_down;
        let state = if is_down { "is down, though its phase is Running" } else { &state };
        let family = if self.report.family.is_some() { "Cluster API " } else { "" };
        writeln!(out, "{family}Machine {} {state}.", one_line(machine))?;
        let mut advised = BTreeSet::new();
        for cause in causes {
            writeln!(out, "  {cause}")?;
            let is_said = |it: &Evidence| causes.iter().any(|cause| it.is_said_in(&cause.message));
            let evidence = cause.evidence.iter().filter(|it| !is_said(it));
            let next = cause.next.as_deref().filter(|next| advised.insert(*next));
            details(out, "    ", evidence, next)?;
        }
        self.report.out_of_reach.iter().try_for_each(|note| writeln!(out, "{note}"))?;
        out.write_str(&self.cluster.line())
    }
}

impl Display for Output<Report> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Report { causes, in_progress, examined, not_examined, out_of_reach } = &self.report;
        let of_control_plane = causes.iter().filter(|group| group.control_plane).count();
        match (causes.len(), of_control_plane) {
            (0, _) if !not_examined.is_empty() => {
                writeln!(out, "No cause was found, but not everything was examined.")
            }
            (0, _) if in_progress.is_empty() => writeln!(out, "Nothing is wrong."),
            (0, _) => writeln!(out, "No cause was found, but some Machines are still in progress."),
            (all, 0) => writeln!(out, "{}.", counted(all, "cause")),
            (all, some) => writeln!(out, "{}, {some} in the control plane.", counted(all, "cause")),
        }?;
        let subjects = causes.iter().flat_map(|group| &group.affects).map(|it| &it.subject);
        let namespaces: BTreeSet<_> = subjects.filter_map(|it| it.namespace.as_ref()).collect();
        // Nothing else in the report says whose a tenant's object is.
        let qualify = namespaces.len() > 1 || out_of_reach.is_some();
        for (number, group) in (1..).zip(causes) {
            write_group(out, number, group, qualify)?;
        }
        writeln!(out)?;
        let (sets, machines): (Vec<_>, _) =
            in_progress.iter().partition(|it| it.replicas.is_some());
        for (opening, subjects) in [
            ("Provisioning or deleting, and not yet overdue", machines),
            ("Below replicas meanwhile", sets),
        ] {
            if !subjects.is_empty() {
                let names =
                    subjects.iter().map(|it| name(it, Effect::BelowReplicas, it.family.is_some()));
                writeln!(out, "{opening}: {}", listed(names))?;
            }
        }
        writeln!(out, "Examined: {}", examined_parts(examined).join(", "))?;
        write_not_examined(out, not_examined)?;
        out_of_reach.iter().try_for_each(|note| writeln!(out, "{note}"))?;
        out.write_str(&self.cluster.line())
    }
}

fn write_group(out: &mut Formatter<'_>, number: u32, group: &Group, qualify: bool) -> fmt::Result {
    writeln!(out, "\n{number}. [{}] {}", group.id, group.message)?;
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Affected { subject, effect, .. } in &group.affects {
        let name = name(subject, *effect, qualify);
        alike.entry((!subject.control_plane, *effect, noun(subject))).or_default().push(name);
    }
    for ((_, effect, noun), names) in alike {
        let what = counted(names.len(), noun);
        writeln!(out, "   Affects:  {what}, {}: {}", state(effect), listed(names))?;
    }
    details(out, "   ", group.evidence.iter(), group.next.as_deref())
}

fn details<'a>(
    out: &mut Formatter<'_>,
    indent: &str,
    mut evidence: impl Iterator<Item = &'a Evidence>,
    next: Option<&str>,
) -> fmt::Result {
    evidence.try_for_each(|it| writeln!(out, "{indent}Evidence: {it}"))?;
    next.into_iter().try_for_each(|it| writeln!(out, "{indent}Next:     {it}"))
}

fn write_not_examined(out: &mut Formatter<'_>, all: &[NotExamined]) -> fmt::Result {
    if !all.is_empty() {
        writeln!(out, "Not examined:")?;
    }
    for NotExamined { message, objects } in all.iter().take(MAX_NOT_EXAMINED) {
        match &objects[..] {
            [] => writeln!(out, "  {message}"),
            [name] => writeln!(out, "  {message} ({})", one_line(name)),
            many => writeln!(out, "  {message} ({})", counted(many.len(), "object")),
        }?;
    }
    match all.len().saturating_sub(MAX_NOT_EXAMINED) {
        0 => Ok(()),
        more => writeln!(out, "  And {more} more, which -o json lists."),
    }
}

fn examined_parts(examined: &Examined) -> Vec<String> {
    let counts = [
        (examined.machines, "Machine"),
        (examined.machine_sets, "MachineSet"),
        (examined.control_plane_machine_sets, "ControlPlaneMachineSet"),
        (examined.nodes, "Node"),
    ];
    let of_tenants = examined.tenant_objects.iter().map(|(kind, count)| (*count, kind_noun(*kind)));
    let shown = counts.into_iter().chain(of_tenants).filter(|(count, noun)| {
        *count > 0 || (*noun == "Machine" && examined.tenant_objects.is_empty())
    });
    let others = examined.cluster.iter().map(|part| (*part).to_owned());
    shown.map(|(count, noun)| counted(count, noun)).chain(others).collect()
}

fn name(subject: &Subject, effect: Effect, qualify: bool) -> String {
    let namespace = subject.namespace.as_ref().filter(|_| qualify).map(|it| format!("{it}/"));
    let replicas = subject.replicas.filter(|_| effect == Effect::BelowReplicas);
    let count = replicas.map(|it| format!(" ({} of {} ready)", it.ready, it.wanted));
    let name = [namespace, Some(subject.name.clone()), count].into_iter().flatten();
    one_line(&String::from_iter(name)).into_owned()
}

fn noun(subject: &Subject) -> &'static str {
    match subject.kind {
        TargetKind::Api(Kind::Machine) if subject.control_plane => "master",
        TargetKind::Api(kind) => kind_noun(kind),
        TargetKind::Node => subject.kind.as_str(),
    }
}

fn kind_noun(kind: Kind) -> &'static str {
    match kind {
        Kind::CapiMachine => "Cluster API Machine",
        Kind::CapiMachineSet => "Cluster API MachineSet",
        _ => kind.as_str(),
    }
}

fn state(effect: Effect) -> &'static str {
    match effect {
        Effect::NotReady => "down",
        Effect::Failed => "failed",
        Effect::Provisioning => "still provisioning",
        Effect::Deleting => "still deleting",
        Effect::BelowReplicas => "below replicas",
        Effect::CannotBeRebuilt => "cannot be rebuilt",
        Effect::CannotLaunch => "cannot launch a Machine",
        Effect::Running => "in phase Running",
    }
}
