//! Carries a plan out, one image at a time.

use std::sync::Arc;

use machineguard_cloud::{Cloud, ImageProtection, ProtectionChange};
use machineguard_model::facts::{Cause, Unknown};

use super::decision::{Action, Decision, Standing};
use super::plan::{Plan, Step};
use crate::images::ListedImage;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Cloud(#[from] Unknown),
    #[error("the credentials are not those of the image's owner")]
    NotOwner,
    #[error("somebody else changed its protection meanwhile, so run this again")]
    Changed,
}

impl Plan {
    /// A failure is recorded in its step, and stops no other. Returns whether the credentials of
    /// `cloud_of` lacked a permission that the stock ones are known to lack.
    pub async fn execute(
        &mut self,
        cloud_of: impl Fn(&ListedImage) -> Result<Arc<dyn Cloud>, Unknown>,
    ) -> bool {
        let mut lacks_permission = false;
        for step in self.steps.iter_mut().filter(|step| step.is_change()) {
            let outcome = async {
                let cloud = cloud_of(&step.listed)?;
                let recorded = || Unknown::new(Cause::NotCovered, "the cloud is only recorded");
                step.execute(cloud.image_protection().ok_or_else(recorded)?).await
            };
            if let Err(error) = outcome.await {
                lacks_permission |=
                    matches!(&error, Error::Cloud(why) if why.cause == Cause::NotPermitted);
                step.error = Some(error.to_string());
            }
        }
        lacks_permission
    }
}

impl Step {
    /// Decides again from the image as it is now. That may do less than was planned, but it turns
    /// the flag only as planned.
    async fn execute(&mut self, api: &dyn ImageProtection) -> Result<(), Error> {
        let id = self.listed.image.id.clone();
        let now = api.read(&id).await?;
        let decision = Decision::new(&now, &self.demand);
        if !now.is_own {
            return Err(Error::NotOwner);
        }
        if ![None, self.decision.change.protected].contains(&decision.change.protected) {
            return Err(Error::Changed);
        }
        (self.listed.image.protection, self.decision) = (now, decision);
        if self.action() != Action::None {
            api.write(&id, self.before(), &self.decision.change).await?;
        }
        // Two holders that let go at once would each leave the flag to the other, and then nobody
        // would know that it is ours.
        if (self.action(), self.standing()) == (Action::Unmark, Standing::Protected) {
            let after = api.read(&id).await?;
            if after.protected && after.marks.is_empty() {
                let add_marks = self.decision.change.remove_marks.clone();
                api.write(&id, &after, &ProtectionChange { add_marks, ..<_>::default() }).await?;
                return Err(Error::Changed);
            }
        }
        Ok(())
    }
}
