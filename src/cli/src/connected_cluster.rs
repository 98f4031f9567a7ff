//! A cluster as a command reads it: once, at the start.

use std::sync::Arc;

use anyhow::ensure;
use jiff::Timestamp;
use kube::Client;
use machineguard_cluster::{CloudProxy, ClusterArgs, Connection, LiveCluster};
use machineguard_engine::{ClusterView, Engine};
use machineguard_model::Object;
use machineguard_model::facts::Unknown;
use machineguard_model::names::DEFAULT_NAMESPACE;
use machineguard_model::text::quoted;
use machineguard_operations::tenant_objects::{TenantObjects, Unread};

use crate::cluster_name::ClusterName;
use crate::output;
use crate::setup::LiveSources;

/// A cluster that has answered, as it was then.
#[derive(Clone)]
pub struct ConnectedCluster {
    pub client: Client,
    pub name: ClusterName,
    pub view: Arc<LiveCluster>,
    /// What could not be read, and bears on every verdict.
    pub read_failures: Vec<Unknown>,
    /// It has Cluster API or HyperShift in its place.
    pub lacks_machine_api: bool,
    /// Ages count from this: when it answered, or when it was gathered.
    pub now: Timestamp,
}

impl ConnectedCluster {
    pub async fn read(connection: Connection, args: &ClusterArgs) -> anyhow::Result<Self> {
        let Connection { client, context } = connection;
        let view =
            Arc::new(LiveCluster::read(&client, &args.for_command(), CloudProxy::Own).await?);
        let infra_id = view.info().infra_id.clone();
        let name = ClusterName { context, infra_id, ..ClusterName::default() };
        let lacks_machine_api =
            args.namespaces.is_empty() || view.tenant_api().stands_alone().await;
        let is_named = !args.tenant_namespaces.is_empty() || args.namespace() != DEFAULT_NAMESPACE;
        if lacks_machine_api && !is_named {
            view.read_namespace(client.default_namespace()).await;
        }
        let (read_failures, now) = (read_failures(&view), Timestamp::now());
        Ok(Self { client, name, view, read_failures, lacks_machine_api, now })
    }

    /// Those of the Machine API. Without it, a listing may be refused before it is found to be empty.
    pub async fn own_objects(&self, sources: &LiveSources) -> anyhow::Result<Vec<Object>> {
        if self.lacks_machine_api {
            return Ok(Vec::new());
        }
        Ok(sources.claim_source(&self.client).objects(&self.view.info()).await?)
    }

    /// The same with those of Cluster API and HyperShift, which `engine` links.
    pub async fn all_objects(
        &self,
        sources: &LiveSources,
        engine: &Engine,
    ) -> anyhow::Result<Vec<Object>> {
        let mut all = self.own_objects(sources).await?;
        let TenantObjects { objects, failures } =
            TenantObjects::read(self.view.tenant_api(), engine, &all).await;
        ensure!(failures.is_empty(), "{}", failures.join("; "));
        all.extend(objects);
        Ok(all)
    }

    /// The Machine API's namespaces, of which it may have none.
    pub fn namespaces<'a>(&self, flags: &'a ClusterArgs) -> &'a [String] {
        if self.lacks_machine_api { &[] } else { &flags.namespaces }
    }

    /// Who came for the Machine API needs no right to other kinds.
    pub fn is_asked_about_tenants(&self, flags: &ClusterArgs) -> bool {
        !flags.tenant_namespaces.is_empty() || self.lacks_machine_api
    }

    /// What makes machines beside `objects`, which were read. `None` for a gathering, which
    /// cannot tell.
    pub async fn unread<'a>(
        &self,
        flags: &ClusterArgs,
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> Option<Unread> {
        if self.name.gathering.is_some() {
            return None;
        }
        let scope = self.view.tenant_api().scope();
        Some(Unread::find(&self.client, &scope, self.namespaces(flags), objects).await)
    }
}

/// Also warns of the policies that were read, and are invalid.
fn read_failures(cluster: &LiveCluster) -> Vec<Unknown> {
    let policies = cluster.policy_watch().current();
    for (name, _) in policies.stored.iter().filter(|(_, it)| it.compiled.is_err()) {
        let name = quoted(name);
        output::warn(format!("the cluster's MachinePolicy {name} is invalid, and ignored"));
    }
    let unapplied = policies.unreadable.iter().map(|why| {
        Unknown::new(why.cause, format!("the cluster's policies are not applied: {}", why.detail))
    });
    unapplied.chain(cluster.unreported_failures()).collect()
}
