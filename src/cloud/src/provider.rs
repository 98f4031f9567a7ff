//! What each cloud's crate implements.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use machineguard_model::facts::{Answer, Cause, Query, Unknown};
use machineguard_model::instance::Wanted;
use machineguard_model::resource::LaunchedInstance;
use machineguard_model::{Account, ClusterInfo, Platform, Secret};

use crate::Statuses;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credentials {
    /// The Secret that a spec names, and the cluster's CA bundle (PEM) for its cloud. It is data:
    /// nothing in it may run a program, read a file or reach for the process's own credentials.
    Secret { secret: Arc<Secret>, ca_bundle: Option<Arc<str>> },
    /// The user's own AWS profile or `clouds.yaml`.
    Ambient,
    /// The same, in place of those of CAPA's controller. An identity's roles are assumed with them.
    AmbientForController,
}

pub trait Provider: Send + Sync {
    fn serves(&self, platform: Platform) -> bool;

    /// Must not block: reading files, loading trust roots and logging in wait for the first query.
    /// Called again whenever the credentials or what is known of the cluster change.
    fn connect(
        &self,
        account: &Account,
        credentials: Credentials,
        cluster: &ClusterInfo,
    ) -> Result<Arc<dyn Cloud>, Unknown>;
}

/// One account's view of one region.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// Absent only when the cloud clearly said so, and a listing only when every page was read.
    async fn answer(&self, query: &Query) -> Result<Answer, Unknown>;

    /// An entry for each of `wanted`, from as few calls as the cloud allows. A listing never proves
    /// that an instance is absent.
    async fn instance_statuses(&self, _wanted: &[Wanted]) -> Result<Statuses, Unknown> {
        Err(Unknown::new(Cause::NotCovered, "the states of instances are not recorded"))
    }

    /// Whether it logs in exactly as the machine controller does, so that a refusal is theirs too.
    fn has_controllers_login(&self) -> bool {
        false
    }

    /// Logs in again, since a token outlives the password that it was issued for.
    async fn renew_login(&self) -> Result<(), Unknown> {
        Ok(())
    }

    /// When an inventory was taken, if it says.
    fn recorded_at(&self) -> Option<Timestamp> {
        None
    }

    /// An inventory's stand-in for [`crate::Compute::location`], if it has the account.
    fn recorded_location(&self) -> Option<String> {
        None
    }

    /// Those that an inventory has, which are seldom all.
    fn recorded_instances(&self) -> Vec<LaunchedInstance> {
        Vec::new()
    }

    /// For messages: `region us-east-1`, `project openshift`.
    fn place(&self) -> String;

    /// The service that answers `query`, if no launch needs it. Once that service has kept a
    /// caller waiting in vain, nobody waits for it until it answers again.
    fn optional_service(&self, _query: &Query) -> Option<&'static str> {
        None
    }

    /// `None` for a cloud that is only recorded.
    fn compute(&self) -> Option<&dyn crate::Compute> {
        None
    }

    /// `None` for a cloud that is only recorded.
    fn owned_resources(&self) -> Option<&dyn crate::OwnedResources> {
        None
    }

    /// `None` for a cloud that is only recorded.
    fn image_protection(&self) -> Option<&dyn crate::ImageProtection> {
        None
    }
}
