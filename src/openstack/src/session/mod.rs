//! Authenticated requests to the services of one project.
//!
//! A request is typed, through the `openstack` crate, or raw. Both kinds share the login, the HTTP
//! client and the call limiters.

mod allowance;
mod catalog;
mod guard;
mod http;
mod keystone;
mod login;
mod paging;
mod reply;
mod request;
mod service;
mod trust;
mod typed;

use std::sync::Arc;

use keystone::Keystone;
use machineguard_cloud::{CallLimiter, Failure};
use machineguard_model::facts::{Cause, Unknown};
use reqwest::header::{CONTENT_TYPE, IF_MATCH};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;

use crate::config::Config;
pub use allowance::{Allowance, Allowances};
pub use http::{Http, Limits, proxies};
pub use login::Login;
pub use reply::Reply;
pub use request::Request;
pub use service::Service;
pub use trust::has_certificate;

pub struct Session {
    http: Arc<Http>,
    keystone: Arc<Keystone>,
    // One limiter each, so that a hung service stalls no other.
    glance: CallLimiter,
    nova: CallLimiter,
    neutron: CallLimiter,
    cinder: CallLimiter,
    /// Apart from the login's.
    identity: CallLimiter,
    placement: CallLimiter,
}

impl Session {
    /// The first request logs in.
    pub fn new(config: Config, http: Http) -> Self {
        let http = Arc::new(http);
        Self {
            keystone: Arc::new(Keystone::new(Arc::clone(&http), config)),
            http,
            glance: CallLimiter::new(Service::Glance.name()),
            nova: CallLimiter::new(Service::Nova.name()),
            neutron: CallLimiter::new(Service::Neutron.name()),
            cinder: CallLimiter::new(Service::Cinder.name()),
            identity: CallLimiter::of_optional_service(Service::Keystone.name()),
            placement: CallLimiter::of_optional_service(Service::Placement.name()),
        }
    }

    /// `project openshift (region RegionOne)`, once logged in.
    pub fn place(&self) -> Option<String> {
        self.keystone.latest().map(|login| login.place())
    }

    pub async fn login(&self) -> Result<Arc<Login>, Unknown> {
        self.keystone.login().await
    }

    /// The member `key` of a successful reply.
    pub async fn fetch<T: DeserializeOwned>(
        &self,
        request: &Request,
        key: &str,
    ) -> Result<T, Unknown> {
        self.send(request).await?.member(key)
    }

    /// As `fetch`, but `None` when the service itself says that there is no such thing.
    pub async fn find<T: DeserializeOwned>(
        &self,
        request: &Request,
        key: &str,
    ) -> Result<Option<T>, Unknown> {
        let reply = self.send(request).await?;
        if reply.is_not_found() { Ok(None) } else { reply.member(key).map(Some) }
    }

    /// Fails on an outage, a throttle or a refused login. Any other status is the caller's to read.
    ///
    /// A write is sent again only after a 401, which comes before the service acts. After any other
    /// failure it may have taken effect.
    pub async fn send(&self, request: &Request) -> Result<Reply, Unknown> {
        let reply = self.send_limited(request).await?;
        if request.method == Method::GET
            && request.microversion.is_some()
            && reply.status() == StatusCode::NOT_ACCEPTABLE
        {
            return self.send_limited(&Request { microversion: None, ..request.clone() }).await;
        }
        Ok(reply)
    }

    async fn send_limited(&self, request: &Request) -> Result<Reply, Unknown> {
        let login = self.login().await?;
        let (limiter, is_offered) = (self.limiter(request.service), login.offers(request.service));
        let call = self.with_valid_token(login, |login| self.send_as(login, request));
        let Some(subject) = request.optional else { return limiter.call(call).await };
        let name = request.service.name();
        if !is_offered {
            let detail = format!("the catalog has no {name} to ask for {subject}");
            return Err(Unknown::new(Cause::Unsupported, detail));
        }
        let reply =
            limiter.call_optional(subject, call).await.map_err(|unknown| match unknown.cause {
                // To a new token too, as for a call outside an application credential's access rules.
                Cause::Unauthenticated => Unknown { cause: Cause::NotPermitted, ..unknown },
                _ => unknown,
            })?;
        let cause = match reply.status() {
            StatusCode::FORBIDDEN => Cause::NotPermitted,
            StatusCode::NOT_FOUND => Cause::Unsupported,
            _ => return Ok(reply),
        };
        let code = reply.status().as_u16();
        Err(Unknown::new(cause, format!("{name} does not show {subject} (HTTP {code})")))
    }

    /// After a 401, logs in again and repeats the call once.
    async fn with_valid_token<T, Call: Future<Output = Result<T, Failure>>>(
        &self,
        login: Arc<Login>,
        call: impl Fn(Arc<Login>) -> Call,
    ) -> Result<T, Failure> {
        match call(Arc::clone(&login)).await {
            Err(failure) if failure.unknown.cause == Cause::Unauthenticated => {
                call(self.keystone.replace(&login).await?).await
            }
            result => result,
        }
    }

    async fn send_as(&self, login: Arc<Login>, request: &Request) -> Result<Reply, Failure> {
        let mut url = login.url(request.service, &request.path)?;
        url.set_query(Some(request.query.as_str()).filter(|query| !query.is_empty()));
        let name = request.service.name();
        let mut builder = login.sign(self.http.request(name, request.method.clone(), url)?);
        if let Some(version) = request.microversion {
            builder =
                builder.header("OpenStack-API-Version", request.service.version_header(version));
        }
        if let Some(revision) = request.revision {
            builder = builder.header(IF_MATCH, format!("revision_number={revision}"));
        }
        if (request.service, &request.method) == (Service::Glance, &Method::PATCH) {
            builder = builder.header(CONTENT_TYPE, "application/openstack-images-v2.1-json-patch");
        }
        if let Some(body) = &request.body {
            builder = builder.json(body);
        }
        self.http.send(name, builder).await?.unless_unavailable()
    }

    fn limiter(&self, service: Service) -> &CallLimiter {
        match service {
            Service::Glance => &self.glance,
            Service::Nova => &self.nova,
            Service::Neutron => &self.neutron,
            Service::Cinder => &self.cinder,
            Service::Keystone => &self.identity,
            Service::Placement => &self.placement,
        }
    }
}
