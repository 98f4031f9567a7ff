//! What a machine inherits from its AWSCluster.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::aws::{CAPA_TAG_PREFIX, Tags};
use crate::cluster_api::identity::AwsIdentityRef;
use crate::cluster_api::{at, names, read_at};
use crate::metadata::Metadata;

/// With the value `secondary`, it marks a subnet that is only for pods.
pub(super) const SECONDARY_TAG: (&str, &str) =
    ("sigs.k8s.io/cluster-api-provider-aws/association", "secondary");
/// Those that a machine can get. The last is only for a control plane.
pub(super) const GROUP_ROLES: [&str; 3] = ["node", "lb", "controlplane"];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    pub region: String,
    pub identity_ref: Option<AwsIdentityRef>,
    pub ssh_key_name: Option<String>,
    pub image_lookup_format: String,
    pub image_lookup_org: String,
    #[serde(rename = "imageLookupBaseOS")]
    pub image_lookup_base_os: String,
    pub additional_tags: Tags,
    /// Whether another controller makes its networks and groups.
    #[serde(skip)]
    pub is_external: bool,
    /// Whether it stands for a HostedCluster, whose network is there from the start.
    #[serde(skip)]
    pub is_hosted: bool,
    #[serde(skip)]
    pub is_ready: bool,
    #[serde(skip)]
    pub network: Network,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Network {
    pub vpc: String,
    /// Whether the VPC is yet to be made, or has the tag by which CAPA knows its own.
    pub is_managed: bool,
    pub subnets: Box<[ListedSubnet]>,
    /// The id for each of [`GROUP_ROLES`], once there is a group.
    pub groups: [String; 3],
    /// By role, the ids of the groups that CAPA takes in place of making its own.
    pub group_overrides: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListedSubnet {
    /// A name of the user's own, until CAPA has made the subnet.
    pub id: String,
    pub id_key: &'static str,
    pub zone: String,
    pub is_public: bool,
    /// Whether a machine that names no subnet may get it.
    pub is_default: bool,
}

impl Cluster {
    pub(crate) fn read(raw: &Value, metadata: &Metadata) -> Self {
        Self {
            is_external: metadata.annotations.contains_key(names::MANAGED_BY_ANNOTATION),
            is_ready: at(raw, "/status/ready") == true,
            network: Network::read(raw),
            ..read_at(raw, "/spec")
        }
    }
}

impl Network {
    fn read(raw: &Value) -> Self {
        let vpc: String = read_at(raw, "/spec/network/vpc/id");
        let tags: Tags = read_at(raw, "/spec/network/vpc/tags");
        let is_owned =
            tags.iter().any(|(key, it)| key.starts_with(CAPA_TAG_PREFIX) && it == "owned");
        let subnets = at(raw, "/spec/network/subnets").as_array().into_iter().flatten();
        let groups = at(raw, "/status/networkStatus/securityGroups");
        Self {
            is_managed: vpc.is_empty() || is_owned,
            vpc,
            subnets: subnets.map(ListedSubnet::read).collect(),
            groups: GROUP_ROLES.map(|role| read_at(groups, &format!("/{role}/id"))),
            group_overrides: read_at(raw, "/spec/network/securityGroupOverrides"),
        }
    }
}

impl ListedSubnet {
    fn read(raw: &Value) -> Self {
        let text = |key: &str| raw.get(key).and_then(Value::as_str).unwrap_or_default();
        let id_key = if text("resourceID").is_empty() { "id" } else { "resourceID" };
        let (key, secondary) = SECONDARY_TAG;
        Self {
            id: text(id_key).to_owned(),
            id_key,
            zone: text("availabilityZone").to_owned(),
            is_public: at(raw, "/isPublic") == true,
            is_default: !matches!(text("zoneType"), "local-zone" | "wavelength-zone")
                && at(raw, "/tags").get(key).is_none_or(|value| value != secondary),
        }
    }
}
