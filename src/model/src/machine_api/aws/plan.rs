//! From a providerSpec to the plan that the cluster's release makes of it.

use std::collections::BTreeSet;

use super::{BlockDevice, Ebs, Reference, Spec};
use crate::aws::{
    CLUSTER_TAG_PREFIX, HostChoice, ImageSource, IopsSentFor, Plan, Presence, ResourceRef,
    SubnetTerms, UsageClass, Volume,
};
use crate::decode::value_in_any_case;
use crate::{Behaviour, ClusterInfo, Field, Object};

/// `Name`, and the cluster's mark.
const PROVIDER_TAGS: usize = 2;

impl Spec {
    /// `object` is the one that has this spec.
    pub fn plan(&self, object: &Object, cluster: &ClusterInfo) -> Plan {
        let groups = self.security_groups.iter().enumerate();
        let groups = groups.map(|(index, group)| group.planned(format!("securityGroups[{index}]")));
        let balancers = (self.load_balancers.iter().enumerate())
            .filter(|(_, balancer)| balancer.is_registered())
            .map(|(index, it)| Field::new(format!("loadBalancers[{index}].name"), it.clone()));
        // With a host placement, the provider drops the group.
        let group = if self.placement.host.is_some() { "" } else { &self.placement_group_name };
        let spot_price = self.spot_market_options.as_ref().map_or("", |spot| &spot.max_price);
        let confidential =
            self.cpu_options.as_ref().and_then(|it| it.confidential_compute.as_deref());
        let knows_metadata = cluster.has(Behaviour::AwsKnowsInterfaceAndMetadataOptions);
        let cluster_id = object.cluster_label().or(cluster.infra_id.as_deref()).unwrap_or_default();
        Plan {
            region: self.placement.region.clone(),
            zone: Field::text("placement.availabilityZone", &self.placement.availability_zone),
            image: Field::new("ami.id", self.image_source(cluster)),
            instance_type: Field::text("instanceType", &self.instance_type),
            architectures: &[],
            subnet: self.subnet.planned("subnet".to_owned()),
            subnet_terms: SubnetTerms::default(),
            security_groups: Field::new(
                "securityGroups",
                groups.filter(ResourceRef::is_set).collect(),
            ),
            awaited_groups: Vec::new(),
            needs_security_group: !cluster.has(Behaviour::AwsLaunchesWithoutSecurityGroups),
            volumes: self.volumes().map(|it| volume(it, object, cluster)).collect(),
            volumes_path: "blockDevices".into(),
            lists_root_volume: true,
            interface_index: Field::new("deviceIndex", self.device_index),
            uses_efa: Field::new("networkInterfaceType", self.network_interface_type == "EFA"),
            uses_sev_snp: Field::new(
                "cpuOptions.confidentialCompute",
                confidential == Some("AMDEncryptedVirtualizationNestedPaging"),
            ),
            public_ip: self.public_ip,
            // A fault in a field that the release does not know would be excused.
            metadata_path: if knows_metadata { "metadataServiceOptions" } else { "tags" }.into(),
            requires_tokens: if knows_metadata {
                self.requires_tokens()
            } else {
                Field::new("ami.id", None)
            },
            sets_metadata_endpoint: false,
            shows_tags: Field::default(),
            usage_class: UsageClass::of(&self.market_type, self.spot_market_options.is_some()),
            tenancy: Field::text("placement.tenancy", &self.placement.tenancy),
            host: (self.placement.tenancy == "host").then(|| self.host_choice()),
            key_pair: Field::text("keyName", &self.key_name),
            is_default_key_pair: false,
            placement_group: Field::text("placementGroupName", group),
            partition: Field::new("placementGroupPartition", self.placement_group_partition),
            capacity_reservation: Field::text(
                "capacityReservationId",
                &self.capacity_reservation_id,
            ),
            spot_price: Field::text("spotMarketOptions.maxPrice", spot_price),
            instance_profile: Field::text("iamInstanceProfile.id", self.instance_profile()),
            load_balancers: Field::new("loadBalancers", balancers.collect()),
            tags: self.sent_tags(),
            tag_count: Field::new("tags", self.effective_tags(cluster).len() + PROVIDER_TAGS),
            cluster_tag: format!("{CLUSTER_TAG_PREFIX}{cluster_id}"),
        }
    }

