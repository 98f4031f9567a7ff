//! One Machine, one instance: what the actuator needs of a cloud. Nothing here is cached.
//!
//! Every method may be cut off after any write and called again, by this process or another, and
//! must then leave no duplicate and no leak. None waits for the cloud to finish something.

use std::collections::BTreeSet;

use async_trait::async_trait;
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::Address;
use machineguard_model::{ClusterInfo, Object};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: String,
    /// Nova's name, or EC2's `Name` tag.
    pub name: String,
    /// As [`Compute::location`] gives it, unless the cloud no longer says.
    pub location: Option<String>,
    /// For `spec.providerID`.
    pub provider_id: String,
    /// In the cloud's own words, for the instance-state annotation.
    pub state: String,
    pub stage: Stage,
    pub region: String,
    pub zone: String,
    /// The instance type or flavor, for the instance-type label.
    pub size: String,
    /// In the stock provider's order.
    pub addresses: Vec<Address>,
    /// A Spot instance.
    pub interruptible: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Starting,
    /// Running, stopped, or anything else that the instance can come back from.
    Started,
    /// With the cloud's reason, such as Nova's fault.
    Broken(String),
    /// Being deleted, or terminated and still listed.
    Ended,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress<T> {
    Done(T),
    /// What the cloud is busy with. Call again.
    Waiting(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CreateError {
    /// The stock provider honours this providerSpec field, and we cannot. Nothing was created.
    Unsupported { field: String, reason: String },
    /// The cloud clearly refused the spec itself, and would again. Quota and capacity are not this.
    Invalid(String),
    /// The Machine's client token was used with other parameters, by an attempt that may or may
    /// not have launched an instance.
    TokenTaken,
    /// An earlier attempt launched an instance, which has ended.
    Ended,
    /// Anything that may pass.
    Passing(Unknown),
}

impl From<Unknown> for CreateError {
    fn from(unknown: Unknown) -> Self {
        Self::Passing(unknown)
    }
}

#[async_trait]
pub trait Compute: Send + Sync {
    /// The account or project, and the region, that these credentials look in.
    async fn location(&self) -> Result<String, Unknown>;

    /// The instances that may be the Machine's, with the recorded one first. Duplicates of that one
    /// may be left out.
    async fn find(&self, machine: &Object) -> Result<Vec<Instance>, Unknown>;

    /// Creates the instance and what it needs, reusing what an earlier attempt left.
    async fn create(
        &self,
        machine: &Object,
        cluster: &ClusterInfo,
        user_data: &[u8],
    ) -> Result<Progress<Instance>, CreateError>;

    /// Applies what can be applied in place, such as tags and load-balancer registration. Writes
    /// only what differs, destroys nothing, and never needs the image.
    async fn maintain(
        &self,
        machine: &Object,
        cluster: &ClusterInfo,
        instance: &Instance,
    ) -> Result<(), Unknown>;

    /// Deletes the Machine's instances and what was made for them, from its name, ids and
    /// credentials alone. Done only when the cloud confirms that nothing is left. The instances
    /// whose ids are in `spared` stay, with their parts.
    async fn delete(
        &self,
        machine: &Object,
        spared: &BTreeSet<String>,
    ) -> Result<Progress<()>, Unknown>;
}
