//! An inventory in the place of a cloud's client.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use machineguard_model::facts::{Answer, Query, Unknown};
use machineguard_model::instance::{Status, Wanted};
use machineguard_model::resource::LaunchedInstance;
use machineguard_model::{Account, ClusterInfo, Platform};

use super::{Inventory, not_covered};
use crate::{Cloud, Credentials, Provider, Statuses};

impl Provider for Arc<Inventory> {
    fn serves(&self, _: Platform) -> bool {
        true
    }

    fn connect(
        &self,
        account: &Account,
        _: Credentials,
        _: &ClusterInfo,
    ) -> Result<Arc<dyn Cloud>, Unknown> {
        Ok(Arc::new((Arc::clone(self), account.clone())))
    }
}

#[async_trait::async_trait]
impl Cloud for (Arc<Inventory>, Account) {
    async fn answer(&self, query: &Query) -> Result<Answer, Unknown> {
        self.0.answer(&self.1, query)
    }

    /// Only a record says that an instance is gone. One without a record may be newer than the file.
    async fn instance_statuses(&self, wanted: &[Wanted]) -> Result<Statuses, Unknown> {
        let (inventory, account) = self;
        let recorded: HashMap<_, _> = match account.platform {
            Platform::Aws => (inventory.region(account).into_iter())
                .flat_map(|region| region.instances.iter().flatten())
                .map(|it| (&it.id, Status::new(&it.state, &it.reason)))
                .collect(),
            Platform::OpenStack => (inventory.project(account).into_iter())
                .flat_map(|project| project.servers.iter().flatten())
                .map(|it| (&it.id, Status::new(&it.status, &it.reason)))
                .collect(),
        };
        let status = |Wanted { id, .. }: &Wanted| {
            let status = recorded
                .get(id)
                .filter(|it| it.state(account.platform).is_some() && !it.word.is_empty());
            (
                id.clone(),
                status.cloned().ok_or_else(|| not_covered("does not give the instance's state")),
            )
        };
        Ok(wanted.iter().map(status).collect())
    }

    fn recorded_at(&self) -> Option<Timestamp> {
        self.0.taken_at
    }

    fn recorded_location(&self) -> Option<String> {
        self.0.location(&self.1)
    }

    fn recorded_instances(&self) -> Vec<LaunchedInstance> {
        let (inventory, account) = self;
        let instance = |id: &String, image: &String| LaunchedInstance {
            id: id.clone(),
            images: vec![image.clone()],
            name: String::new(),
            clusters: Vec::new(),
            flavor: None,
        };
        match account.platform {
            Platform::Aws => (inventory.region(account).into_iter())
                .flat_map(|region| region.instances.iter().flatten())
                .filter(|it| it.state != "terminated" && !it.image.is_empty())
                .map(|it| instance(&it.id, &it.image))
                .collect(),
            Platform::OpenStack => (inventory.project(account).into_iter())
                .flat_map(|project| project.servers.iter().flatten())
                .filter(|it| it.status != "DELETED" && !it.image_id.is_empty())
                .map(|it| instance(&it.id, &it.image_id))
                .collect(),
        }
    }

    fn place(&self) -> String {
        self.0.place(&self.1)
    }
}
