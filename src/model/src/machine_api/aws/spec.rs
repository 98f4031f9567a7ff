//! `AWSMachineProviderConfig`. A field is an `Option` only where presence alone has a meaning.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::aws::{CLUSTER_TAG_PREFIX, Filter, LoadBalancer, Tag, Tags};
use crate::machine_api::launch::{CloudSpec, Overlay};
use crate::{Account, Behaviour, ClusterInfo, Platform, ProviderSpec, SecretRef, names};

pub const DEFAULT_CREDENTIALS: &str = "aws-cloud-credentials";
/// As in the stock webhook, this follows the control plane's architecture, not the AMI's.
pub const DEFAULT_INSTANCE_TYPE: &str =
    if cfg!(target_arch = "aarch64") { "m6g.large" } else { "m5.large" };
pub const MARKET_TYPES: [&str; 3] = ["OnDemand", "Spot", "CapacityBlock"];
pub const INTERFACE_TYPES: [&str; 2] = ["ENA", "EFA"];
pub const METADATA_AUTHENTICATIONS: [&str; 2] = ["Required", "Optional"];
pub const TENANCIES: [&str; 3] = ["default", "dedicated", "host"];
pub const HOST_AFFINITIES: [&str; 2] = ["AnyAvailable", "DedicatedHost"];
/// The fields that the stock mutator fills.
pub const DEFAULTED_FIELDS: [&[&str]; 4] = [
    &["instanceType"],
    &["placement", "region"],
    &["userDataSecret", "name"],
    &["credentialsSecret", "name"],
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing)]
    metadata: IgnoredAny,
    pub ami: Reference,
    pub instance_type: String,
    pub cpu_options: Option<CpuOptions>,
    pub tags: Vec<Tag>,
    pub iam_instance_profile: Option<Reference>,
    pub user_data_secret: Option<LocalSecret>,
    pub credentials_secret: Option<LocalSecret>,
    pub key_name: String,
    pub device_index: i64,
    pub public_ip: Option<bool>,
    pub network_interface_type: String,
    pub security_groups: Vec<Reference>,
    pub subnet: Reference,
    pub placement: Placement,
    pub load_balancers: Vec<LoadBalancer>,
    pub block_devices: Vec<BlockDevice>,
    pub spot_market_options: Option<SpotMarketOptions>,
    pub market_type: String,
    pub capacity_reservation_id: String,
    pub metadata_service_options: MetadataServiceOptions,
    pub placement_group_name: String,
    pub placement_group_partition: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub id: String,
    pub arn: String,
    pub filters: Vec<Filter>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LocalSecret {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CpuOptions {
    pub confidential_compute: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    pub region: String,
    pub availability_zone: String,
    pub tenancy: String,
    pub host: Option<HostPlacement>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostPlacement {
    pub affinity: String,
    pub dedicated_host: Option<DedicatedHost>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DedicatedHost {
    pub allocation_strategy: String,
    pub id: String,
    pub dynamic_host_allocation: Option<DynamicHostAllocation>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DynamicHostAllocation {
    pub tags: Vec<Tag>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BlockDevice {
    /// Empty for the root device.
    pub device_name: String,
    pub no_device: String,
    pub virtual_name: String,
    pub ebs: Option<Ebs>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ebs {
    pub volume_size: i64,
    pub volume_type: String,
    pub iops: i64,
    pub throughput_mib: i32,
    pub encrypted: Option<bool>,
    pub kms_key: Reference,
    pub delete_on_termination: Option<bool>,
}

impl Ebs {
    /// The key that the provider sends, and the field that it comes from.
    pub fn kms_key(&self) -> Option<(&'static str, &str)> {
        [("id", self.kms_key.id.as_str()), ("arn", self.kms_key.arn.as_str())]
            .into_iter()
            .find(|(_, key)| !key.is_empty())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpotMarketOptions {
    pub max_price: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MetadataServiceOptions {
    pub authentication: String,
}

impl Spec {
    /// Whether the stock webhook would name the user-data Secret, if the spec does not.
    pub fn gets_default_user_data(&self, cluster: &ClusterInfo) -> bool {
        self.user_data_secret.is_none() || cluster.has(Behaviour::AwsFillsEmptyUserDataName)
    }

    /// Whether `ami.id` is a Systems Manager parameter that reaches EC2, which resolves it. With
    /// block devices the provider first describes the image, and fails.
    pub fn has_parameter_ami(&self) -> bool {
        self.ami.id.starts_with("resolve:ssm:") && self.block_devices.is_empty()
    }

    /// The block devices that the provider sends, with their index.
    pub fn volumes(&self) -> impl Iterator<Item = (usize, &BlockDevice, &Ebs)> {
        let devices = self.block_devices.iter().enumerate();
        devices.filter_map(|(index, device)| Some((index, device, device.ebs.as_ref()?)))
    }

    /// The tags that reach the instance beside the provider's own two. The first of a name wins.
    pub fn effective_tags<'a>(&'a self, cluster: &'a ClusterInfo) -> Vec<&'a Tag> {
        let mut names = std::collections::BTreeSet::new();
        let all = self.tags.iter().chain(&cluster.resource_tags);
        all.filter(|tag| !tag.is_reserved() && names.insert(&tag.name)).collect()
    }

    /// Every tag of the instance of the Machine `name`.
    pub fn instance_tags(
        &self,
        name: &str,
        cluster_id: Option<&str>,
        cluster: &ClusterInfo,
    ) -> Tags {
        let wanted = self.effective_tags(cluster).into_iter();
        let mut tags: Tags = wanted.map(|tag| (tag.name.clone(), tag.value.clone())).collect();
        tags.insert("Name".to_owned(), name.to_owned());
        tags.extend(cluster_id.map(|id| (format!("{CLUSTER_TAG_PREFIX}{id}"), "owned".to_owned())));
        tags
    }

    pub fn instance_profile(&self) -> &str {
        self.iam_instance_profile.as_ref().map_or("", |profile| &profile.id)
    }

    pub fn is_spot(&self) -> bool {
        self.market_type == "Spot" || self.spot_market_options.is_some()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct FailureDomain {
    placement: Placement,
    subnet: Option<TypedReference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TypedReference {
    #[serde(rename = "type")]
    kind: String,
    id: String,
    arn: String,
    filters: Vec<Filter>,
}

impl CloudSpec for Spec {
    type FailureDomain = FailureDomain;

    fn add_stock_defaults(&mut self, cluster: &ClusterInfo) {
        let fill = |field: &mut String, default: &str| {
            if field.is_empty() {
                default.clone_into(field);
            }
        };
        fill(&mut self.instance_type, DEFAULT_INSTANCE_TYPE);
        fill(&mut self.placement.region, cluster.region.as_deref().unwrap_or_default());
        if self.gets_default_user_data(cluster) {
            fill(&mut self.user_data_secret.get_or_insert_default().name, names::WORKER_USER_DATA);
        }
        self.credentials_secret
            .get_or_insert_with(|| LocalSecret { name: DEFAULT_CREDENTIALS.to_owned() });
    }

    fn lay_over(&mut self, domain: &FailureDomain, index: usize) -> Overlay {
        let mut overlay = Overlay::new();
        if !domain.placement.availability_zone.is_empty() {
            self.placement.availability_zone.clone_from(&domain.placement.availability_zone);
            overlay.push((
                "placement.availabilityZone",
                format!("aws[{index}].placement.availabilityZone"),
            ));
        }
        if let Some(subnet) = &domain.subnet {
            self.subnet = Reference::default();
            match subnet.kind.as_str() {
                "ID" => self.subnet.id.clone_from(&subnet.id),
                "ARN" => self.subnet.arn.clone_from(&subnet.arn),
                _ => self.subnet.filters.clone_from(&subnet.filters),
            }
            overlay.push(("subnet", format!("aws[{index}].subnet")));
        }
        overlay
    }

    fn account(&self, namespace: &str) -> Account {
        let name =
            self.credentials_secret.as_ref().map(|secret| secret.name.clone()).unwrap_or_default();
        let secret = SecretRef { namespace: namespace.to_owned(), name };
        Account::new(Platform::Aws, secret, self.placement.region.clone())
    }

    fn user_data(&self, namespace: &str) -> Option<SecretRef> {
        let secret = self.user_data_secret.as_ref()?;
        Some(SecretRef { namespace: namespace.to_owned(), name: secret.name.clone() })
    }

    fn into_provider_spec(self) -> ProviderSpec {
        ProviderSpec::Aws(Box::new(self))
    }
}
