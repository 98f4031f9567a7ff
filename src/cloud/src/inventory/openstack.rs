//! One OpenStack project, as one of its users sees it.

use std::collections::{BTreeMap, BTreeSet};

use machineguard_model::SecretRef;
use machineguard_model::facts::{Answer, Question, Unknown};
use machineguard_model::openstack::{
    ComputeLimits, Filter, Flavor, HeldAddresses, Image, ListedPorts, Named, NetworkLimits,
    NeutronResource, Port, Query, Server, ServerGroup, VolumeLimits, VolumeType, same_name,
};
use serde::{Deserialize, Serialize};

use crate::inventory::section::{Section, if_recorded, live_only, whole};

/// A section that is `None` was not recorded; an empty one says that there is nothing.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Project {
    /// The name, for messages.
    pub project: String,
    /// Tells the project's own networks and security groups from those that it merely sees.
    pub project_id: Option<String>,
    /// Without one, the entry answers for every `cloudName` that has no entry of its own.
    pub cloud_name: Option<String>,
    /// Without one, the entry answers whichever Secret a spec names.
    pub secret: Option<SecretRef>,
    /// With one, the entry answers only for the identities that name this region.
    pub region: Option<String>,
    /// Equal in the entries that share their quotas.
    pub location: Option<String>,
    /// The sections that list only some of what exists.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub partial: BTreeSet<OpenStackSection>,
    /// Whether the user has the admin role.
    pub admin: Option<bool>,
    pub images: Option<Vec<Image>>,
    pub flavors: Option<Vec<Flavor>>,
    pub compute_zones: Option<Vec<String>>,
    pub volume_zones: Option<Vec<String>>,
    pub volume_types: Option<Vec<VolumeType>>,
    pub default_volume_type: Option<VolumeType>,
    pub key_pairs: Option<Vec<String>>,
    pub server_groups: Option<Vec<ServerGroup>>,
    pub networks: Option<Vec<NeutronResource>>,
    pub subnets: Option<Vec<NeutronResource>>,
    pub security_groups: Option<Vec<NeutronResource>>,
    pub ports: Option<Vec<Port>>,
    pub floating_ips: Option<Vec<String>>,
    pub network_extensions: Option<Vec<String>>,
    pub compute_quota: Option<ComputeLimits>,
    pub volume_quota: Option<VolumeLimits>,
    pub volume_type_quotas: Option<BTreeMap<String, VolumeLimits>>,
    #[serde(rename = "maxVolumeGiB")]
    pub max_volume_gib: Option<i64>,
    pub network_quota: Option<NetworkLimits>,
    pub class_limits: Option<BTreeMap<String, i64>>,
    pub class_usage: Option<BTreeMap<String, i64>>,
    pub servers: Option<Vec<Server>>,
}

/// The sections that may be partial. The rules read the others as complete lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OpenStackSection {
    Images,
    Networks,
    Subnets,
    SecurityGroups,
    Servers,
}

impl Project {
    pub(crate) fn answer(&self, query: &Query) -> Result<Answer, Unknown> {
        use OpenStackSection::*;
        let partial = |section| self.partial.contains(&section);
        let images = || Section::new("images", &self.images, partial(Images));
        let groups =
            || Section::new("securityGroups", &self.security_groups, partial(SecurityGroups));
        Ok(match query {
            Query::ImagesNamed(asked) => {
                asked.found(images()?.select(|image| glance_lists(image, &asked.0))?)
            }
            Query::ImagesTagged(asked) => {
                asked.found(tagged(&images()?, self.location.is_some(), &asked.0, &asked.1)?)
            }
            Query::ImagesWithId(asked) => asked.found(images()?.filter(
                |image| same_name(&image.id, &asked.0),
                |image| image.id.is_empty().then_some("id"),
            )?),
            Query::FlavorById(asked) => asked.maybe(self.flavor_by_id(&asked.0)?),
            Query::AnyImagesNamed(asked) => {
                asked.found(images()?.select(|image| same_name(&image.name, &asked.0))?)
            }
            Query::Images(asked) => {
                asked.found(images()?.select(|image| image.unlisted.is_none())?)
            }
            Query::Flavors(asked) => asked.found(whole("flavors", &self.flavors)?),
            Query::ComputeZones(asked) => asked.found(whole("computeZones", &self.compute_zones)?),
            Query::VolumeZones(asked) => asked.found(whole("volumeZones", &self.volume_zones)?),
            Query::VolumeTypes(asked) => asked.found(whole("volumeTypes", &self.volume_types)?),
            Query::KeyPairs(asked) => asked.found(whole("keyPairs", &self.key_pairs)?),
            Query::ServerGroups(asked) => {
                let groups = whole("serverGroups", &self.server_groups)?;
                asked.found(groups.iter().map(Named::from).collect())
            }
            Query::ServerGroupUsage(asked) => {
                asked.found(if_recorded("serverGroups", &self.server_groups)?.clone())
            }
            Query::DefaultVolumeType(asked) => {
                asked.found(if_recorded("defaultVolumeType", &self.default_volume_type)?.clone())
            }
            Query::Networks(asked) => {
                let networks = Section::new("networks", &self.networks, partial(Networks))?;
                asked.found(neutron_list(&networks, &asked.0, None)?)
            }
            Query::Subnets(asked) => {
                let subnets = Section::new("subnets", &self.subnets, partial(Subnets))?;
                asked.found(neutron_list(&subnets, &asked.0, None)?)
            }
            Query::SecurityGroups(asked) => {
                let anywhere = asked.0.get("id").or(asked.0.get("project_id")).is_some();
                let owner = self.project_id.as_deref().filter(|_| !anywhere);
                asked.found(neutron_list(&groups()?, &asked.0, owner)?)
            }
            Query::Ports(asked) => {
                let ports = Section::new("ports", &self.ports, false)?;
                asked.found(ports.filter(
                    |port| asked.matches(port),
                    |port| port.network_id.is_empty().then_some("networkId"),
                )?)
            }
            Query::FloatingIps(asked) => asked.found(whole("floatingIps", &self.floating_ips)?),
            Query::NetworkExtensions(asked) => {
                asked.found(whole("networkExtensions", &self.network_extensions)?)
            }
            Query::StockLogin(asked) => asked.found(Default::default()),
            Query::IsAdmin(asked) => asked.found(whole("admin", &self.admin)?),
            Query::ProjectId(asked) => asked.found(whole("projectId", &self.project_id)?),
            Query::ComputeQuota(asked) => asked.found(whole("computeQuota", &self.compute_quota)?),
            Query::VolumeQuota(asked) => asked.found(whole("volumeQuota", &self.volume_quota)?),
            Query::VolumeTypeQuotas(asked) => {
                asked.found(if_recorded("volumeTypeQuotas", &self.volume_type_quotas)?.clone())
            }
            Query::VolumeSizeLimit(asked) => {
                asked.found(*if_recorded("maxVolumeGiB", &self.max_volume_gib)?)
            }
            Query::NetworkQuota(asked) => {
                asked.found(*if_recorded("networkQuota", &self.network_quota)?)
            }
            Query::ClassLimits(asked) => {
                asked.found(if_recorded("classLimits", &self.class_limits)?.clone())
            }
            Query::ClassUsage(asked) => {
                asked.found(if_recorded("classUsage", &self.class_usage)?.clone())
            }
            Query::AddressesInUse(asked) => asked.found(self.held_addresses()?),
            Query::ServerById(asked) => {
                let servers = Section::new("servers", &self.servers, partial(Servers))?;
                let server = servers.find(|server| server.id == asked.0)?;
                asked.maybe(server.filter(|server| server.status != "DELETED"))
            }
            Query::AnyImages(asked) => asked.found(images()?.all()?),
            Query::AnySecurityGroups(asked) => asked.found(groups()?.all()?),
            Query::CurrentProject(_) | Query::AnyPorts(_) => return Err(live_only(query.name())),
        })
    }

