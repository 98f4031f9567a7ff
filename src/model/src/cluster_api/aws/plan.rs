//! From an AWSMachine and its AWSCluster to the instance that CAPA asks for.

use super::{Reference, Spec, Volume};
use crate::Field;
use crate::aws::{self, CLUSTER_TAG_PREFIX, ImageSource, Plan, Presence, ResourceRef, UsageClass};

impl Spec {
    pub fn plan(&self) -> Plan {
        let machine = &*self.machine;
        let others = machine.non_root_volumes.iter().enumerate();
        let others = others.map(|(at, it)| it.planned(&format!("nonRootVolumes[{at}]"), false));
        let root = machine.root_volume.iter().map(|it| it.planned("rootVolume", true));
        let groups = machine.additional_security_groups.iter().enumerate();
        let groups = groups.map(|(at, it)| it.planned(format!("additionalSecurityGroups[{at}]")));
        Plan {
            region: self.cluster.as_ref().map(|it| it.region.clone()).unwrap_or_default(),
            zone: Field::text("failureDomain", &self.context.failure_domain),
            image: Field::new(
                "ami.id",
                ImageSource::Id(machine.ami.id.clone().unwrap_or_default()),
            ),
            instance_type: Field::text("instanceType", &machine.instance_type),
            subnet: machine.subnet.planned("subnet".to_owned()),
            security_groups: Field::new(
                "additionalSecurityGroups",
                groups.filter(ResourceRef::is_set).collect(),
            ),
            needs_security_group: false,
            volumes: root.chain(others).collect(),
            volumes_path: "rootVolume".into(),
            interface_index: Field::default(),
            uses_efa: Field::new("networkInterfaceType", machine.network_interface_type == "efa"),
            uses_sev_snp: Field::default(),
            public_ip: machine.public_ip,
            metadata_path: "instanceMetadataOptions".into(),
            requires_tokens: Field::default(),
            usage_class: Field::new("instanceType", UsageClass::OnDemand),
            tenancy: Field::text("tenancy", &machine.tenancy),
            host: None,
            key_pair: Field::text(
                "sshKeyName",
                machine.ssh_key_name.as_deref().unwrap_or_default(),
            ),
            placement_group: Field::text("placementGroupName", &machine.placement_group_name),
            partition: Field::default(),
            capacity_reservation: Field::default(),
            spot_price: Field::default(),
            instance_profile: Field::text("iamInstanceProfile", &machine.iam_instance_profile),
            load_balancers: Field::default(),
            tags: Vec::new(),
            tag_count: Field::default(),
            cluster_tag: format!("{CLUSTER_TAG_PREFIX}{}", self.context.cluster_name),
        }
    }
}

impl Reference {
    pub(super) fn planned(&self, path: String) -> ResourceRef {
        ResourceRef {
            id: Field::text(format!("{path}.id"), &self.id),
            filters: Field::new(format!("{path}.filters"), self.filters.clone()),
            path: path.into(),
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
            sends_iops_only_for_io1: false,
            throughput_mib: Field::new(path("throughput"), self.throughput),
            is_encrypted: self.encrypted == Some(true) || key.is_some(),
            kms_key: key,
            key_path: path("encryptionKey").into(),
        }
    }
}
