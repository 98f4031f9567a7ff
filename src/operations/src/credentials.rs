//! Whether the cloud accepts the credentials with which the machine controller logs in.

use std::fmt;
use std::sync::Arc;

use machineguard_engine::Engine;
use machineguard_model::facts::{Cause, Query, Unknown};
use machineguard_model::{Account, Platform, SecretRef, aws, openstack};

use crate::{CLOUD_TIMEOUT, in_time};

pub const REMEDY: &str = "Mend the Secret. The machine controller logs in with it too.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Login {
    Accepted,
    Refused(Refusal),
    /// The cloud did not answer, or was not asked with the controller's own credentials.
    Unknown(Unknown),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub secret: SecretRef,
    pub reason: Unknown,
}

impl Refusal {
    /// The refusal that a failed look-up in `account` amounts to, if any.
    pub fn behind(engine: &Engine, account: &Arc<Account>, failure: &Unknown) -> Option<Self> {
        let is_refused = failure.cause == Cause::Unauthenticated;
        (is_refused && is_the_controllers(engine, account)).then(|| Self::new(account, failure))
    }

    fn new(account: &Account, reason: &Unknown) -> Self {
        Self { secret: account.secret.clone(), reason: reason.clone() }
    }
}

/// One sentence, without [`REMEDY`].
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { secret, reason } = self;
        write!(f, "The cloud refuses the credentials in Secret {secret}: {reason}.")
    }
}

/// Makes one small call, which the machine controller needs the right to make too.
pub async fn log_in(engine: &Engine, account: &Arc<Account>) -> Login {
    let zones: Query = match account.platform {
        Platform::Aws => aws::Zones.into(),
        Platform::OpenStack => openstack::ComputeZones.into(),
    };
    let cloud = match engine.cloud(account) {
        Ok(cloud) => cloud,
        Err(unknown) => return Login::Unknown(unknown),
    };
    if !cloud.has_controllers_login() {
        let detail = "the cloud is not asked with the machine controller's own login";
        return Login::Unknown(Unknown::new(Cause::NotCovered, detail));
    }
    match cloud.answer(&zones).await {
        Ok(_) => Login::Accepted,
        // AWS knows a key whose user has lost its policy, and lets it do nothing.
        Err(failure) if matches!(failure.cause, Cause::Unauthenticated | Cause::Forbidden) => {
            Login::Refused(Refusal::new(account, &failure))
        }
        Err(unknown) => Login::Unknown(unknown),
    }
}

/// As [`log_in`], for a process that may hold a token from before the credentials were refused.
pub async fn log_in_afresh(engine: &Engine, account: &Arc<Account>) -> Login {
    let attempt = async {
        engine.cloud(account)?.renew_login().await?;
        Ok(log_in(engine, account).await)
    };
    in_time(CLOUD_TIMEOUT, attempt).await.flatten().unwrap_or_else(|failure| {
        Refusal::behind(engine, account, &failure).map_or(Login::Unknown(failure), Login::Refused)
    })
}

fn is_the_controllers(engine: &Engine, account: &Arc<Account>) -> bool {
    engine.cloud(account).is_ok_and(|cloud| cloud.has_controllers_login())
}
