//! What a HyperShift HostedControlPlane says, and how much of a plan may be done for it.

use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use kube::api::DynamicObject;
use machineguard_model::resource::{Owner, ResourceKind};
use machineguard_model::{Account, Platform, SecretRef, machine_api};
use serde_json::Value;

use super::{Plan, Step};
use crate::age::is_recent;
use crate::leaks::{Claims, Error, list_anywhere};

pub const HYPERSHIFT_GROUP: &str = "hypershift.openshift.io";

#[derive(Clone, Debug)]
pub struct HostedCluster {
    pub owner: Owner,
    /// With the region or `clouds.yaml` entry. `None` on other platforms.
    cloud: Option<(Platform, String)>,
    deleting_since: Option<Timestamp>,
    paused: bool,
}

impl HostedCluster {
    pub fn new(control_plane: &DynamicObject) -> Self {
        let DynamicObject { metadata, data, .. } = control_plane;
        let text = |pointer| data.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let scope = |platform| match platform {
            Platform::Aws => text("/spec/platform/aws/region"),
            Platform::OpenStack => text("/spec/platform/openstack/identityRef/cloudName"),
        };
        let platform = text("/spec/platform/type").parse().ok();
        Self {
            owner: Owner::new(text("/spec/infraID"), metadata.namespace.as_slice()),
            cloud: platform.map(|platform| (platform, scope(platform).to_owned())),
            deleting_since: metadata.deletion_timestamp.as_ref().map(|time| time.0),
            paused: !matches!(text("/spec/pausedUntil"), "" | "false"),
        }
    }

    /// Every HostedControlPlane and HostedCluster. The latter has the same fields, and remakes a
    /// control plane that was deleted by mistake.
    pub async fn list(client: &Client) -> Result<Vec<Self>, Error> {
        let mut all = Vec::new();
        for kind in ["HostedControlPlane", "HostedCluster"] {
            all.extend(list_anywhere(client, HYPERSHIFT_GROUP, kind).await?.iter().map(Self::new));
        }
        Ok(all)
    }

    pub(super) fn lives_as(&self, infra_id: &str) -> bool {
        self.owner.infra_id == infra_id && self.deleting_since.is_none()
    }

    pub fn is_stuck(&self, after: Duration, now: Timestamp) -> bool {
        self.deleting_since.is_some_and(|since| !is_recent(since, after, now))
    }

    /// With a Secret of ours, by default the Machine API's. `None` if there is nothing to look for.
    pub fn account(&self, namespace: &str, secret: Option<&str>) -> Option<Account> {
        let (platform, scope) = self.cloud.clone().filter(|_| !self.owner.infra_id.is_empty())?;
        let name = secret.unwrap_or(match platform {
            Platform::Aws => machine_api::aws::DEFAULT_CREDENTIALS,
            Platform::OpenStack => machine_api::openstack::DEFAULT_CREDENTIALS,
        });
        let secret = SecretRef { namespace: namespace.to_owned(), name: name.to_owned() };
        Some(Account::new(platform, secret, scope))
    }

    /// Why nothing may be removed, given [`Self::list`] and the management cluster.
    pub fn objection(
        &self,
        all: &[Self],
        management_id: Option<&str>,
        claims: &Claims,
        plan: &Plan,
        is_stuck: impl Fn(&Self) -> bool,
    ) -> Option<&'static str> {
        let id = self.owner.infra_id.as_str();
        let mut with_same_id = all.iter().filter(|other| other.owner.infra_id == id);
        if management_id.is_none_or(str::is_empty) {
            Some("the management cluster's id is unknown (pass --infra-id)")
        } else if management_id == Some(id) || claims.machines_of(id) > 0 {
            Some("the management cluster has the same id")
        } else if !plan.running_masters.is_empty() {
            Some("control-plane instances with that id are running, and a hosted cluster has none")
        } else if with_same_id.clone().next().is_none() {
            Some("the control plane has gone")
        } else if !with_same_id.clone().all(is_stuck) {
            Some("a HostedCluster or another HostedControlPlane has the same id and is not stuck")
        } else {
            with_same_id.any(|other| other.paused).then_some("the control plane is paused")
        }
    }

    /// The steps that free the groups; groups and volumes are HyperShift's to delete. An instance's
    /// parts are not counted against `limit`, as an unmarked one cannot be recognised later.
    pub fn cleanup_steps(plan: &Plan, limit: usize) -> Vec<Step> {
        let mut chosen: Vec<Step> = Vec::new();
        let mut counted = 0;
        for step in plan.steps.iter().filter(|it| it.resource().kind <= ResourceKind::Interface) {
            let Step::Delete { after, .. } = step else { continue };
            let is_chosen = |id: &String| chosen.iter().any(|step| step.resource().id == *id);
            counted += usize::from(after.is_empty());
            let fits =
                if after.is_empty() { counted <= limit } else { after.iter().all(is_chosen) };
            if fits {
                chosen.push(step.clone());
            }
        }
        chosen
    }
}
