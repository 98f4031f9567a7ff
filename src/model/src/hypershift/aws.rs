//! The AWSMachineTemplate that HyperShift makes of a NodePool.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::launch::{CLUSTER_LINK, Hosted};
use crate::ProviderSpec;
use crate::aws::CLUSTER_TAG_PREFIX;
use crate::cluster_api::aws::{self, MachineSpec, MetadataOptions, Reference, SpotOptions, Volume};
use crate::cluster_api::{Linker, MachineContext, at, read_at};
use crate::launch::Origin;

const TOKENS_ANNOTATION: &str = "hypershift.openshift.io/ec2-instance-metadata-http-tokens";
const PUBLIC_IPS_ANNOTATION: &str = "hypershift.openshift.io/aws-machine-public-ips";
const SPOT_ANNOTATION: &str = "hypershift.openshift.io/enable-spot";
const SPOT_TAG: &str = "aws-node-termination-handler/managed";
const DEFAULT_ROOT_GIB: i64 = 16;

/// The fields of an AWSMachine that a NodePool has under another name. The rest keep theirs.
const RENAMED: [(&str, &str); 9] = [
    ("ami.id", "spec.platform.aws.ami"),
    ("additionalSecurityGroups", "spec.platform.aws.securityGroups"),
    ("iamInstanceProfile", "spec.platform.aws.instanceProfile"),
    ("additionalTags", "spec.platform.aws.resourceTags"),
    ("tenancy", "spec.platform.aws.placement.tenancy"),
    ("marketType", "spec.platform.aws.placement.marketType"),
    ("spotMarketOptions.maxPrice", "spec.platform.aws.placement.spot.maxPrice"),
    ("spotMarketOptions", "spec.platform.aws.placement.marketType"),
    ("capacityReservationId", "spec.platform.aws.placement.capacityReservation.id"),
];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Pool {
    ami: String,
    instance_type: String,
    instance_profile: String,
    subnet: Reference,
    security_groups: Vec<Reference>,
    root_volume: Option<Volume>,
    resource_tags: Vec<Tag>,
    placement: Placement,
    #[serde(skip)]
    arch: String,
    #[serde(skip)]
    requires_tokens: bool,
    #[serde(skip)]
    is_tagged_as_spot: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Placement {
    tenancy: String,
    market_type: String,
    spot: SpotOptions,
    capacity_reservation: Reservation,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reservation {
    id: String,
    market_type: String,
    preference: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tag {
    key: String,
    value: String,
    /// Only of a HostedCluster's.
    override_policy: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Cluster {
    pub region: String,
    resource_tags: Vec<Tag>,
    #[serde(skip)]
    default_group: String,
    #[serde(skip)]
    gives_public_ips: bool,
}

fn annotation<'a>(raw: &'a Value, key: &str) -> Option<&'a str> {
    at(raw, "/metadata/annotations").get(key)?.as_str()
}

impl Cluster {
    pub fn read(raw: &Value) -> Self {
        Self {
            default_group: read_at(raw, "/status/platform/aws/defaultWorkerSecurityGroupID"),
            gives_public_ips: annotation(raw, PUBLIC_IPS_ANNOTATION) == Some("true"),
            ..read_at(raw, "/spec/platform/aws")
        }
    }
}

impl Pool {
    pub fn read(raw: &Value) -> Self {
        Self {
            arch: read_at(raw, "/spec/arch"),
            requires_tokens: annotation(raw, TOKENS_ANNOTATION) == Some("required"),
            is_tagged_as_spot: annotation(raw, SPOT_ANNOTATION).is_some(),
            ..read_at(raw, "/spec/platform/aws")
        }
    }

    fn machine(&self, cluster: &Cluster, infra_id: &str) -> MachineSpec {
        let Placement { tenancy, market_type, spot, capacity_reservation } = &self.placement;
        let default_group = Reference { id: cluster.default_group.clone(), filters: Vec::new() };
        let default_group = Some(default_group).filter(|group| !group.id.is_empty());
        let ami = Some(self.ami.clone()).filter(|id| !id.is_empty());
        MachineSpec {
            release_architecture: ami.is_none().then_some(match self.arch.as_str() {
                "" | "amd64" => "x86_64",
                "arm64" => "arm64",
                _ => "",
            }),
            ami: aws::Ami { id: ami, ..aws::Ami::default() },
            instance_type: self.instance_type.clone(),
            // HyperShift may have yet to give the cluster its id.
            iam_instance_profile: match (self.instance_profile.as_str(), infra_id) {
                ("", "") => String::new(),
                ("", _) => format!("{infra_id}-worker-profile"),
                (named, _) => named.to_owned(),
            },
            subnet: self.subnet.clone(),
            additional_security_groups: (self.security_groups.iter().cloned())
                .chain(default_group)
                .collect(),
            root_volume: Some(self.root_volume()),
            additional_tags: self.tags(cluster, infra_id),
            instance_metadata_options: Some(MetadataOptions {
                http_endpoint: "enabled".to_owned(),
                http_put_response_hop_limit: 2,
                http_tokens: if self.requires_tokens { "required" } else { "optional" }.to_owned(),
                instance_metadata_tags: "disabled".to_owned(),
                ..MetadataOptions::default()
            }),
            public_ip: cluster.gives_public_ips.then_some(true),
            tenancy: tenancy.clone(),
            market_type: self.placement.capa_market_type().to_owned(),
            spot_market_options: (market_type == "Spot").then(|| spot.clone()),
            capacity_reservation_id: capacity_reservation.id.clone(),
            capacity_reservation_preference: capacity_reservation.preference.clone(),
            ..MachineSpec::default()
        }
    }

    fn root_volume(&self) -> Volume {
        let Some(volume) = &self.root_volume else {
            return Volume { size: DEFAULT_ROOT_GIB, ..Volume::default() };
        };
        Volume {
            size: if volume.size > 0 { volume.size } else { DEFAULT_ROOT_GIB },
            kind: if volume.kind.is_empty() { "gp3" } else { &volume.kind }.to_owned(),
            iops: volume.iops.max(0),
            encrypted: volume.encrypted,
            encryption_key: volume.encryption_key.clone(),
            ..Volume::default()
        }
    }

    fn tags(&self, cluster: &Cluster, infra_id: &str) -> crate::aws::Tags {
        let (open, fixed): (Vec<_>, Vec<_>) =
            cluster.resource_tags.iter().partition(|tag| tag.override_policy == "Allow");
        let written = open.into_iter().chain(&self.resource_tags).chain(fixed);
        let is_spot = self.is_tagged_as_spot || self.placement.market_type == "Spot";
        std::iter::once((format!("{CLUSTER_TAG_PREFIX}{infra_id}"), "owned".to_owned()))
            .chain(written.map(|tag| (tag.key.clone(), tag.value.clone())))
            .chain(is_spot.then(|| (SPOT_TAG.to_owned(), String::new())))
            .collect()
    }
}

impl Placement {
    fn capa_market_type(&self) -> &'static str {
        let Reservation { id, market_type: deprecated, .. } = &self.capacity_reservation;
        match if self.market_type.is_empty() { deprecated } else { &self.market_type }.as_str() {
            "CapacityBlocks" => "CapacityBlock",
            "OnDemand" => "OnDemand",
            "" if !id.is_empty() && self.tenancy != "host" => "CapacityBlock",
            _ => "",
        }
    }
}

pub(super) fn spec(
    pool: &Pool,
    hosted: Option<Hosted<'_>>,
    context: MachineContext,
    linker: &Linker<'_>,
) -> (ProviderSpec, Vec<Origin>) {
    let unknown = Cluster::default();
    let inherited = hosted.map_or(&unknown, |(cluster, _)| &cluster.aws);
    let machine = Arc::new(pool.machine(inherited, &context.cluster_name));
    let cluster = hosted.map(|_| {
        let region = inherited.region.clone();
        Arc::new(aws::Cluster {
            region,
            is_external: true,
            is_hosted: true,
            ..aws::Cluster::default()
        })
    });
    let spec = aws::Spec { machine, cluster, context };
    (ProviderSpec::Capa(Box::new(spec)), origins(pool, hosted, linker))
}

fn origins(pool: &Pool, hosted: Option<Hosted<'_>>, linker: &Linker<'_>) -> Vec<Origin> {
    let own = |field: &str, path: &str| linker.origin(field, linker.own, path, "");
    let tags = |tags: &[Tag]| {
        let path = |at| format!("spec.platform.aws.resourceTags[{at}]");
        let named = tags.iter().enumerate();
        Vec::from_iter(named.map(|(at, tag)| (format!("additionalTags[{}]", tag.key), path(at))))
    };
    let mut origins = Vec::from_iter(tags(&pool.resource_tags).iter().map(|(a, b)| own(a, b)));
    if let Some((cluster, holder)) = hosted {
        let inherited = |field: &str, path: &str| linker.origin(field, holder, path, CLUSTER_LINK);
        let group = format!("additionalSecurityGroups[{}]", pool.security_groups.len());
        for field in [format!("{group}.id"), group] {
            origins.push(inherited(&field, "status.platform.aws.defaultWorkerSecurityGroupID"));
        }
        origins.push(inherited("cluster.spec.region", "spec.platform.aws.region"));
        origins.extend(tags(&cluster.aws.resource_tags).iter().map(|(a, b)| inherited(a, b)));
    }
    let annotation = format!("metadata.annotations[{TOKENS_ANNOTATION}]");
    origins.push(own("instanceMetadataOptions.httpTokens", &annotation));
    origins.extend(RENAMED.map(|(field, path)| own(field, path)));
    origins.push(own("", "spec.platform.aws"));
    origins
}
