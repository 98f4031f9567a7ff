//! From an AWSMachine and its AWSCluster to the instance that CAPA asks for.

use super::{MachineSpec, Spec, Volume};
use crate::Field;
use crate::aws::{
    self, CAPA_TAG_PREFIX, CLUSTER_TAG_PREFIX, HostChoice, IopsSentFor, Plan, Presence, UsageClass,
};

const DEFAULT_KEY_PAIR: &str = "default";
/// Beside the two that name the cluster.
const PROVIDER_TAGS: [&str; 3] =
    ["Name", "MachineName", "sigs.k8s.io/cluster-api-provider-aws/role"];

impl Spec {
    pub fn plan(&self) -> Plan {
        let machine = &*self.machine;
        let root = machine.root_volume.iter().map(|it| it.planned("rootVolume", true));
        let others = machine.non_root_volumes.iter().enumerate();
        let others = others.map(|(at, it)| it.planned(&format!("nonRootVolumes[{at}]"), false));
        let ((subnet, subnet_terms), host) = (self.subnet(), machine.host());
        // A host's placement takes the place of the group's.
        let has_own_host = matches!(host, Some(HostChoice::Named(_) | HostChoice::Allocated));
        let group = if has_own_host { "" } else { &machine.placement_group_name };
        let tenancy = if has_own_host { "host" } else { &machine.tenancy };
        // Given interfaces decide the zone as well.
        let zone =
            if machine.network_interfaces.is_empty() { &self.context.failure_domain } else { "" };
        // CAPA sends every metadata option, so the account's defaults count for none.
        let metadata = machine.instance_metadata_options.as_ref();
        let spot_price = machine.spot_market_options.as_ref().map_or("", |spot| &spot.max_price);
        let cluster_tag = format!("{CLUSTER_TAG_PREFIX}{}", self.context.cluster_name);
        let (tags, (key_pair, is_default_key_pair)) = (self.tags(&cluster_tag), self.key_pair());
        Plan {
            region: self.cluster.as_ref().map(|it| it.region.clone()).unwrap_or_default(),
            zone: Field::text("failureDomain", zone),
            image: self.image(),
            instance_type: Field::text("instanceType", &machine.instance_type),
            architectures: &["x86_64", "arm64"],
            subnet,
            subnet_terms,
            security_groups: Field::new("additionalSecurityGroups", self.security_groups()),
            needs_security_group: false,
            awaited_groups: self.awaited_groups(),
            volumes: root.chain(others).collect(),
            volumes_path: "rootVolume".into(),
            lists_root_volume: false,
            interface_index: Field::default(),
            uses_efa: Field::new("networkInterfaceType", machine.network_interface_type == "efa"),
            uses_sev_snp: Field::new(
                "cpuOptions.confidentialCompute",
                machine.cpu_options.confidential_compute
                    == "AMDEncryptedVirtualizationNestedPaging",
            ),
            public_ip: machine.public_ip,
            metadata_path: "instanceMetadataOptions".into(),
            requires_tokens: Field::new(
                "instanceMetadataOptions.httpTokens",
                Some(metadata.is_some_and(|it| it.http_tokens == "required")),
            ),
            sets_metadata_endpoint: true,
            shows_tags: Field::new(
                "instanceMetadataOptions.instanceMetadataTags",
                Some(metadata.is_some_and(|it| it.instance_metadata_tags == "enabled")),
            ),
            usage_class: UsageClass::of(
                &machine.market_type,
                machine.spot_market_options.is_some(),
            ),
            tenancy: Field::text("tenancy", tenancy),
            host,
            key_pair,
            is_default_key_pair,
            placement_group: Field::text("placementGroupName", group),
            partition: Field::new(
                "placementGroupPartition",
                Some(machine.placement_group_partition).filter(|number| *number != 0),
            ),
            capacity_reservation: Field::text(
                "capacityReservationId",
                &machine.capacity_reservation_id,
            ),
            spot_price: Field::text("spotMarketOptions.maxPrice", spot_price),
            instance_profile: Field::text("iamInstanceProfile", &machine.iam_instance_profile),
            load_balancers: Field::default(),
            tag_count: Field::new("additionalTags", tags.len() + PROVIDER_TAGS.len() + 2),
            tags,
            cluster_tag,
        }
    }

    /// With whether it is CAPA's default.
    fn key_pair(&self) -> (Field, bool) {
        let cluster = self.cluster.as_deref();
        match (&self.machine.ssh_key_name, cluster.and_then(|it| it.ssh_key_name.as_ref())) {
            (Some(own), _) => (Field::text("sshKeyName", own), false),
            (None, Some(inherited)) => (Field::text("cluster.spec.sshKeyName", inherited), false),
            _ if cluster.is_some_and(|it| !it.is_external) => {
                (Field::text("sshKeyName", DEFAULT_KEY_PAIR), true)
            }
            _ => (Field::default(), false),
        }
    }

    /// The machine's and the cluster's, but for those whose keys CAPA always sends.
    fn tags(&self, cluster_tag: &str) -> Vec<(Field, Field)> {
        let own = &self.machine.additional_tags;
        let inherited = self.cluster.iter().flat_map(|cluster| &cluster.additional_tags);
        let inherited = inherited.filter(|(key, _)| !own.contains_key(*key));
        let is_providers = |key: &str| {
            PROVIDER_TAGS.contains(&key)
                || key == cluster_tag
                || key.strip_prefix(CAPA_TAG_PREFIX) == Some(&self.context.cluster_name)
        };
        (own.iter().map(|tag| ("", tag)).chain(inherited.map(|tag| ("cluster.spec.", tag))))
            .filter(|(_, (key, _))| !is_providers(key))
            .map(|(holder, (key, value))| {
                let path = format!("{holder}additionalTags[{key}]");
                (Field::text(path.clone(), key), Field::text(path, value))
            })
            .collect()
    }
}

impl MachineSpec {
    fn host(&self) -> Option<HostChoice> {
        if self.dynamic_host_allocation.is_some() {
            Some(HostChoice::Allocated)
        } else if self.host_id.is_empty() {
            (self.tenancy == "host").then_some(HostChoice::Any)
        } else {
            Some(HostChoice::Named(Field::text("hostID", &self.host_id)))
        }
    }
}

impl Volume {
    fn planned(&self, path: &str, is_root: bool) -> aws::Volume {
        let path = |key: &str| format!("{path}.{key}");
        let key =
            Some(Field::text(path("encryptionKey"), &self.encryption_key)).filter(Field::is_set);
        aws::Volume {
            // The root volume gets the AMI's name for it, whatever its own.
            device_name: Field::text(
                path("deviceName"),
                if is_root { "" } else { &self.device_name },
            ),
            is_made_root: is_root,
            sends_empty_name: false,
            size_gib: Field::new(path("size"), self.size),
            size_presence: Presence::Set,
            kind: Field::text(path("type"), &self.kind),
            crashes_without_kind: false,
            iops: Field::new(path("iops"), self.iops),
            iops_sent_for: IopsSentFor::AnyType,
            throughput_mib: Field::new(path("throughput"), self.throughput),
            is_encrypted: self.encrypted == Some(true) || key.is_some(),
            kms_key: key,
            key_path: path("encryptionKey").into(),
        }
    }
}
