//! What tags and names say about whose a resource is, and what it is for.

use machineguard_model::aws::Tags;
use machineguard_model::resource::{Ownership, Purpose};
use machineguard_model::text::one_line;

/// Each is followed by a cluster's id: Kubernetes' own tag, and Cluster API's.
const CLUSTER_TAG_PREFIXES: [&str; 2] =
    ["kubernetes.io/cluster/", "sigs.k8s.io/cluster-api-provider-aws/cluster/"];
const CLUSTER_API_ROLE: &str = "sigs.k8s.io/cluster-api-provider-aws/role";

/// Prefixes of the tag keys that the in-tree provisioner and the CSI driver write.
const PERSISTENT_VOLUME_TAGS: &[&str] =
    &["kubernetes.io/created-for/", "ebs.csi.aws.com/", "CSIVolumeName"];
/// Of the cloud controller manager and the AWS Load Balancer Controller.
const LOAD_BALANCER_TAGS: &[&str] = &["kubernetes.io/service-name", "elbv2.k8s.aws/"];
/// Of an Auto Scaling group and the VPC network plug-in.
const SERVICE_TAGS: &[&str] = &["aws:autoscaling:", "node.k8s.amazonaws.com/"];

pub(super) fn cluster_tag_keys(infra_id: &str) -> [String; 2] {
    CLUSTER_TAG_PREFIXES.map(|prefix| format!("{prefix}{infra_id}"))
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
            (&[], "demo-bastion", Purpose::Service),
        ] {
            assert_eq!(purpose(&tags(pairs), name, "demo"), expected, "{pairs:?} {name}");
        }
    }
}
