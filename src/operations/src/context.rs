//! What the reconciler's jobs work with.

use std::future::ready;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use kube::api::DynamicObject;
use kube::{Client, Resource};
use machineguard_cluster::events::{self, Recorder, Topic};
use machineguard_cluster::{Error, LiveCluster, cannot, resources, status_code};
use machineguard_engine::Engine;
use machineguard_model::{ClusterInfo, Kind, Object, names};

use crate::Tenants;
use crate::leaks::ClusterClaimSource;

pub struct Context {
    pub client: Client,
    pub cluster: Arc<LiveCluster>,
    pub engine: Engine,
    /// The Machine API namespaces.
    pub namespaces: Vec<String>,
    pub events: Recorder,
}

impl Context {
    pub fn cluster_info(&self) -> Arc<ClusterInfo> {
        self.engine.view().info()
    }

    pub fn tenants(&self) -> Tenants<'_> {
        Tenants::new(&self.client, self.cluster.tenant_api(), &self.engine)
    }

    pub fn claim_source(&self) -> ClusterClaimSource<'_> {
        ClusterClaimSource { client: &self.client, namespaces: &self.namespaces }
    }

    /// Where the Secrets are that flags name.
    pub fn first_namespace(&self) -> &str {
        self.namespaces.first().map_or(names::DEFAULT_NAMESPACE, String::as_str)
    }

    /// What concerns no one object is said of the Infrastructure.
    pub fn cluster_events(&self, topic: &str) -> Topic<'_> {
        let kind = resources::config_resource("Infrastructure");
        self.events.topic(&DynamicObject::new("cluster", &kind).object_ref(&kind), topic)
    }

    pub fn events_of(&self, object: &Object, topic: &str) -> Topic<'_> {
        self.events.topic(&events::reference(object), topic)
    }

    /// The object as it is now.
    pub async fn get(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Object>, Error> {
        let cluster = self.cluster_info();
        let object = resources::get_object(&self.client, kind, namespace, name, &cluster).await;
        object.map_err(cannot(format!("read {} {name}", kind.as_str())))
    }

    /// Every object of a kind, a few at a time. A kind that is not installed has none.
    pub fn list(&self, kind: Kind, namespace: &str) -> BoxStream<'static, Result<Object, Error>> {
        resources::list_objects(&self.client, kind, namespace, self.cluster_info())
            .take_while(|object| ready(object.as_ref().err().and_then(status_code) != Some(404)))
            .map_err(cannot(format!("list {}s in {namespace}", kind.as_str())))
            .boxed()
    }
}
