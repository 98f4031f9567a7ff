//! Reads the objects of the tenant namespaces.

use futures::StreamExt;
use kube::Client;
use machineguard_cluster::{TenantApi, Unlisted, status_code};
use machineguard_engine::Engine;
use machineguard_model::{Kind, Object};

#[derive(Clone, Copy)]
pub struct Tenants<'a> {
    pub(crate) client: &'a Client,
    pub(crate) api: &'a TenantApi,
    pub(crate) engine: &'a Engine,
}

impl<'a> Tenants<'a> {
    pub fn new(client: &'a Client, api: &'a TenantApi, engine: &'a Engine) -> Self {
        Self { client, api, engine }
    }

    /// Every user may ask this, whereas a list is forbidden before it is found to be of no kind.
    pub async fn lack_machine_api(self) -> bool {
        let served = self.client.list_api_group_resources(&Kind::Machine.api_version()).await;
        served.is_err_and(|error| status_code(&error) == Some(404))
    }

    /// Hands over each object as it is now, linked if its kind is reviewed. Gives what it lacks.
    pub async fn each(self, kind: Kind, mut take: impl FnMut(Object)) -> Vec<Unlisted> {
        let (mut listing, mut unlisted) = (self.api.list([kind]), Vec::new());
        while let Some(listed) = listing.next().await {
            match listed {
                Ok(object) if kind.is_reviewed() => take(self.engine.linked(object)),
                Ok(object) => take(object),
                Err(gap) => unlisted.push(gap),
            }
        }
        unlisted
    }
}

/// Whether objects of `namespace` may be among those that were not listed.
pub(crate) fn concerns(unlisted: &Unlisted, namespace: &str) -> bool {
    unlisted.namespace.as_ref().is_none_or(|own| own == namespace)
}
