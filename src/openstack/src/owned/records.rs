//! Resources as Nova, Neutron and Cinder write them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use osauth::ApiVersion;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::marks::Marks;
use crate::session::{Request, Service};

/// Where a kind of record lives.
pub trait Record: DeserializeOwned + Send {
    const SERVICE: Service;
    const PATH: &str;
    /// The member of a reply that holds one record. With an `s`, it holds a page of them.
    const KEY: &str;
    const MICROVERSION: Option<ApiVersion> = None;

    fn get(path: &[&str]) -> Request {
        let request = Request::get(Self::SERVICE, path);
        Self::MICROVERSION.into_iter().fold(request, Request::preferring)
    }
}

macro_rules! record {
    ($name:ident, $service:ident, $path:literal, $key:literal $(, $microversion:expr)?) => {
        impl Record for $name {
            const SERVICE: Service = Service::$service;
            const PATH: &str = $path;
            const KEY: &str = $key;
            $(const MICROVERSION: Option<ApiVersion> = Some($microversion);)?
        }
    };
}

record!(Server, Nova, "servers", "server", ApiVersion(2, 26));
record!(Port, Neutron, "ports", "port");
record!(Trunk, Neutron, "trunks", "trunk");
record!(Group, Neutron, "security-groups", "security_group");
record!(Volume, Cinder, "volumes", "volume");

/// What every kind has.
#[derive(Deserialize)]
pub struct Common {
    pub id: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub status: String,
    #[serde(default, alias = "created")]
    created_at: String,
    #[serde(flatten)]
    pub marks: Marks,
}

impl Common {
    /// Cinder, and an older Neutron, write UTC without saying so.
    pub fn created_at(&self) -> Option<Timestamp> {
        let bare = || Offset::UTC.to_timestamp(self.created_at.parse::<DateTime>().ok()?).ok();
        self.created_at.parse().ok().or_else(bare)
    }
}

#[derive(Deserialize)]
pub struct Server {
    #[serde(flatten)]
    pub common: Common,
    pub tenant_id: String,
    /// Required, so that a Nova that refused the microversion, and thus hides locks and tags, is
    /// an error.
    pub locked: bool,
    #[serde(default, rename = "OS-EXT-STS:task_state")]
    pub task_state: String,
    #[serde(default, rename = "os-extended-volumes:volumes_attached")]
    volumes_attached: Vec<AttachedVolume>,
    #[serde(default)]
    pub security_groups: Vec<GroupName>,
    /// Nova writes `""` for a server that booted from a volume.
    #[serde(default)]
    pub image: Value,
    #[serde(default)]
    pub flavor: Value,
}

#[derive(Deserialize)]
struct AttachedVolume {
    id: String,
    delete_on_termination: Option<bool>,
}

#[derive(Deserialize)]
pub struct GroupName {
    #[serde(default)]
    pub name: String,
}

impl Server {
    /// The volumes that Nova deletes with the server, or does not say that it keeps.
    pub fn volumes_deleted_with_it(&self) -> impl Iterator<Item = &str> {
        let attached = self.volumes_attached.iter();
        attached.filter(|it| it.delete_on_termination != Some(false)).map(|it| it.id.as_str())
    }

    pub fn exists(&self) -> bool {
        self.common.status != "DELETED"
    }
}

#[derive(Deserialize)]
pub struct Port {
    #[serde(flatten)]
    pub common: Common,
    pub project_id: String,
    pub network_id: String,
    pub device_id: String,
    pub device_owner: String,
    pub revision_number: Option<u64>,
    #[serde(default)]
    pub security_groups: Vec<String>,
    #[serde(default)]
    pub fixed_ips: Vec<Address>,
    #[serde(default)]
    pub allowed_address_pairs: Vec<Address>,
}

#[derive(Deserialize)]
pub struct Address {
    pub ip_address: String,
    /// Empty in an address pair.
    #[serde(default)]
    pub subnet_id: String,
}

/// What a port's `device_owner` and `device_id` say that it is plugged into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device<'a> {
    None,
    Server(&'a str),
    /// Kuryr's, or another trunk's subport.
    Pod,
    LoadBalancer,
    /// A router, a DHCP agent, an egress address and the like.
    Service,
}

impl Port {
    pub fn device(&self) -> Device<'_> {
        match (self.device_owner.as_str(), self.device_id.as_str()) {
            ("compute:kuryr" | "kuryr:container" | "trunk:subport", _) => Device::Pod,
            ("Octavia" | "neutron:LOADBALANCERV2", _) => Device::LoadBalancer,
            (owner, _) if !owner.is_empty() && !owner.starts_with("compute:") => Device::Service,
            (_, "") => Device::None,
            (_, id) => Device::Server(id),
        }
    }

    pub fn server(&self) -> Option<&str> {
        if let Device::Server(id) = self.device() { Some(id) } else { None }
    }
}

#[derive(Deserialize)]
pub struct Trunk {
    #[serde(flatten)]
    pub common: Common,
    pub project_id: String,
    pub port_id: String,
    #[serde(default)]
    sub_ports: Vec<Subport>,
}

#[derive(Deserialize)]
struct Subport {
    port_id: String,
}

impl Trunk {
    pub fn carries(&self, port: &str) -> bool {
        self.sub_ports.iter().any(|subport| subport.port_id == port)
    }
}

#[derive(Deserialize)]
pub struct Group {
    #[serde(flatten)]
    pub common: Common,
    pub project_id: String,
    pub security_group_rules: Vec<Rule>,
}

#[derive(Deserialize)]
pub struct Rule {
    pub id: String,
    pub remote_group_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Volume {
    #[serde(flatten)]
    pub common: Common,
    /// Policy may hide it from a member, who sees only the project's own volumes.
    #[serde(rename = "os-vol-tenant-attr:tenant_id")]
    pub project_id: Option<String>,
    /// In GiB.
    #[serde(default)]
    pub size: i64,
    pub attachments: Vec<Attachment>,
    /// `true` or `false`, as text.
    #[serde(default)]
    pub bootable: String,
    #[serde(default)]
    pub volume_image_metadata: SourceImage,
}

#[derive(Default, Deserialize)]
pub struct SourceImage {
    pub image_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Attachment {
    pub server_id: Option<String>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_time_without_a_zone_is_utc_and_a_bad_one_is_unknown() {
        let created = |record| Common::deserialize(record).unwrap().created_at();
        let noon = "2024-03-01T12:00:00Z".parse().ok();
        assert_eq!(created(json!({"id": "a", "created": "2024-03-01T12:00:00Z"})), noon);
        assert_eq!(created(json!({"id": "a", "created_at": "2024-03-01T12:00:00.000000"})), noon);
        assert_eq!(created(json!({"id": "a", "created_at": "yesterday"})), None);
    }
}
