//! The objects that the arguments name, in the forms that kubectl prints and takes. Pure.

use anyhow::{bail, ensure};
use machineguard_model::text::{did_you_mean, quoted};
use machineguard_model::{Kind, names};
use machineguard_operations::triage::{Target, TargetKind};

const KINDS: [(&str, TargetKind); 4] = [
    ("machine", TargetKind::Api(Kind::Machine)),
    ("machineset", TargetKind::Api(Kind::MachineSet)),
    ("controlplanemachineset", TargetKind::Api(Kind::ControlPlaneMachineSet)),
    ("node", TargetKind::Node),
];
const CLUSTER_API_GROUP: &str = "cluster.x-k8s.io";

pub fn parse(arguments: &[String]) -> anyhow::Result<Vec<Target>> {
    // A quoted `"$(kubectl get -o name …)"` is one argument of several lines.
    let words: Vec<_> = arguments.iter().flat_map(|it| it.split_whitespace()).collect();
    ensure!(arguments.is_empty() || !words.is_empty(), "the name is empty");
    let (common, words) = match &words[..] {
        [first, names @ ..] if !names.is_empty() && !words.iter().any(|it| it.contains('/')) => {
            kind(first)?.map_or((None, &words[..]), |kind| (Some(kind), names))
        }
        all => (None, all),
    };
    let mut targets = Vec::new();
    for word in words {
        let target = match word.split_once('/') {
            Some((resource, name)) => qualified(resource, name)?,
            None => Target { kind: common, name: (*word).to_owned() },
        };
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    Ok(targets)
}

fn qualified(resource: &str, name: &str) -> anyhow::Result<Target> {
    let whole = quoted(&format!("{resource}/{name}"));
    ensure!(!name.is_empty() && !name.contains('/'), "{whole} is not NAME or KIND/NAME");
    let Some(kind) = kind(resource)? else {
        let near = did_you_mean(resource, KINDS.map(|(name, _)| name));
        bail!("{whole} is not a machine, machineset, controlplanemachineset or node{near}");
    };
    Ok(Target { kind: Some(kind), name: name.to_owned() })
}

/// From `RESOURCE[.VERSION][.GROUP]`.
fn kind(resource: &str) -> anyhow::Result<Option<TargetKind>> {
    let lower = resource.to_lowercase();
    ensure!(
        !lower.ends_with(CLUSTER_API_GROUP),
        "{} is a kind of Cluster API, and `why` examines only those of {}",
        quoted(resource),
        names::API_GROUP
    );
    let (name, rest) = lower.split_once('.').unwrap_or((&lower, ""));
    let name = if name == "no" { "node" } else { name.strip_suffix('s').unwrap_or(name) };
    let Some((_, kind)) = KINDS.into_iter().find(|(known, _)| *known == name) else {
        return Ok(None);
    };
    let (version, group) = match kind {
        TargetKind::Api(kind) => (kind.version(), kind.group()),
        TargetKind::Node => ("v1", ""),
    };
    let rest = rest.strip_prefix(version).map_or(rest, |it| it.trim_start_matches('.'));
    // kubectl takes any start of the group.
    Ok(group.starts_with(rest).then_some(kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> String {
        let show = |target: &Target| {
            format!("{}:{}", target.kind.map_or("any", TargetKind::as_str), target.name)
        };
        match parse(&[line.to_owned()]) {
            Ok(targets) => Vec::from_iter(targets.iter().map(show)).join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn takes_what_kubectl_prints_and_takes() {
        for (line, expected) in [
            ("a machine", "any:a any:machine"),
            ("machine", "any:machine"),
            ("Machines a b a", "Machine:a Machine:b"),
            ("machine.machine.openshift.io/a\nnode/ip-1.ec2", "Machine:a Node:ip-1.ec2"),
            ("machinesets.v1beta1.machine.openshift.io/a", "MachineSet:a"),
            ("MachineSet.machine/a no/b nodes.v1./c", "MachineSet:a Node:b Node:c"),
            ("controlplanemachineset.machine.openshift.io/c", "ControlPlaneMachineSet:c"),
        ] {
            assert_eq!(parsed(line), expected);
        }
    }

    #[test]
    fn says_what_is_wrong_with_anything_else() {
        for (line, expected) in [
            ("machine.cluster.x-k8s.io/a", "is a kind of Cluster API"),
            ("awsmachines.infrastructure.cluster.x-k8s.io a", "is a kind of Cluster API"),
            ("machne/a", r#"did you mean "machine"?"#),
            ("nodes.config.openshift.io/cluster", "is not a machine"),
            ("machine/", "is not NAME or KIND/NAME"),
            ("machine/a/b", "is not NAME or KIND/NAME"),
            (" ", "the name is empty"),
        ] {
            assert!(parsed(line).contains(expected), "{}", parsed(line));
        }
    }
}
