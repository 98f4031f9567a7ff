//! What is read of a NodePool and a HostedCluster.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{aws, openstack};
use crate::Platform;
use crate::cluster_api::{at, read_at};

#[derive(Clone, Debug, PartialEq)]
pub struct NodePool {
    pub cluster_name: String,
    pub platform: Option<Platform>,
    pub auto_scaling: Option<AutoScaling>,
    current_replicas: i32,
    pub(super) paused_until: PausedUntil,
    pub(super) aws: aws::Pool,
    pub(super) openstack: openstack::Pool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct AutoScaling {
    pub min: i32,
    pub max: i32,
}

impl NodePool {
    pub(crate) fn read(raw: &Value) -> Self {
        Self {
            cluster_name: read_at(raw, "/spec/clusterName"),
            platform: platform(raw),
            auto_scaling: read_at(raw, "/spec/autoScaling"),
            current_replicas: read_at(raw, "/status/replicas"),
            paused_until: PausedUntil::read(raw),
            aws: aws::Pool::read(raw),
            openstack: openstack::Pool::read(raw),
        }
    }

    /// With neither replicas nor bounds, it has no machines.
    pub(crate) fn wanted_machines(&self, replicas: Option<i32>) -> i32 {
        let within = |bounds: AutoScaling| self.current_replicas.min(bounds.max).max(bounds.min);
        self.auto_scaling.map(within).or(replicas).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct HostedCluster {
    pub infra_id: String,
    pub platform: Option<Platform>,
    pub(super) paused_until: PausedUntil,
    pub aws_account: Option<String>,
    pub(super) aws: aws::Cluster,
    pub(super) openstack: openstack::Cluster,
}

impl HostedCluster {
    pub(crate) fn read(raw: &Value) -> Self {
        Self {
            infra_id: read_at(raw, "/spec/infraID"),
            platform: platform(raw),
            paused_until: PausedUntil::read(raw),
            aws_account: super::identity::aws_account(raw),
            aws: aws::Cluster::read(raw),
            openstack: openstack::Cluster::read(raw),
        }
    }
}

fn platform(raw: &Value) -> Option<Platform> {
    at(raw, "/spec/platform/type").as_str()?.parse().ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PausedUntil(Option<Timestamp>);

impl PausedUntil {
    fn read(raw: &Value) -> Self {
        Self(match at(raw, "/spec/pausedUntil").as_str().unwrap_or_default() {
            // Go's `ParseBool`.
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(Timestamp::MAX),
            time => time.parse().ok(),
        })
    }

    pub fn holds_at(self, now: Timestamp) -> bool {
        self.0.is_some_and(|until| now < until)
    }
}
