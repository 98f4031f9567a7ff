//! Exchanges the service account's token for a role's credentials.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use machineguard_model::facts::{Cause, Unknown};

use super::{Action, Service};

/// Where OpenShift projects a service account's token for STS.
pub const DEFAULT_WEB_IDENTITY_TOKEN_FILE: &str = "/var/run/secrets/openshift/serviceaccount/token";
const ASSUME_ROLE: Action = Action::required("sts:AssumeRoleWithWebIdentity");
/// What CloudTrail shows.
pub(super) const SESSION_NAME: &str = "machineguard";
const OUTSIDE_THE_CLUSTER: &str = "; outside the cluster, give --ambient-credentials to use your \
    own profile, or save `oc create token machine-api-controllers -n openshift-machine-api \
    --audience openshift` to a file and name it with --aws-web-identity-token-file";

/// Unlike the SDK's provider, this calls STS through a call limiter and at the cluster's endpoint. The SDK
/// keeps what it returns until shortly before it expires.
pub(super) struct WebIdentity {
    pub sts: Service<aws_sdk_sts::Client>,
    pub role_arn: String,
    pub token_file: PathBuf,
}

impl WebIdentity {
    async fn assume_role(&self) -> Result<Credentials, Unknown> {
        let request = self.sts.client.assume_role_with_web_identity();
        let request = request
            .role_arn(&self.role_arn)
            .role_session_name(SESSION_NAME)
            .web_identity_token(self.token().await?);
        let reply = self.sts.get(ASSUME_ROLE, request.send(), |reply| reply.credentials).await?;
        issued(reply, ASSUME_ROLE)
    }

    /// Read each time, since the kubelet rotates it.
    async fn token(&self) -> Result<String, Unknown> {
        let unusable = |fault: &str| {
            let detail = format!("the web identity token {} {fault}", self.token_file.display());
            Unknown::new(Cause::Credentials, detail)
        };
        let token = tokio::fs::read_to_string(&self.token_file).await.map_err(|error| {
            let is_default = self.token_file == Path::new(DEFAULT_WEB_IDENTITY_TOKEN_FILE);
            let advice = if is_default { OUTSIDE_THE_CLUSTER } else { "" };
            unusable(&format!("cannot be read: {error}{advice}"))
        })?;
        match token.trim() {
            "" => Err(unusable("is empty")),
            token => Ok(token.to_owned()),
        }
    }
}

pub(super) fn issued(
    reply: aws_sdk_sts::types::Credentials,
    action: Action,
) -> Result<Credentials, Unknown> {
    let expiry = SystemTime::try_from(reply.expiration).map_err(|_| action.incomplete_reply())?;
    let (id, key, token) = (reply.access_key_id, reply.secret_access_key, reply.session_token);
    Ok(Credentials::new(id, key, Some(token), Some(expiry), "STS"))
}

impl ProvideCredentials for WebIdentity {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.assume_role().await.map_err(CredentialsError::provider_error)
        })
    }
}

impl fmt::Debug for WebIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebIdentity").field("token_file", &self.token_file).finish_non_exhaustive()
    }
}