    fn flavor_by_id(&self, id: &str) -> Result<Option<Flavor>, Unknown> {
        // An administrator may use private flavors that are not listed.
        let flavors = Section::new("flavors", &self.flavors, self.admin == Some(true))?;
        let found =
            flavors.filter(|it| same_name(&it.id, id), |it| it.id.is_empty().then_some("id"))?;
        Ok(found.into_iter().next())
    }

    fn held_addresses(&self) -> Result<HeldAddresses, Unknown> {
        let ports = if_recorded("ports", &self.ports)?;
        let held = ports.iter().flat_map(|port| {
            port.addresses.iter().map(|address| (port.network_id.as_str(), address.as_str()))
        });
        let listed = match self.admin {
            Some(true) => ListedPorts::All,
            _ => ListedPorts::OfProjectsNetworks(self.project_id.clone().unwrap_or_default()),
        };
        Ok(HeldAddresses::new(held, listed))
    }
}

/// Whether Glance returns `image` for `?name=`, where what precedes a colon is an operator.
fn glance_lists(image: &Image, name: &str) -> bool {
    let named = |name| same_name(&image.name, name);
    image.unlisted.is_none()
        && match name.split_once(':') {
            None => named(name),
            Some(("eq", name)) => named(name),
            Some(("in", names)) => names.split(',').any(named),
            Some(_) => false,
        }
}

/// A file in which no image has a tag may be one that does not record them. Every snapshot that
/// has a `location` does.
fn tagged(
    images: &Section<'_, Image>,
    records_tags: bool,
    name: &str,
    tags: &[String],
) -> Result<Vec<Image>, Unknown> {
    let is_named = |image: &Image| {
        if name.is_empty() { image.unlisted.is_none() } else { glance_lists(image, name) }
    };
    let has_no_tags = !records_tags && images.records.iter().all(|image| image.tags.is_empty());
    images.filter(
        |image| is_named(image) && image.has_tags(tags),
        |image| (has_no_tags && is_named(image)).then_some("tags"),
    )
}

/// With an `owner`, the records that name another project are left out.
fn neutron_list(
    section: &Section<'_, NeutronResource>,
    filter: &Filter,
    owner: Option<&str>,
) -> Result<Vec<NeutronResource>, Unknown> {
    let owned = |record: &NeutronResource| {
        record.project_id.is_empty() || owner.is_none_or(|id| id == record.project_id)
    };
    section.filter(
        |record| owned(record) && filter.matches(record),
        |record| filter.parameters().map(|(key, _)| key).find(|key| omits(record, key)),
    )
}

/// Whether the record lacks an attribute that is never empty in Neutron.
fn omits(record: &NeutronResource, key: &str) -> bool {
    match key {
        "id" => record.id.is_empty(),
        "project_id" => record.project_id.is_empty(),
        "network_id" => record.network_id.is_empty(),
        "cidr" => record.cidr.is_empty(),
        "ip_version" => record.ip_version == 0,
        _ => false,
    }
}
