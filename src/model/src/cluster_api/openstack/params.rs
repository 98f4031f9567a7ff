//! CAPO's references to what is in the cloud. Each is an id, or else a filter.

use serde::{Deserialize, Serialize};

use crate::Field;
use crate::openstack::Filter;

/// A flavor or a server group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NameParam {
    pub id: String,
    pub filter: NameFilter,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NameFilter {
    pub name: String,
}

/// A network, a subnet or a security group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NeutronParam {
    id: String,
    filter: Option<Box<NeutronFilter>>,
}

/// The schemas allow the members from `ip_version` on only for a subnet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NeutronFilter {
    name: String,
    description: String,
    #[serde(rename = "projectID")]
    project_id: String,
    tags: Vec<String>,
    tags_any: Vec<String>,
    not_tags: Vec<String>,
    not_tags_any: Vec<String>,
    ip_version: i64,
    #[serde(rename = "gatewayIP")]
    gateway_ip: String,
    cidr: String,
    ipv6_address_mode: String,
    #[serde(rename = "ipv6RAMode")]
    ipv6_ra_mode: String,
}

impl NeutronParam {
    /// The listing for the parameter that is written at `path`.
    pub fn query(&self, path: impl std::fmt::Display) -> Field<Filter> {
        match &self.filter {
            Some(filter) if self.id.is_empty() => {
                Field::new(format!("{path}.filter"), filter.query())
            }
            _ => Field::new(format!("{path}.id"), Filter::by_id(&self.id)),
        }
    }
}

impl NeutronFilter {
    fn query(&self) -> Filter {
        let ip_version =
            if self.ip_version == 0 { String::new() } else { self.ip_version.to_string() };
        Filter::default()
            .with("name", &self.name)
            .with("description", &self.description)
            .with("project_id", &self.project_id)
            .with("tags", &self.tags.join(","))
            .with("tags-any", &self.tags_any.join(","))
            .with("not-tags", &self.not_tags.join(","))
            .with("not-tags-any", &self.not_tags_any.join(","))
            .with("ip_version", &ip_version)
            .with("gateway_ip", &self.gateway_ip)
            .with("cidr", &self.cidr)
            .with("ipv6_address_mode", &self.ipv6_address_mode)
            .with("ipv6_ra_mode", &self.ipv6_ra_mode)
    }
}
