//! The objects that the arguments name, in the forms that kubectl prints and takes. Pure.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use machineguard_model::Kind;
use machineguard_model::text::{did_you_mean, quoted};
use machineguard_operations::triage::{Target, TargetKind};

/// Each with kubectl's short names. Of two with one name, the Machine API's is looked for first.
const KINDS: [(TargetKind, &[&str]); 11] = [
    (TargetKind::Api(Kind::Machine), &[]),
    (TargetKind::Api(Kind::MachineSet), &[]),
    (TargetKind::Api(Kind::ControlPlaneMachineSet), &[]),
    (TargetKind::Node, &["no"]),
    (TargetKind::Api(Kind::CapiMachine), &["ma"]),
    (TargetKind::Api(Kind::CapiMachineSet), &["ms"]),
    (TargetKind::Api(Kind::MachineDeployment), &["md"]),
    (TargetKind::Api(Kind::KubeadmControlPlane), &["kcp"]),
    (TargetKind::Api(Kind::AwsMachine), &["awsm"]),
    (TargetKind::Api(Kind::OpenStackMachine), &["osm"]),
    (TargetKind::Api(Kind::NodePool), &["np", "nps"]),
];

pub fn parse(arguments: &[String]) -> anyhow::Result<Vec<Target>> {
    // A quoted `"$(kubectl get -o name …)"` is one argument of several lines.
    let words: Vec<_> = arguments.iter().flat_map(|it| it.split_whitespace()).collect();
    ensure!(arguments.is_empty() || !words.is_empty(), "the name is empty");
    let (common, words) = match &words[..] {
        [first, names @ ..] if !names.is_empty() && !words.iter().any(|it| it.contains('/')) => {
            let kinds = kinds(first);
            if kinds.is_empty() { (kinds, &words[..]) } else { (kinds, names) }
        }
        all => (Vec::new(), all),
    };
    let mut targets = Vec::new();
    for word in words {
        let target = match word.split_once('/') {
            Some((resource, name)) => qualified(resource, name)?,
            None => Target { kinds: common.clone(), name: (*word).to_owned() },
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
    let kinds = kinds(resource);
    if kinds.is_empty() {
        let known = BTreeSet::from_iter(KINDS.map(|(kind, _)| kind.as_str().to_lowercase()));
        let near = did_you_mean(resource, known.iter().map(String::as_str));
        bail!("{whole} is not a machine, a set of machines, a nodepool or a node{near}");
    }
    Ok(Target { kinds, name: name.to_owned() })
}

/// Those that `RESOURCE[.VERSION][.GROUP]` may mean.
fn kinds(resource: &str) -> Vec<TargetKind> {
    let lower = resource.to_lowercase();
    let (name, rest) = lower.split_once('.').unwrap_or((&lower, ""));
    let fits = |(kind, short_names): &(TargetKind, &[&str])| {
        let (versions, group) = match kind {
            TargetKind::Api(kind) => (kind.versions(), kind.group()),
            TargetKind::Node => (&["v1"][..], ""),
        };
        let unversioned = versions.iter().find_map(|version| rest.strip_prefix(version));
        let singular = name.strip_suffix('s').unwrap_or(name);
        (short_names.contains(&name) || kind.as_str().eq_ignore_ascii_case(singular))
            // kubectl takes any start of the group.
            && group.starts_with(unversioned.map_or(rest, |it| it.trim_start_matches('.')))
    };
    KINDS.into_iter().filter(fits).map(|(kind, _)| kind).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> String {
        let show = |target: &Target| {
            format!("{}:{}", target.kinds.first().map_or("any", |it| it.as_str()), target.name)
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
    fn a_group_or_a_short_name_tells_the_families_apart() {
        for (resource, expected) in [
            ("machine", &[Kind::Machine, Kind::CapiMachine][..]),
            ("machinesets.machine.openshift.io", &[Kind::MachineSet]),
            ("machine.cluster.x-k8s.io", &[Kind::CapiMachine]),
            ("machinesets.v1beta2.cluster", &[Kind::CapiMachineSet]),
            ("ms", &[Kind::CapiMachineSet]),
            ("MD", &[Kind::MachineDeployment]),
            ("kubeadmcontrolplane.controlplane.cluster.x-k8s.io", &[Kind::KubeadmControlPlane]),
            ("awsmachines.infrastructure.cluster.x-k8s.io", &[Kind::AwsMachine]),
            ("nodepools.v1beta1.hypershift.openshift.io", &[Kind::NodePool]),
            ("md.machine.openshift.io", &[]),
        ] {
            let expected = Vec::from_iter(expected.iter().copied().map(TargetKind::Api));
            assert_eq!(kinds(resource), expected, "{resource}");
        }
    }

    #[test]
    fn says_what_is_wrong_with_anything_else() {
        for (line, expected) in [
            ("cluster.cluster.x-k8s.io/a", "is not a machine"),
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
