//! Authenticated requests to the services of one project.
//!
//! osauth finds endpoints and signs requests. They are sent with reqwest itself, because osauth's
//! errors do not tell a time-out from a bad certificate, or a throttle from a bad request.

mod catalog;
mod http;
mod keystone;
mod paging;
mod reply;
mod service;
mod token;
mod trust;

use std::sync::Arc;

use keystone::Keystone;
use machineguard_cloud::{CallLimiter, Failure};
use machineguard_model::facts::Unknown;
use osauth::ApiVersion;
use reqwest::header::IF_MATCH;
use reqwest::{Client, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::form_urlencoded;

use crate::config::{Config, ConfigError};
pub use reply::Reply;
pub use service::Service;
pub use token::Login;

pub struct Session {
    http: Client,
    keystone: Arc<Keystone>,
    // One gate each, so that a hung service stalls no other.
    glance: CallLimiter,
    nova: CallLimiter,
    neutron: CallLimiter,
    cinder: CallLimiter,
}

/// A request names a service and a path below it, never a URL: the token goes only where the
/// catalog says. It has no `Debug`, since a body may hold user data.
#[derive(Clone)]
pub struct Request {
    service: Service,
    method: Method,
    path: Vec<String>,
    query: String,
    microversion: Option<ApiVersion>,
    revision: Option<u64>,
    body: Option<Value>,
}

impl Request {
    pub fn new(method: Method, service: Service, path: &[&str], body: Option<Value>) -> Self {
        let path = path.iter().map(|&segment| segment.to_owned()).collect();
        Self {
            service,
            method,
            path,
            query: String::new(),
            microversion: None,
            revision: None,
            body,
        }
    }

    pub fn get(service: Service, path: &[&str]) -> Self {
        Self::new(Method::GET, service, path, None)
    }

    pub fn delete(service: Service, path: &[&str]) -> Self {
        Self::new(Method::DELETE, service, path, None)
    }

    /// Neutron answers 412 if the resource has changed since this revision.
    #[must_use]
    pub fn at_revision(self, revision: u64) -> Self {
        Self { revision: Some(revision), ..self }
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: &str) -> Self {
        form_urlencoded::Serializer::for_suffix(&mut self.query, 0).append_pair(key, value);
        self
    }

    /// Asks for a microversion. A read settles for the base version where it is refused.
    #[must_use]
    pub fn preferring(self, microversion: ApiVersion) -> Self {
        Self { microversion: Some(microversion), ..self }
    }
}

impl Session {
    /// Blocks while it loads the system's trust roots. The first request logs in.
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        let http = http::client(&config.trust)?;
        Ok(Self {
            keystone: Arc::new(Keystone::new(http.clone(), config)),
            http,
            glance: CallLimiter::new(Service::Glance.name()),
            nova: CallLimiter::new(Service::Nova.name()),
            neutron: CallLimiter::new(Service::Neutron.name()),
            cinder: CallLimiter::new(Service::Cinder.name()),
        })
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
        let call = async {
            let mut reply = self.send_as(&login, request).await?;
            if reply.status() == StatusCode::UNAUTHORIZED {
                reply = self.send_as(&*self.keystone.replace(&login).await?, request).await?;
            }
            reply.unless_strained()
        };
        self.limiter(request.service).call(call).await
    }

    async fn send_as(&self, login: &Login, request: &Request) -> Result<Reply, Failure> {
        let mut url = login.url(request.service, &request.path).await?;
        url.set_query(Some(request.query.as_str()).filter(|query| !query.is_empty()));
        let mut builder = self.http.request(request.method.clone(), url);
        if let Some(version) = request.microversion {
            builder =
                builder.header("OpenStack-API-Version", request.service.version_header(version));
        }
        if let Some(revision) = request.revision {
            builder = builder.header(IF_MATCH, format!("revision_number={revision}"));
        }
        if let Some(body) = &request.body {
            builder = builder.json(body);
        }
        Ok(http::send(request.service.name(), login.sign(builder).await?).await?)
    }

    fn limiter(&self, service: Service) -> &CallLimiter {
        match service {
            Service::Glance => &self.glance,
            Service::Nova => &self.nova,
            Service::Neutron => &self.neutron,
            Service::Cinder => &self.cinder,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_add_a_parameter() {
        let request = Request::get(Service::Glance, &["images"])
            .with("name", "a+b &id=é#")
            .with("limit", "1");
        assert_eq!(request.query, "name=a%2Bb+%26id%3D%C3%A9%23&limit=1");
    }
}
