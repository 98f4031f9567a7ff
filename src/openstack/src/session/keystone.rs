//! Keeps one current login, however many requests want it.

use std::sync::Arc;
use std::time::Instant;

use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt};
use machineguard_cloud::{CallLimiter, Failure};
use machineguard_model::facts::{Cause, Unknown};
use parking_lot::Mutex;
use reqwest::{Method, StatusCode};

use super::login::Login;
use super::service::at_version;
use super::{Http, Service, Session};
use crate::config::{Config, Override};

const NAME: &str = "Keystone";

type Attempt = Shared<BoxFuture<'static, Result<Arc<Login>, Unknown>>>;

pub struct Keystone {
    http: Arc<Http>,
    config: Config,
    limiter: CallLimiter,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    latest: Option<Arc<Login>>,
    attempt: Option<Attempt>,
}

impl Session {
    /// Asks for a new token. If that fails, the old one stays in use.
    pub async fn renew_login(&self) -> Result<(), Unknown> {
        self.keystone.login_where(|_| false).await.map(drop)
    }
}

impl Keystone {
    pub fn new(http: Arc<Http>, config: Config) -> Self {
        Self { http, config, limiter: CallLimiter::new(NAME), state: Mutex::default() }
    }

    pub fn latest(&self) -> Option<Arc<Login>> {
        self.state.lock().latest.clone()
    }

    pub async fn login(self: &Arc<Self>) -> Result<Arc<Login>, Unknown> {
        self.login_where(|_| true).await
    }

    /// The successor of a login whose token a service refused.
    pub async fn replace(self: &Arc<Self>, refused: &Arc<Login>) -> Result<Arc<Login>, Unknown> {
        self.login_where(|login| !Arc::ptr_eq(login, refused)).await
    }

    async fn login_where(
        self: &Arc<Self>,
        acceptable: impl Fn(&Arc<Login>) -> bool,
    ) -> Result<Arc<Login>, Unknown> {
        let attempt = {
            let (mut state, now) = (self.state.lock(), Instant::now());
            let usable = state.latest.clone().filter(|it| acceptable(it) && !it.is_expired(now));
            if let Some(login) = usable {
                // Renewal runs beside the requests, so a slow Keystone delays none of them.
                if login.is_due_for_renewal(now) {
                    state.attempt.get_or_insert_with(|| self.start_attempt());
                }
                return Ok(login);
            }
            state.attempt.get_or_insert_with(|| self.start_attempt()).clone()
        };
        attempt.await
    }

    fn start_attempt(self: &Arc<Self>) -> Attempt {
        let keystone = Arc::clone(self);
        let task = tokio::spawn(async move {
            let logging_in = keystone.log_in().map_err(with_pausing_cause);
            let result = keystone.limiter.call(logging_in).await;
            match &result {
                Ok(login) => tracing::debug!(place = login.place(), "logged in to Keystone"),
                Err(error) => tracing::debug!(%error, "could not log in to Keystone"),
            }
            let mut state = keystone.state.lock();
            state.attempt = None;
            result.inspect(|login| state.latest = Some(Arc::clone(login)))
        });
        let stopped =
            |_| Err(Unknown::new(Cause::Unavailable, "the login to Keystone was interrupted"));
        task.map(move |result| result.unwrap_or_else(stopped)).boxed().shared()
    }

    async fn log_in(&self) -> Result<Arc<Login>, Failure> {
        let url = at_version(self.config.auth_url.clone(), &["v3", "auth", "tokens"]);
        let started = Instant::now();
        let request = self.http.request(NAME, Method::POST, url)?;
        let reply = self.http.send(NAME, request.json(&self.config.identity.login_body())).await?;
        if reply.status() == StatusCode::NOT_FOUND {
            // Keystone says that of a token or a trust that it does not know, too.
            if reply.members().any(|(key, _)| key == "error") && self.config.identity.can_lapse() {
                let detail =
                    "Keystone does not know the token or the trust, which may have expired";
                return Err(Unknown::new(Cause::Unauthenticated, detail).into());
            }
            let detail = "Keystone's v3 API is not at auth_url (HTTP 404)";
            return Err(Unknown::new(Cause::Unavailable, detail).into());
        }
        let (endpoints, mut overrides) =
            (self.config.endpoints.clone(), self.config.overrides.clone());
        // The provider never uses the catalog's address for Keystone, which may be out of reach.
        let url = Some(self.config.auth_url.to_string());
        overrides.push(Override { service: Service::Keystone, url, filters: endpoints.clone() });
        Ok(Arc::new(Login::new(&reply.unless_unavailable()?, started, endpoints, overrides)?))
    }
}

/// Gives every failed login a cause that makes the limiter pause, since repeating one can lock the account.
fn with_pausing_cause(mut failure: Failure) -> Failure {
    failure.unknown.cause = match failure.unknown.cause {
        Cause::Forbidden => Cause::Unauthenticated,
        Cause::BadResponse => Cause::Unavailable,
        cause => cause,
    };
    failure
}
