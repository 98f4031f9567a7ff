//! The audit of Cluster API's and HyperShift's objects.

use async_trait::async_trait;
use machineguard_operations::Context;
use machineguard_operations::audit::{TenantAudit, TenantPass};

use crate::failures::Failures;
use crate::job::{Incomplete, Job};

pub struct Tenants(pub(super) TenantAudit);

#[async_trait]
impl Job for Tenants {
    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let TenantPass { errors, unchecked } = self.0.pass(cx).await;
        Failures::from_iter(errors).into_result()?;
        Incomplete::unless_empty(&unchecked)
    }
}
