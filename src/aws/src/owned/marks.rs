//! Ownership marks: what tags and names say about whose a resource is, and what it is for.

use machineguard_model::aws::{CAPA_TAG_PREFIX, CLUSTER_TAG_PREFIXES, Tags};
use machineguard_model::resource::{Owner, Ownership, Purpose};
use machineguard_model::text::one_line;

const CLUSTER_API_ROLE: &str = "sigs.k8s.io/cluster-api-provider-aws/role";
const MACHINE_NAME: &str = "MachineName";

/// Prefixes of the tag keys that the in-tree provisioner and the CSI driver write.
const PERSISTENT_VOLUME_TAGS: &[&str] =
    &["kubernetes.io/created-for/", "ebs.csi.aws.com/", "CSIVolumeName"];
/// Of the cloud controller manager and the AWS Load Balancer Controller.
const LOAD_BALANCER_TAGS: &[&str] = &["kubernetes.io/service-name", "elbv2.k8s.aws/"];
/// Of an Auto Scaling group, a fleet, Karpenter and the VPC network plug-in.
const SERVICE_TAGS: &[&str] = &[
    "aws:autoscaling:",
    "aws:ec2:fleet-id",
    "aws:ec2spot:",
    "karpenter.sh/",
    "karpenter.k8s.aws/",
    "node.k8s.amazonaws.com/",
];
/// Users put it on the cluster's own security groups, for Karpenter to find them.
pub(super) const KARPENTER_DISCOVERY: &str = "karpenter.sh/discovery";

pub(super) fn cluster_tag_keys(infra_id: &str) -> [String; 2] {
    CLUSTER_TAG_PREFIXES.map(|prefix| format!("{prefix}{infra_id}"))
}

pub(super) fn cluster_ids(tags: &Tags) -> impl Iterator<Item = &str> {
    tags.keys().filter_map(|key| CLUSTER_TAG_PREFIXES.iter().find_map(|it| key.strip_prefix(it)))
}

/// Cluster API's tags. The Machine API writes none that a hand-made worker lacks.
pub(super) fn by_machine_controller(tags: &Tags) -> bool {
    tags.iter().any(|(key, value)| {
        key.starts_with(CAPA_TAG_PREFIX)
            || key == MACHINE_NAME
            || (key == CLUSTER_API_ROLE && value == "node")
    })
}

pub(super) fn launched_for(tags: &Tags) -> Option<(String, String)> {
    let (namespace, name) = tags.get(MACHINE_NAME)?.split_once('/')?;
    Some((namespace.to_owned(), name.to_owned()))
}

/// A master that a user provisioned may be tagged `shared` and have no name, so the names of its
/// profile and groups count too, as `labels`.
pub(super) fn is_master<'a>(
    tags: &'a Tags,
    labels: impl Iterator<Item = &'a str>,
    owner: &Owner,
) -> bool {
    let tag = |key: &str| tags.get(key).map_or("", String::as_str);
    let mut labels = labels.chain([tag("Name"), tag(CLUSTER_API_ROLE)]);
    owner.names_its_master(tag("Name"))
        || (cluster_ids(tags).any(|id| id == owner.infra_id)
            && labels.any(|label| owner.means_control_plane(label)))
}

/// Owned only if every cluster tag says so: one that says `shared`, or names another cluster,
/// means that somebody else may depend on the resource.
pub(super) fn ownership(tags: &Tags, infra_id: &str) -> Ownership {
    let mut ownership = Ownership::Unmarked;
    for (key, value) in tags {
        let Some(cluster) = CLUSTER_TAG_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix))
        else {
            continue;
        };
        let mark = format!("tag {}={}", one_line(key), one_line(value));
        if cluster != infra_id || value != "owned" {
            return Ownership::Foreign(mark);
        }
        if ownership == Ownership::Unmarked {
            ownership = Ownership::Owned(mark);
        }
    }
    ownership
}

