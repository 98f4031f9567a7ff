//! Typed calls, through the `openstack` crate. Its values hold the token, so they are never logged.

use std::sync::Arc;

use async_trait::async_trait;
use machineguard_cloud::Failure;
use machineguard_model::facts::{Cause, Unknown};
use openstack::{Cloud, EndpointFilters, Error, ErrorKind};
use osauth::AuthType;
use osauth::client::NO_PATH;
use reqwest::{Client, RequestBuilder};
use url::Url;

use super::{Login, Service, Session};

impl Session {
    /// Makes a typed call to `service`, at its base microversion.
    ///
    /// The crate reports a reply that it cannot read as it does an outage. So a failure pauses only
    /// `action`, and not the raw requests to the same service.
    ///
    /// `None` for a tenant's cloud, since the crate reads a reply of any size.
    pub async fn typed<T, Call: Future<Output = Result<T, Error>>>(
        &self,
        service: Service,
        action: &'static str,
        call: impl Fn(Cloud) -> Call,
    ) -> Result<Option<T>, Unknown> {
        let Some(client) = self.http.unguarded() else { return Ok(None) };
        let call = &call;
        let call = self.with_valid_token(self.login().await?, |login| async move {
            let auth = ExistingLogin { url: login.url(service, &[])?, login };
            let failed = |error: Error| failure(service, error.kind());
            let session = osauth::Session::new_with_client(client.clone(), auth);
            let session = session.await.map_err(failed)?;
            // The crate keeps the first URL that it gets for a service, so this turns discovery off.
            session.get_endpoint(service, NO_PATH).await.map_err(failed)?;
            call(Cloud::from(session)).await.map_err(failed)
        });
        self.limiter(service).call_optional(action, call).await.map(Some)
    }
}

/// The crate hides the status and `Retry-After`. Its message quotes the reply, so it is dropped.
fn failure(service: Service, kind: ErrorKind) -> Failure {
    let (cause, meaning) = match kind {
        ErrorKind::AuthenticationFailed => {
            (Cause::Unauthenticated, "refused the credentials (HTTP 401)")
        }
        ErrorKind::AccessDenied => (Cause::Forbidden, "forbids the request (HTTP 403)"),
        ErrorKind::InvalidInput => (Cause::Throttled, "is throttling or refusing requests"),
        ErrorKind::InternalServerError => (Cause::Unavailable, "is failing"),
        ErrorKind::ProtocolError => (Cause::Unavailable, "gave no readable reply"),
        _ => (Cause::BadResponse, "refused the request"),
    };
    Unknown::new(cause, format!("{} {meaning}", service.name())).into()
}

/// Hands our login to the crate. Its own takes no domain ids, never replaces a revoked token and
/// fails on an endpoint without a region.
#[derive(Debug)]
struct ExistingLogin {
    url: Url,
    login: Arc<Login>,
}

#[async_trait]
impl AuthType for ExistingLogin {
    async fn authenticate(
        &self,
        _: &Client,
        request: RequestBuilder,
    ) -> Result<RequestBuilder, Error> {
        Ok(self.login.sign(request))
    }

    async fn get_endpoint(&self, _: &Client, _: &str, _: &EndpointFilters) -> Result<Url, Error> {
        Ok(self.url.clone())
    }

    async fn refresh(&self, _: &Client) -> Result<(), Error> {
        Ok(())
    }
}
