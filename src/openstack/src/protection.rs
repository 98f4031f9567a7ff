//! Glance's `protected` flag, and our tags beside it.
//!
//! The marks are tags, since Nova and Cinder copy an image's properties to its snapshots.

use async_trait::async_trait;
use machineguard_cloud::{ImageProtection, ProtectionChange, ProtectionState};
use machineguard_model::facts::Unknown;
use reqwest::Method;
use serde_json::{Value, json};

use crate::provider::Project;
use crate::session::{Request, Service};

#[async_trait]
impl ImageProtection for Project {
    async fn read(&self, image: &str) -> Result<ProtectionState, Unknown> {
        let session = self.session().await?;
        let reply = session.send(&Request::get(Service::Glance, &["images", image])).await?;
        let (protected, tags): (bool, Vec<String>) =
            (reply.member("protected")?, reply.member("tags")?);
        // An image may have no owner. An admin may change any image, but it is not the project's.
        let login = session.login().await?;
        let is_own = reply.member::<String>("owner").is_ok_and(|it| it == login.project_id());
        Ok(ProtectionState::of_glance(is_own, protected, &tags))
    }

    /// In one request, which Glance applies whole or refuses.
    async fn write(
        &self,
        image: &str,
        now: &ProtectionState,
        change: &ProtectionChange,
    ) -> Result<(), Unknown> {
        let replace = |path, value: Value| json!({"op": "replace", "path": path, "value": value});
        let kept = now.glance_tags.iter().filter(|tag| !change.remove_marks.contains(*tag));
        let mut patch = vec![replace("/tags", kept.chain(&change.add_marks).cloned().collect())];
        patch.extend(change.protected.map(|protected| replace("/protected", protected.into())));
        let request =
            Request::new(Method::PATCH, Service::Glance, &["images", image], Some(patch.into()));
        self.session().await?.send(&request).await?.success()
    }
}