/// Any sign of another purpose counts, since only a Machine's resources are ever called leaked.
pub(super) fn purpose(tags: &Tags, name: &str, infra_id: &str) -> Purpose {
    let tagged = |prefixes: &[&str]| {
        tags.keys().any(|key| prefixes.iter().any(|prefix| key.starts_with(prefix)))
    };
    let named = |part: &str| name.strip_prefix(infra_id).is_some_and(|rest| rest.starts_with(part));
    let role = tags.get(CLUSTER_API_ROLE).map(String::as_str);

    if tagged(PERSISTENT_VOLUME_TAGS) || name.contains("-dynamic-pvc-") {
        Purpose::PersistentVolume
    } else if tagged(LOAD_BALANCER_TAGS)
        || name.starts_with("k8s-elb-")
        || role == Some("apiserver-lb")
    {
        Purpose::LoadBalancer
    } else if named("-bootstrap") {
        Purpose::Bootstrap
    } else if tagged(SERVICE_TAGS) || named("-bastion") || role == Some("bastion") {
        Purpose::Service
    } else {
        Purpose::Machine
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OURS: &str = "kubernetes.io/cluster/demo";
    const CLUSTER_API: &str = "sigs.k8s.io/cluster-api-provider-aws/cluster/demo";

    fn tags(pairs: &[(&str, &str)]) -> Tags {
        pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    #[test]
    fn either_cluster_tag_proves_ownership() {
        for (pairs, proof) in [
            (&[(OURS, "owned"), ("team", "a")][..], OURS),
            (&[(CLUSTER_API, "owned")], CLUSTER_API),
            (&[(OURS, "owned"), (CLUSTER_API, "owned")], OURS),
        ] {
            let expected = Ownership::Owned(format!("tag {proof}=owned"));
            assert_eq!(ownership(&tags(pairs), "demo"), expected);
        }
    }

    #[test]
    fn any_other_cluster_tag_makes_it_foreign_even_beside_ours() {
        for (key, value) in [
            (OURS, "shared"),
            (OURS, "Owned"),
            (OURS, ""),
            ("kubernetes.io/cluster/demo-2", "owned"),
            ("kubernetes.io/cluster/dem", "owned"),
            ("kubernetes.io/cluster/other", "shared"),
            ("sigs.k8s.io/cluster-api-provider-aws/cluster/other", "owned"),
        ] {
            let expected = Ownership::Foreign(format!("tag {key}={value}"));
            assert_eq!(ownership(&tags(&[(key, value)]), "demo"), expected);
            assert_eq!(ownership(&tags(&[(key, value), (CLUSTER_API, "owned")]), "demo"), expected);
        }
    }

    #[test]
    fn a_name_or_a_wildcard_proves_nothing() {
        assert_eq!(ownership(&tags(&[("Name", "demo-worker")]), "demo"), Ownership::Unmarked);
        assert!(matches!(ownership(&tags(&[(OURS, "owned")]), "d*"), Ownership::Foreign(_)));
    }

    #[test]
    fn a_master_is_known_by_its_name_role_or_profile() {
        let owner = Owner::new("demo", &[]);
        for (pairs, profile, expected) in [
            (&[("Name", "demo-master-0")][..], "", true),
            (&[(OURS, "owned"), (CLUSTER_API_ROLE, "control-plane")], "", true),
            (&[(OURS, "shared")], "stack-MasterInstanceProfile-1A2B", true),
            (&[(OURS, "owned"), ("Name", "demo-worker-a")], "demo-worker-profile", false),
            (&[("kubernetes.io/cluster/demo-2", "owned"), ("Name", "demo-2-master-0")], "", false),
        ] {
            assert_eq!(
                is_master(&tags(pairs), [profile].into_iter(), &owner),
                expected,
                "{pairs:?}"
            );
        }
    }

    #[test]
    fn purposes_are_told_by_tag_or_by_name() {
        for (pairs, name, expected) in [
            (&[][..], "demo-worker-a", Purpose::Machine),
            (&[(CLUSTER_API_ROLE, "node")], "", Purpose::Machine),
            (&[], "demo-bootstrap", Purpose::Bootstrap),
            (&[], "demo-bootstrap-vol", Purpose::Bootstrap),
            (&[], "demo-dynamic-pvc-1234", Purpose::PersistentVolume),
            (&[("kubernetes.io/created-for/pv/name", "pv")], "", Purpose::PersistentVolume),
            (&[("ebs.csi.aws.com/cluster", "true")], "demo-bootstrap", Purpose::PersistentVolume),
            (&[("CSIVolumeName", "pv")], "", Purpose::PersistentVolume),
            (&[], "k8s-elb-a1b2", Purpose::LoadBalancer),
            (&[("elbv2.k8s.aws/cluster", "demo")], "", Purpose::LoadBalancer),
            (&[(CLUSTER_API_ROLE, "apiserver-lb")], "", Purpose::LoadBalancer),
            (&[("aws:autoscaling:groupName", "pool")], "", Purpose::Service),
            (&[("karpenter.sh/nodepool", "default")], "", Purpose::Service),
            (&[], "demo-bastion", Purpose::Service),
        ] {
            assert_eq!(purpose(&tags(pairs), name, "demo"), expected, "{pairs:?} {name}");
        }
    }
}
