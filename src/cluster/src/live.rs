//! The engine's view of a real cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1 as core;
use kube::api::DynamicObject;
use kube::{Api, Client};
use machineguard_engine::ClusterView;
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::{ClusterInfo, Kind, Object, Platform, Secret, SecretRef, Version};
use machineguard_policy::Policies;

use crate::mirror::Mirror;
use crate::{ClusterArgs, Error, PolicyWatch, info, resources, status_code};

const START_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    /// List once, for a command.
    Once,
    /// Watch, for a server.
    Changes,
}

pub struct LiveCluster {
    info: Mutex<Arc<ClusterInfo>>,
    version: Mirror<Option<Version>>,
    ca_bundles: BTreeMap<Platform, Mirror<Option<Arc<str>>>>,
    namespaces: BTreeMap<String, Namespace>,
    policies: PolicyWatch,
}

struct Namespace {
    secrets: Mirror<Arc<Secret>>,
    sets: [Mirror<Arc<Object>>; 2],
}

impl LiveCluster {
    /// Returns once everything has been listed or refused.
    pub async fn start(client: &Client, args: &ClusterArgs, follow: Follow) -> Result<Self, Error> {
        let start = async {
            let cluster = Self::mirror(
                client,
                args,
                Arc::new(args.complete(infrastructure(client).await?)),
                follow,
            );
            cluster.version.settled().await;
            cluster.policies.until(|_| true).await;
            join_all(cluster.ca_bundles.values().map(Mirror::settled)).await;
            join_all(cluster.namespaces.values().map(|namespace| namespace.secrets.settled()))
                .await;
            join_all(
                cluster
                    .namespaces
                    .values()
                    .flat_map(|namespace| &namespace.sets)
                    .map(Mirror::settled),
            )
            .await;
            Ok(cluster)
        };
        tokio::time::timeout(START_TIMEOUT, start).await.map_err(|_| Error::Timeout)?
    }

    pub fn policy_watch(&self) -> &PolicyWatch {
        &self.policies
    }

    fn mirror(client: &Client, args: &ClusterArgs, info: Arc<ClusterInfo>, follow: Follow) -> Self {
        let versions = resources::config_api(client, "ClusterVersion");
        let version = Mirror::start(
            "ClusterVersion".to_owned(),
            versions,
            Some("version"),
            follow,
            |object: DynamicObject| info::version(&object.data),
        );
        let ca_bundle = |platform| {
            let (namespace, name) = ca_bundle_location(platform);
            let keep = |map: core::ConfigMap| {
                map.data?
                    .remove("ca-bundle.pem")
                    .filter(|pem| !pem.trim().is_empty())
                    .map(Arc::from)
            };
            (
                platform,
                Mirror::start(
                    format!("ConfigMap {namespace}/{name}"),
                    Api::namespaced(client.clone(), namespace),
                    Some(name),
                    follow,
                    keep,
                ),
            )
        };
        let platforms = Platform::ALL
            .into_iter()
            .filter(|platform| info.platform.is_none_or(|own| own == *platform));
        let namespace = |name: &String| {
            let sets = [Kind::MachineSet, Kind::ControlPlaneMachineSet].map(|kind| {
                let info = Arc::clone(&info);
                let keep = move |stored| Arc::new(resources::to_object(kind, stored, &info));
                Mirror::start(
                    format!("{}s in {name}", kind.as_str()),
                    resources::machine_api(client, kind, name),
                    None,
                    follow,
                    keep,
                )
            });
            let secrets = Mirror::start(
                format!("Secrets in {name}"),
                Api::namespaced(client.clone(), name),
                None,
                follow,
                credentials_only,
            );
            (name.clone(), Namespace { secrets, sets })
        };
        Self {
            version,
            ca_bundles: platforms.map(ca_bundle).collect(),
            namespaces: args.namespaces.iter().map(namespace).collect(),
            policies: PolicyWatch::start(client, follow),
            info: Mutex::new(info),
        }
    }
}

async fn infrastructure(client: &Client) -> Result<ClusterInfo, Error> {
    match resources::config_api(client, "Infrastructure").get("cluster").await {
        Ok(object) => Ok(info::from_infrastructure(&object.data)),
        Err(error) if status_code(&error) == Some(404) => Ok(ClusterInfo::default()),
        Err(error) if status_code(&error) == Some(403) => {
            tracing::warn!(
                "not permitted to read Infrastructure; only the flags describe the cluster"
            );
            Ok(ClusterInfo::default())
        }
        Err(error) => Err(Error::Read { what: "Infrastructure", source: Box::new(error) }),
    }
}

fn ca_bundle_location(platform: Platform) -> (&'static str, &'static str) {
    match platform {
        Platform::Aws => ("openshift-config-managed", "kube-cloud-config"),
        Platform::OpenStack => ("openshift-config", "cloud-provider-config"),
    }
}

/// Keeps every key, but only the values that a cloud client reads. TLS keys and user data go.
fn credentials_only(secret: core::Secret) -> Arc<Secret> {
    let wanted = |key: &str| {
        matches!(key, "credentials" | "clouds.yaml" | "cacert") || key.starts_with("aws_")
    };
    let entries = secret.data.into_iter().flatten();
    Arc::new(
        entries
            .map(|(key, value)| if wanted(&key) { (key, value.0) } else { (key, Vec::new()) })
            .collect(),
    )
}

fn found<T>(fact: Fact<Option<T>>) -> Option<T> {
    match fact {
        Fact::Found(value) => value,
        Fact::Absent | Fact::Unknown(_) => None,
    }
}

impl ClusterView for LiveCluster {
    fn info(&self) -> Arc<ClusterInfo> {
        let version = found(self.version.get("version"));
        let mut info = self.info.lock().unwrap_or_else(PoisonError::into_inner);
        if info.version != version {
            Arc::make_mut(&mut info).version = version;
        }
        Arc::clone(&info)
    }

    fn secret(&self, secret: &SecretRef) -> Fact<Arc<Secret>> {
        match self.namespaces.get(&secret.namespace) {
            Some(namespace) => namespace.secrets.get(&secret.name),
            None => {
                let detail = format!(
                    "Secrets are not read in namespace {}",
                    machineguard_model::text::quoted(&secret.namespace)
                );
                Fact::Unknown(Unknown::new(Cause::Credentials, detail))
            }
        }
    }

    fn ca_bundle(&self, platform: Platform) -> Option<Arc<str>> {
        found(self.ca_bundles.get(&platform)?.get(ca_bundle_location(platform).1))
    }

    fn policies(&self) -> Arc<Policies> {
        Arc::clone(&self.policies.current().valid)
    }

    fn sets(&self, namespace: &str) -> Vec<Arc<Object>> {
        self.namespaces
            .get(namespace)
            .into_iter()
            .flat_map(|namespace| &namespace.sets)
            .flat_map(Mirror::all)
            .collect()
    }
}
