//! One Machine's instance in EC2. Every call here is one that the stock credentials may make.

mod balancers;
mod dry_run;
#[cfg(test)]
mod fixtures;
mod host;
mod instance;
mod launch;
mod lookups;
mod owner;
mod request;

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_ec2::types::{self as sdk, InstanceStateName};
pub(crate) use dry_run::DryRuns;
use instance::is_in;
use machineguard_cloud::{Compute, CreateError, Instance, Progress};
use machineguard_model::aws::Tags;
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::aws::Spec;
use machineguard_model::resource::ResourceKind;
use machineguard_model::{ClusterInfo, Object, ProviderSpec};
use owner::Owner;

use crate::owned::listing::{self, Selection};
use crate::owned::removal;
use crate::provider::AwsCloud;
use crate::queries::ec2::instance_by_id;
use crate::queries::records;
use crate::session::{Action, Ec2, Session};

#[async_trait]
impl Compute for AwsCloud {
    async fn location(&self) -> Result<String, Unknown> {
        let session = self.session().await?;
        Ok(instance::location(session.account_id().await?, session.region().as_ref()))
    }

    async fn find(&self, machine: &Object) -> Result<Vec<Instance>, Unknown> {
        let session = self.session().await?;
        let candidates = match recorded(&session.ec2, machine).await? {
            Some(recorded) => vec![recorded],
            None => named(&session.ec2, machine).await?,
        };
        let mut found = Vec::new();
        for own in candidates {
            // A deletion must not depend on more of the cloud than it has to.
            let domains = match own.vpc_id() {
                Some(vpc) if !machine.is_deleting() => lookups::domains(&session.ec2, vpc).await?,
                _ => Vec::new(),
            };
            found.push(instance::describe(&own, session.region().as_ref(), &domains));
        }
        Ok(found)
    }

    async fn create(
        &self,
        machine: &Object,
        cluster: &ClusterInfo,
        user_data: &[u8],
    ) -> Result<Progress<Instance>, CreateError> {
        launch::launch(self, machine, cluster, user_data).await
    }

    async fn maintain(
        &self,
        machine: &Object,
        cluster: &ClusterInfo,
        instance: &Instance,
    ) -> Result<(), Unknown> {
        let session = self.session().await?;
        let current = instance_by_id(&session.ec2, &instance.id).await?;
        let (Some(spec), Some(current)) = (spec_of(machine), &current) else { return Ok(()) };

        let present = records::tags(current.tags.clone());
        let mut missing = Owner::of(machine).tags(spec, cluster);
        missing.retain(|key, value| present.get(key) != Some(value));
        let tagged = add_tags(&session.ec2, &instance.id, &missing).await;
        // A target group refuses an instance in any other state.
        if is_in(current, &InstanceStateName::Running) {
            balancers::register(session, &spec.load_balancers, current).await?;
        }
        tagged
    }

    async fn delete(
        &self,
        machine: &Object,
        spared: &BTreeSet<String>,
    ) -> Result<Progress<()>, Unknown> {
        let session = self.session().await?;
        let is_due = |instance: &sdk::Instance| {
            !is_in(instance, &InstanceStateName::Terminated)
                && instance.instance_id().is_some_and(|id| !spared.contains(id))
        };
        let recorded = recorded(&session.ec2, machine).await?;
        if let Some(recorded) = recorded.as_ref().filter(|recorded| is_due(recorded)) {
            return terminate(session, machine, std::slice::from_ref(recorded)).await;
        }
        // Before the search, whose failure pauses every call to EC2.
        let host = if machine.instance_id().is_some_and(|id| spared.contains(id)) {
            Ok(Progress::Done(()))
        } else {
            host::release(&session.ec2, machine).await
        };
        let mut others = match named(&session.ec2, machine).await {
            // A duplicate is rare, and the search for leaks reports it.
            Err(_) if recorded.is_some() => Vec::new(),
            others => others?,
        };
        others.retain(is_due);
        if others.is_empty() { host } else { terminate(session, machine, &others).await }
    }
}

/// The volumes and the interface go with an instance.
async fn terminate(
    session: &Session,
    machine: &Object,
    instances: &[sdk::Instance],
) -> Result<Progress<()>, Unknown> {
    let load_balancers = spec_of(machine).map(|spec| &*spec.load_balancers).unwrap_or_default();
    for instance in instances {
        // First, since a terminated instance no longer says which address it had.
        balancers::deregister(session, load_balancers, instance).await?;
        if !is_in(instance, &InstanceStateName::ShuttingDown) {
            let id = instance.instance_id().unwrap_or_default();
            removal::remove(&session.ec2, ResourceKind::Instance, id).await?;
        }
    }
    let ids: Vec<&str> = instances.iter().filter_map(sdk::Instance::instance_id).collect();
    Ok(Progress::Waiting(format!("EC2 is terminating {}", ids.join(", "))))
}

fn spec_of(machine: &Object) -> Option<&Spec> {
    match &machine.launches.first()?.spec {
        ProviderSpec::Aws(spec) => Some(spec),
        _ => None,
    }
}

/// Asked for before any search: while one zone is disrupted, EC2 may answer only by id.
async fn recorded(ec2: &Ec2, machine: &Object) -> Result<Option<sdk::Instance>, Unknown> {
    let Some(id) = machine.bound_instance_id() else { return Ok(None) };
    Ok(instance_by_id(ec2, id).await?.filter(|instance| Owner::of(machine).owns(instance)))
}

async fn named(ec2: &Ec2, machine: &Object) -> Result<Vec<sdk::Instance>, Unknown> {
    let name = Selection::AnyOf("tag:Name", std::slice::from_ref(&machine.metadata.name));
    Ok(Owner::of(machine).select(listing::instances(ec2, name).await?))
}

async fn add_tags(ec2: &Ec2, resource: &str, tags: &Tags) -> Result<(), Unknown> {
    const ACTION: Action = Action::required("ec2:CreateTags");
    if tags.is_empty() {
        return Ok(());
    }
    let call = ec2.client.create_tags().resources(resource).set_tags(Some(request::sdk_tags(tags)));
    ec2.get(ACTION, call.send(), |_| Some(())).await
}
