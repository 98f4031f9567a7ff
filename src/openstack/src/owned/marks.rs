//! Ownership marks: the tags, metadata and descriptions that name a cluster. A name proves nothing.

use std::collections::{BTreeMap, BTreeSet};

use machineguard_model::names::DEFAULT_NAMESPACE;
use machineguard_model::openstack::{INSTALLER_KEY, PROVIDER_TAG};
use machineguard_model::resource::{DO_NOT_DELETE_TAG, Owner, Ownership};
use machineguard_model::text::one_line;
use serde::Deserialize;

const CSI_KEY: &str = "cinder.csi.openstack.org/cluster";
/// Written as a port or trunk is made, so it marks one that was never tagged.
pub const PROVIDER_DESCRIPTION: &str = "Created by cluster-api-provider-openstack cluster ";
/// Where every cluster has its Machines, and where the installer has those that it starts with.
const STOCK_NAMESPACES: [&str; 2] = [DEFAULT_NAMESPACE, INSTALLER_NAMESPACE];
const INSTALLER_NAMESPACE: &str = "openshift-cluster-api-guests";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Marks {
    pub tags: Vec<String>,
    metadata: BTreeMap<String, String>,
    pub description: String,
}

/// A mark that names a cluster.
struct ClusterMark {
    mark: String,
    ours: bool,
}

impl Marks {
    /// Another cluster's mark outweighs ours: a MachineSet that was copied from us keeps our tag.
    pub fn ownership(&self, owner: &Owner) -> Ownership {
        let marks = self.cluster_marks(owner);
        match (marks.iter().find(|it| !it.ours), marks.first()) {
            (Some(other), _) => Ownership::Foreign(one_line(&other.mark).into_owned()),
            (None, Some(it)) => Ownership::Owned(one_line(&it.mark).into_owned()),
            (None, None) => Ownership::Unmarked,
        }
    }

    pub fn has_tag(&self, wanted: &str) -> bool {
        self.tags.iter().any(|tag| tag == wanted)
    }

    /// As the installer's Cluster API provider marks a master's ports. Newer ones omit the namespace.
    pub fn by_installer_of(&self, cluster: &str) -> bool {
        let named = self.description.strip_prefix(PROVIDER_DESCRIPTION);
        named.is_some_and(|name| {
            name == cluster || name == format!("{INSTALLER_NAMESPACE}-{cluster}")
        }) && self.has_tag(&format!("{INSTALLER_KEY}={cluster}"))
    }

    /// What a Machine API or Cluster API provider writes on a server, port, trunk or volume.
    pub fn by_machine_controller(&self) -> bool {
        let starts = [PROVIDER_DESCRIPTION, "Root volume for ", "Additional block device for "];
        self.has_tag(PROVIDER_TAG) || starts.iter().any(|start| self.description.starts_with(start))
    }

