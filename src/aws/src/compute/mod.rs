//! One Machine's instance in EC2. Every call here is one that the stock credentials may make.

mod balancers;
#[cfg(test)]
mod fixtures;
mod host;
mod instance;
mod launch;
mod lookups;
mod owner;
mod request;

use async_trait::async_trait;
use aws_sdk_ec2::types::{self as sdk, InstanceStateName};
use machineguard_engine::{Compute, CreateError, Instance, Progress};
use machineguard_model::aws::{Spec, Tags};
use machineguard_model::facts::Unknown;
use machineguard_model::resource::ResourceKind;
use machineguard_model::{ClusterInfo, Object, ProviderSpec};

use crate::estate::listing::{self, Selection};
use crate::estate::removal;
use crate::provider::AwsCloud;
use crate::queries::records;
use crate::session::{Action, Ec2};
use instance::is_in;
use owner::Owner;

#[async_trait]
impl Compute for AwsCloud {
    async fn find(&self, machine: &Object) -> Result<Vec<Instance>, Unknown> {
        let session = self.session().await?;
        let mut found = Vec::new();
        for own in own_instances(&session.ec2, machine).await? {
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
        launch::launch(self.session().await?, machine, cluster, user_data).await
    }

    async fn maintain(
        &self,
        machine: &Object,
        cluster: &ClusterInfo,
        instance: &Instance,
    ) -> Result<(), Unknown> {
        let session = self.session().await?;
        let current = instances_with(&session.ec2, "instance-id", &instance.id).await?;
        let current = current.iter().find(|it| it.instance_id() == Some(&instance.id));
        let (Some(spec), Some(current)) = (spec_of(machine), current) else { return Ok(()) };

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

    async fn delete(&self, machine: &Object) -> Result<Progress<()>, Unknown> {
        let session = self.session().await?;
        let mut own = own_instances(&session.ec2, machine).await?;
        own.retain(|instance| !is_in(instance, &InstanceStateName::Terminated));

        let load_balancers = spec_of(machine).map(|spec| &*spec.load_balancers).unwrap_or_default();
        for instance in &own {
            // First, since a terminated instance no longer says which address it had.
            balancers::deregister(session, load_balancers, instance).await?;
            if !is_in(instance, &InstanceStateName::ShuttingDown) {
                let id = instance.instance_id().unwrap_or_default();
                removal::remove(&session.ec2, ResourceKind::Instance, id).await?;
            }
        }
        // The volumes and the interface go with the instance.
        let ids: Vec<&str> = own.iter().filter_map(sdk::Instance::instance_id).collect();
        Ok(if own.is_empty() {
            host::release(&session.ec2, machine).await?
        } else {
            Progress::Waiting(format!("EC2 is terminating {}", ids.join(", ")))
        })
    }
}

fn spec_of(machine: &Object) -> Option<&Spec> {
    match &machine.launches.first()?.spec {
        ProviderSpec::Aws(spec) => Some(spec),
        ProviderSpec::OpenStack(_) => None,
    }
}

async fn own_instances(ec2: &Ec2, machine: &Object) -> Result<Vec<sdk::Instance>, Unknown> {
    let mut candidates = instances_with(ec2, "tag:Name", &machine.metadata.name).await?;
    let recorded = machine.status.provider_status.instance_id.as_str();
    if !candidates.iter().any(|instance| instance.instance_id() == Some(recorded)) {
        candidates.extend(instances_with(ec2, "instance-id", recorded).await?);
    }
    Ok(Owner::of(machine).select(candidates))
}

/// By a filter even for an id: asked for by id, EC2 refuses one that is malformed.
async fn instances_with(
    ec2: &Ec2,
    filter: &'static str,
    value: &str,
) -> Result<Vec<sdk::Instance>, Unknown> {
    if value.is_empty() {
        return Ok(Vec::new());
    }
    listing::instances(ec2, Selection::AnyOf(filter, &[value.to_owned()])).await
}

async fn add_tags(ec2: &Ec2, resource: &str, tags: &Tags) -> Result<(), Unknown> {
    const ACTION: Action = Action::required("ec2:CreateTags");
    if tags.is_empty() {
        return Ok(());
    }
    let call = ec2.client.create_tags().resources(resource).set_tags(Some(request::sdk_tags(tags)));
    ec2.get(ACTION, call.send(), |_| Some(())).await
}
