//! Assumes the roles of an AWSClusterRoleIdentity, as CAPA does.

use std::fmt;
use std::time::{Duration, Instant};

use aws_config::identity::IdentityCache;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use machineguard_model::Role;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::shortened;
use parking_lot::Mutex;

use super::web_identity::{SESSION_NAME, issued};
use super::{Action, Service};

const ASSUME_ROLE: Action = Action::required("sts:AssumeRole");
/// That of CAPA's SDK, and the least that STS takes.
const DEFAULT_SECONDS: i32 = 900;
/// The SDK lets each waiting call try in turn, and each would walk the chain again.
const FAILURE_AGE: Duration = Duration::from_secs(2);

/// The SDK keeps the last role's credentials until shortly before they expire. The whole chain is
/// then assumed again, so no earlier link is ever used after its own time.
pub(super) struct RoleChain {
    pub sts: Service<aws_sdk_sts::Client>,
    pub source: SharedCredentialsProvider,
    pub roles: Vec<Role>,
    pub last_failure: Mutex<Option<(Instant, Unknown)>>,
}

impl RoleChain {
    async fn assume(&self, role: &Role, caller: Credentials) -> Result<Credentials, Unknown> {
        let config = self.sts.client.config().to_builder();
        let config = config.credentials_provider(caller).identity_cache(IdentityCache::no_cache());
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let seconds =
            if role.duration_seconds == 0 { DEFAULT_SECONDS } else { role.duration_seconds };
        // A trust policy may demand the identity's own session name.
        let session_name = given(&role.session_name).unwrap_or_else(|| SESSION_NAME.to_owned());
        let request = aws_sdk_sts::Client::from_conf(config.build())
            .assume_role()
            .role_arn(&role.arn)
            .role_session_name(session_name)
            .duration_seconds(seconds)
            .set_external_id(given(&role.external_id))
            .set_policy(given(&role.inline_policy));
        let reply = self.sts.get(ASSUME_ROLE, request.send(), |reply| reply.credentials).await?;
        issued(reply, ASSUME_ROLE)
    }
}

fn failure_of(role: &Role, failure: &Unknown) -> Unknown {
    // This cause pauses further calls, each of which would ask STS again.
    let cause = match failure.cause {
        Cause::Forbidden | Cause::BadResponse => Cause::Unauthenticated,
        cause => cause,
    };
    Unknown::new(cause, format!("role {} cannot be assumed: {failure}", shortened(&role.arn, 200)))
}

impl ProvideCredentials for RoleChain {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            let last = self.last_failure.lock().clone();
            if let Some((_, failure)) = last.filter(|(at, _)| at.elapsed() < FAILURE_AGE) {
                return Err(CredentialsError::provider_error(failure));
            }
            let mut credentials = self.source.provide_credentials().await?;
            for role in &self.roles {
                let failed = |failure: Unknown| {
                    let failure = failure_of(role, &failure);
                    *self.last_failure.lock() = Some((Instant::now(), failure.clone()));
                    CredentialsError::provider_error(failure)
                };
                credentials = self.assume(role, credentials).await.map_err(failed)?;
            }
            Ok(credentials)
        })
    }
}

/// An external id is as good as a password.
impl fmt::Debug for RoleChain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RoleChain").finish_non_exhaustive()
    }
}
