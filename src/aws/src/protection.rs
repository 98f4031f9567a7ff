//! EC2's deregistration protection, and our tags beside it.

use async_trait::async_trait;
use aws_sdk_ec2::types::Tag;
use machineguard_cloud::{ImageProtection, ProtectionChange, ProtectionState};
use machineguard_model::facts::{Cause, Unknown};

use crate::provider::AwsCloud;
use crate::queries;
use crate::session::Action;

const TAG: Action = Action::optional("ec2:CreateTags");
const UNTAG: Action = Action::optional("ec2:DeleteTags");
const ENABLE: Action = Action::optional("ec2:EnableImageDeregistrationProtection");
const DISABLE: Action = Action::optional("ec2:DisableImageDeregistrationProtection");

#[async_trait]
impl ImageProtection for AwsCloud {
    async fn read(&self, image: &str) -> Result<ProtectionState, Unknown> {
        let session = self.session().await?;
        let found = queries::ec2::image(&session.ec2, image).await?;
        let found = found.ok_or_else(|| Unknown::new(Cause::Inconclusive, "the AMI is gone"))?;
        Ok(ProtectionState::of_ami(found.owner == session.account_id().await?, &found))
    }

    /// A mark is added before the flag is set, and removed after it is cleared.
    async fn write(
        &self,
        image: &str,
        _now: &ProtectionState,
        change: &ProtectionChange,
    ) -> Result<(), Unknown> {
        let ec2 = &self.session().await?.ec2;
        // A cooldown would keep the AMI for a day after we had let go of it.
        let enable = ec2.client.enable_image_deregistration_protection().with_cooldown(false);
        let enable = enable.image_id(image);
        if change.protected == Some(true) {
            // The stock credentials may add a tag, but neither protect nor remove it. Such a mark
            // would claim whatever protection somebody set later.
            let trial = enable.clone().dry_run(true).send();
            ec2.find(ENABLE.absent_on(&["DryRunOperation"]), trial, Some).await?;
        }
        if !change.add_marks.is_empty() {
            let tags =
                change.add_marks.iter().map(|it| Tag::builder().key(it).value(image).build());
            let request = ec2.client.create_tags().resources(image).set_tags(Some(tags.collect()));
            ec2.get(TAG, request.send(), Some).await?;
        }
        if change.protected == Some(true) {
            ec2.get(ENABLE, enable.send(), Some).await?;
        } else if change.protected == Some(false) {
            let request = ec2.client.disable_image_deregistration_protection().image_id(image);
            ec2.get(DISABLE, request.send(), Some).await?;
        }
        // Without any tag, the call would remove them all.
        if !change.remove_marks.is_empty() {
            let tags = change.remove_marks.iter().map(|it| Tag::builder().key(it).build());
            let request = ec2.client.delete_tags().resources(image).set_tags(Some(tags.collect()));
            ec2.get(UNTAG, request.send(), Some).await?;
        }
        Ok(())
    }
}
