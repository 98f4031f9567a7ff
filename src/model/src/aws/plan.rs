//! The instance that a provider would ask EC2 for.

use super::{Filter, ImageSearch, LoadBalancer};
use crate::facts::Unknown;
use crate::{Field, FieldPath};

#[derive(Clone, Debug)]
pub struct Plan {
    pub region: String,
    /// See [`Self::uses_zone`].
    pub zone: Field,
    pub image: Field<ImageSource>,
    pub instance_type: Field,
    /// If not empty, the provider launches no instance type that has none of these.
    pub architectures: &'static [&'static str],
    pub subnet: ResourceRef,
    pub subnet_terms: SubnetTerms,
    pub security_groups: Field<Vec<ResourceRef>>,
    /// Whether the launch fails if no group is found.
    pub needs_security_group: bool,
    /// The group filters that may be meant for a group which the provider has yet to create.
    pub awaited_groups: Vec<FieldPath>,
    pub volumes: Vec<Volume>,
    pub volumes_path: FieldPath,
    /// Whether one list holds all volumes, so that a wrong name makes a further disk of the root.
    pub lists_root_volume: bool,
    /// Of the only network interface.
    pub interface_index: Field<i64>,
    pub uses_efa: Field<bool>,
    pub uses_sev_snp: Field<bool>,
    /// Without one, the subnet decides.
    pub public_ip: Option<bool>,
    /// Where to report what concerns the instance metadata service as a whole.
    pub metadata_path: FieldPath,
    /// Of that service. Without a value, the account or the AMI decides.
    pub requires_tokens: Field<Option<bool>>,
    /// Whether the launch itself turns the service on or off, whatever the account's default.
    pub sets_metadata_endpoint: bool,
    /// Whether the service shows the instance's tags. Without a value, the account decides.
    pub shows_tags: Field<Option<bool>>,
    pub usage_class: Field<UsageClass>,
    pub tenancy: Field,
    /// Set if the tenancy is `host`.
    pub host: Option<HostChoice>,
    pub key_pair: Field,
    /// Whether the provider chose it, because nobody named one.
    pub is_default_key_pair: bool,
    pub placement_group: Field,
    pub partition: Field<Option<i32>>,
    pub capacity_reservation: Field,
    /// The most to pay for a Spot instance, as it was written.
    pub spot_price: Field,
    pub instance_profile: Field,
    pub load_balancers: Field<Vec<Field<LoadBalancer>>>,
    /// The name and value of each of the user's tags that is sent.
    pub tags: Vec<(Field, Field)>,
    /// With the provider's and the cluster's.
    pub tag_count: Field<usize>,
    /// The key of the tag that marks the instance as the cluster's.
    pub cluster_tag: String,
}

impl Plan {
    /// Whether the zone counts. Otherwise the subnet's id alone decides it.
    pub fn uses_zone(&self) -> bool {
        self.zone.is_set() && (!self.subnet.id.is_set() || self.subnet_terms.sifts_matches)
    }

    /// The Spot price in US dollars per hour, if it is set and is a decimal number.
    pub fn spot_dollars(&self) -> Option<f64> {
        let text = &self.spot_price.value;
        let is_decimal = text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'.' | b'-'));
        text.parse().ok().filter(|_| is_decimal)
    }
}

/// How the instance is bought.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UsageClass {
    OnDemand,
    Spot,
    CapacityBlock,
}

impl UsageClass {
    /// Both providers read it from fields of the same names.
    pub(crate) fn of(market_type: &str, has_spot_options: bool) -> Field<Self> {
        match (market_type, has_spot_options) {
            ("Spot", _) => Field::new("marketType", Self::Spot),
            ("CapacityBlock", _) => Field::new("marketType", Self::CapacityBlock),
            ("", true) => Field::new("spotMarketOptions", Self::Spot),
            _ => Field::new("instanceType", Self::OnDemand),
        }
    }

    /// As DescribeInstanceTypes spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::OnDemand => "on-demand",
            Self::Spot => "spot",
            Self::CapacityBlock => "capacity-block",
        }
    }
}

/// Which dedicated host the instance runs on.
#[derive(Clone, Debug)]
pub enum HostChoice {
    /// EC2 picks one that has auto-placement.
    Any,
    Named(Field),
    /// The provider allocates one for the Machine.
    Allocated,
}

#[derive(Clone, Debug)]
pub enum ImageSource {
    Id(String),
    /// In Systems Manager, which EC2 reads at the launch.
    Parameter(String),
    NewestOf {
        filters: Field<Vec<Filter>>,
        is_supported: bool,
    },
    /// The newest of an owner's AMIs that has the instance type's architecture.
    Search(Box<ImageSearch>),
    /// That of an OpenShift release, whose id no object shows.
    Release {
        /// In EC2's words. Empty if it is not known.
        architecture: &'static str,
    },
    Unknowable(Unknown),
    /// The provider cannot tell which AMI is meant. The text says why, of the field.
    Invalid(String),
}

impl ImageSource {
    /// What is sent as the AMI's id. Empty if it has to be found first.
    pub fn id(&self) -> &str {
        match self {
            Self::Id(id) | Self::Parameter(id) => id,
            _ => "",
        }
    }
}

/// What a provider asks of a subnet, beyond what the plan names.
#[derive(Clone, Debug, Default)]
pub struct SubnetTerms {
    /// Whether it searches by the id and the filters together, and then drops what does not meet
    /// the zone or these terms. Otherwise an id is taken as it is.
    pub sifts_matches: bool,
    /// If set, the ids of the only subnets in which it gives out the public address.
    pub public: Option<Vec<String>>,
    /// Whether it will have such a list, which is not known yet.
    pub awaits_public: bool,
    /// The key and value that mark a subnet as not for instances.
    pub excluding_tag: Option<(&'static str, &'static str)>,
    pub preferred_vpc: String,
    /// Set if the plan has no subnet, and does not leave the choice to EC2.
    pub lack: Option<NoSubnet>,
}

#[derive(Clone, Debug)]
pub enum NoSubnet {
    /// The cluster has none to give. The value is the fault.
    Fails(Field),
    /// Such as one that the provider has yet to create.
    Unknowable(Unknown),
}

/// A subnet or security groups, by id or else by filters.
#[derive(Clone, Debug)]
pub struct ResourceRef {
    pub path: FieldPath,
    pub id: Field,
    pub filters: Field<Vec<Filter>>,
}

impl ResourceRef {
    pub fn is_set(&self) -> bool {
        self.id.is_set() || !self.filters.value.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct Volume {
    pub device_name: Field,
    /// Whether it gets the name of the AMI's root device.
    pub is_made_root: bool,
    /// The name is there but empty, which the provider does not take for a missing one.
    pub sends_empty_name: bool,
    pub size_gib: Field<i64>,
    pub size_presence: Presence,
    pub kind: Field,
    pub crashes_without_kind: bool,
    pub iops: Field<i64>,
    pub iops_sent_for: IopsSentFor,
    pub throughput_mib: Field<i64>,
    pub is_encrypted: bool,
    pub kms_key: Option<Field>,
    /// Where a key belongs, whether or not it has one.
    pub key_path: FieldPath,
}

impl Volume {
    pub fn is_root_of(&self, image: &super::Image) -> bool {
        self.is_made_root || self.device_name.value == image.root_device_name
    }
}

/// The volume types whose IOPS the provider passes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IopsSentFor {
    Io1,
    Io1Io2AndGp3,
    AnyType,
}

/// Tells apart what all reads as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Unset,
    Set,
    Malformed,
}