    /// The ids in the installer's marks, and in the provider's tag for the usual namespace.
    pub fn cluster_ids(&self) -> BTreeSet<String> {
        let tagged = self.tags.iter().filter_map(|tag| match tag.split_once('=') {
            Some((INSTALLER_KEY, id)) => Some(id),
            _ => tag.strip_prefix(DEFAULT_NAMESPACE)?.strip_prefix('-'),
        });
        tagged.chain(self.value(INSTALLER_KEY)).map(str::to_owned).collect()
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    pub fn forbid_deletion(&self) -> bool {
        let tag_names = self.tags.iter().filter_map(|tag| tag.split('=').next());
        tag_names.chain(self.keys()).any(|name| name == DO_NOT_DELETE_TAG)
    }

    /// Left by the Cinder CSI driver, its sidecar, or the in-tree plug-in before them.
    pub fn of_persistent_volume(&self) -> bool {
        let writers =
            ["cinder.csi.openstack.org/", "csi.storage.k8s.io/", "kubernetes.io/created-for/"];
        self.keys().any(|key| writers.iter().any(|writer| key.starts_with(writer)))
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.metadata.keys().map(String::as_str)
    }

    fn cluster_marks(&self, owner: &Owner) -> Vec<ClusterMark> {
        let by_provider = self.has_tag(PROVIDER_TAG);
        let tags = self.tags.iter().filter_map(|tag| {
            let ours = match tag.split_once('=') {
                Some((INSTALLER_KEY, id)) => id == owner.infra_id,
                _ if by_provider => is_our_qualified_id(tag, owner)?,
                _ => return None,
            };
            Some(ClusterMark { mark: format!("tag {tag}"), ours })
        });
        let metadata = [INSTALLER_KEY, CSI_KEY].into_iter().filter_map(|key| {
            let id = self.metadata.get(key)?;
            Some(ClusterMark { mark: format!("metadata {key}={id}"), ours: *id == owner.infra_id })
        });
        let description = self.description.strip_prefix(PROVIDER_DESCRIPTION).and_then(|cluster| {
            let is_named = owner.is_cluster_api && cluster == owner.infra_id;
            let ours = is_named || is_our_qualified_id(cluster, owner)?;
            Some(ClusterMark { mark: format!("description naming {cluster}"), ours })
        });
        tags.chain(metadata).chain(description).collect()
    }
}

/// Whether `<namespace>-<id>` has our id. `None` when it starts with no namespace that we know.
fn is_our_qualified_id(text: &str, owner: &Owner) -> Option<bool> {
    let namespaces = owner.namespaces.iter().map(String::as_str).chain(STOCK_NAMESPACES);
    let ids = namespaces.filter_map(|namespace| text.strip_prefix(namespace)?.strip_prefix('-'));
    ids.map(|id| id == owner.infra_id).max()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const OURS: &str = "openshiftClusterID=demo";

    fn ownership(marks: &Value) -> Ownership {
        let owner = Owner::new("demo", &["lab".into()]);
        Marks::deserialize(marks).unwrap().ownership(&owner)
    }

    #[test]
    fn the_exact_id_proves_ownership() {
        for marks in [
            json!({"tags": [OURS]}),
            json!({"metadata": {"openshiftClusterID": "demo"}}),
            json!({"tags": [PROVIDER_TAG, "lab-demo"]}),
            json!({"description": format!("{PROVIDER_DESCRIPTION}openshift-machine-api-demo")}),
        ] {
            assert!(matches!(ownership(&marks), Ownership::Owned(_)), "{marks}");
        }
    }

    #[test]
    fn another_id_is_foreign_even_beside_ours() {
        for marks in [
            json!({"tags": ["openshiftClusterID=demo-2"]}),
            json!({"tags": ["openshiftClusterID=Demo"]}),
            json!({"tags": [OURS, "openshiftClusterID=other"]}),
            json!({"tags": [OURS, PROVIDER_TAG, "openshift-machine-api-other"]}),
            json!({"tags": [OURS], "metadata": {"openshiftClusterID": "other"}}),
            json!({"description": format!("{PROVIDER_DESCRIPTION}lab-demo-2")}),
        ] {
            assert!(matches!(ownership(&marks), Ownership::Foreign(_)), "{marks}");
        }
    }

    #[test]
    fn a_likeness_proves_nothing() {
        for marks in [
            json!({"tags": ["openshiftclusterid=demo", "demo", "lab-demo"]}),
            json!({"tags": [PROVIDER_TAG, "elsewhere-demo"]}),
            json!({"description": "Root volume for demo-worker-0"}),
        ] {
            assert_eq!(ownership(&marks), Ownership::Unmarked, "{marks}");
        }
    }

    #[test]
    fn the_do_not_delete_mark_counts_with_any_value() {
        let forbids = |marks| Marks::deserialize(marks).unwrap().forbid_deletion();
        assert!(forbids(json!({"tags": [DO_NOT_DELETE_TAG]})));
        assert!(forbids(json!({"tags": [format!("{DO_NOT_DELETE_TAG}=false")]})));
        assert!(forbids(json!({"metadata": {DO_NOT_DELETE_TAG: ""}})));
        assert!(!forbids(json!({"tags": [OURS]})));
    }
}
