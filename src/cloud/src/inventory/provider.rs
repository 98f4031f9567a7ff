//! An inventory in the place of a cloud's client.

use std::sync::Arc;

use machineguard_model::facts::{Answer, Query, Unknown};
use machineguard_model::{Account, ClusterInfo, Platform};

use super::Inventory;
use crate::{Cloud, Credentials, Provider};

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

    fn place(&self) -> String {
        self.0.place(&self.1)
    }
}
