//! What a rule is told about the request.

use std::sync::OnceLock;

use jiff::Timestamp;
use machineguard_model::cluster_api::Idle;
use machineguard_model::{Behaviour, ClusterInfo, Kind, Object, Plan};
use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Create,
    Update {
        old: &'a Object,
    },
    Delete,
    /// The object as it is stored, with nothing asked of it.
    None,
}

#[derive(Clone, Copy)]
pub struct ReviewInput<'a> {
    pub object: &'a Object,
    /// Of `object`. They are made when a rule first needs them, once for all passes of a review.
    pub plans: &'a OnceLock<Vec<Plan>>,
    pub change: Change<'a>,
    pub cluster: &'a ClusterInfo,
    pub by_controller: bool,
    /// Whether the API server waits for the verdict.
    pub is_admission: bool,
    pub now: Timestamp,
}

impl<'a> ReviewInput<'a> {
    /// One for each of the object's launches.
    pub fn plans(&self) -> &'a [Plan] {
        self.plans.get_or_init(|| self.object.plans(self.cluster))
    }

    pub fn old(&self) -> Option<&'a Object> {
        match self.change {
            Change::Update { old } => Some(old),
            _ => None,
        }
    }

    /// Whether the object is a Machine that was launched, if only before it was restored. The older
    /// OpenStack provider sets no providerID, and a backup has no status.
    pub fn was_launched(&self) -> bool {
        let object = self.object;
        let is_own = |copy: Value| copy.pointer("/metadata/name") == Some(&object.name().into());
        object.was_provisioned()
            || object.idle() == Some(Idle::Launched)
            || (self.cluster.may_have(Behaviour::OpenStackDestroysServerOnEdit)
                && object.kind == Kind::Machine
                && object.providers_copy().is_some_and(is_own))
    }

    /// The stored Machine, if this is an update of one that has an instance.
    pub(crate) fn live_machine(&self) -> Option<&'a Object> {
        // From 4.10 the server-id annotation alone was copied from another Machine's manifest.
        let annotation_counts = self.cluster.may_have(Behaviour::OpenStackDestroysServerOnEdit);
        let is_live = |old: &Object| {
            if annotation_counts { old.has_instance() } else { old.was_provisioned() }
        };
        self.old().filter(|old| old.kind == Kind::Machine && is_live(old))
    }

    /// How many more Machines the change asks for.
    pub fn added_machines(&self) -> i64 {
        match self.change {
            Change::Create => self.object.wanted_machines(),
            Change::Update { old } => self.object.wanted_machines() - old.wanted_machines(),
            Change::Delete | Change::None => 0,
        }
        .max(0)
    }

    /// `object` at rest, in the same cluster.
    pub fn stored<'b>(&self, object: &'b Object, plans: &'b OnceLock<Vec<Plan>>) -> ReviewInput<'b>
    where
        'a: 'b,
    {
        ReviewInput { object, plans, change: Change::None, ..*self }
    }
}

/// All that a rule about a plan knows beside the cloud's facts. It has no object and no release.
#[derive(Clone, Copy)]
pub struct PlanInput<'a> {
    pub plan: &'a Plan,
    pub now: Timestamp,
    pub was_launched: bool,
    pub instance: Option<LiveInstance<'a>>,
    pub wanted_machines: i64,
    /// Those that the request launches from this plan.
    pub added_machines: i64,
    /// A full path. `None` for a single Machine.
    pub replicas_field: Option<&'static str>,
}

/// The instance of the Machine that the request edits.
#[derive(Clone, Copy)]
pub struct LiveInstance<'a> {
    pub id: &'a str,
    /// Whether the provider's own record says that it was launched from this very spec.
    pub is_as_recorded: bool,
}