    fn requires_tokens(&self) -> Field<Option<bool>> {
        let required = match self.metadata_service_options.authentication.as_str() {
            "Required" => Some(true),
            "Optional" => Some(false),
            _ => None,
        };
        Field::new("metadataServiceOptions.authentication", required)
    }

    fn host_choice(&self) -> HostChoice {
        match self.placement.host.as_ref().and_then(|host| host.dedicated_host.as_ref()) {
            Some(host) if host.allocation_strategy == "Dynamic" => HostChoice::Allocated,
            Some(host) => {
                HostChoice::Named(Field::text("placement.host.dedicatedHost.id", &host.id))
            }
            None => HostChoice::Any,
        }
    }

    fn image_source(&self, cluster: &ClusterInfo) -> ImageSource {
        let Reference { id, filters, .. } = &self.ami;
        if self.has_parameter_ami() {
            ImageSource::Parameter(id.clone())
        } else if id.is_empty() && !filters.is_empty() {
            let filters = Field::new("ami.filters", filters.clone());
            ImageSource::NewestOf {
                filters,
                is_supported: cluster.has(Behaviour::AwsFindsAmiByFilters),
            }
        } else {
            ImageSource::Id(id.clone())
        }
    }

    fn sent_tags(&self) -> Vec<(Field, Field)> {
        let mut names = BTreeSet::new();
        let tags = self.tags.iter().enumerate();
        let sent = tags.filter(|(_, tag)| !tag.is_reserved() && names.insert(&tag.name));
        let field = |index, key, text| Field::text(format!("tags[{index}].{key}"), text);
        sent.map(|(at, tag)| (field(at, "name", &tag.name), field(at, "value", &tag.value)))
            .collect()
    }
}

impl Reference {
    fn planned(&self, path: String) -> ResourceRef {
        ResourceRef {
            id: Field::text(format!("{path}.id"), &self.id),
            filters: Field::new(format!("{path}.filters"), self.filters.clone()),
            path: path.into(),
        }
    }
}

fn volume(
    (index, device, ebs): (usize, &BlockDevice, &Ebs),
    object: &Object,
    cluster: &ClusterInfo,
) -> Volume {
    let path = |key: &str| format!("blockDevices[{index}].ebs.{key}");
    // The provider tells a key that is left out from one that is zero or empty.
    let is_written = |keys: &[&str]| {
        let devices = value_in_any_case(object.provider_value(), &["blockDevices"]);
        let value = devices.and_then(|devices| value_in_any_case(devices.get(index)?, keys));
        value.is_some_and(|value| !value.is_null())
    };
    let size_gib = Field::new(path("volumeSize"), ebs.volume_size);
    Volume {
        device_name: Field::text(format!("blockDevices[{index}].deviceName"), &device.device_name),
        is_made_root: device.device_name.is_empty()
            || (index == 0 && cluster.has(Behaviour::AwsSendsOnlyRootVolume)),
        sends_empty_name: device.device_name.is_empty() && is_written(&["deviceName"]),
        size_presence: match ebs.volume_size {
            0 if !is_written(&["ebs", "volumeSize"]) => Presence::Unset,
            0 if object.machine_api().is_malformed(&size_gib.path) => Presence::Malformed,
            _ => Presence::Set,
        },
        size_gib,
        kind: Field::text(path("volumeType"), &ebs.volume_type),
        crashes_without_kind: cluster.has(Behaviour::AwsPanicsWithoutVolumeType)
            && !is_written(&["ebs", "volumeType"]),
        iops: Field::new(path("iops"), ebs.iops),
        iops_sent_for: if cluster.has(Behaviour::AwsSendsIopsOnlyForIo1) {
            IopsSentFor::Io1
        } else {
            IopsSentFor::Io1Io2AndGp3
        },
        throughput_mib: Field::new(path("throughputMib"), ebs.throughput_mib.into()),
        is_encrypted: ebs.encrypted == Some(true),
        key_path: path("kmsKey").into(),
        kms_key: ebs.kms_key().map(|(key, name)| Field::text(path("kmsKey.") + key, name)),
    }
}
