//! What one login to Keystone yields: a token, a project and a catalog.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::Timestamp;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::openstack::Named;
use machineguard_model::text::one_line;
use osauth::services::ServiceType;
use osauth::{AuthType, EndpointFilters, ErrorKind};
use reqwest::header::HeaderValue;
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use url::Url;

use super::catalog::Catalog;
use super::{Reply, Service};

pub struct Login {
    session: osauth::Session,
    project: Project,
    roles: Vec<Role>,
    started: Instant,
    lifetime: Duration,
}

/// The `token` member of Keystone's reply.
#[derive(Deserialize)]
struct Grant {
    issued_at: Option<Timestamp>,
    expires_at: Timestamp,
    project: Option<Project>,
    #[serde(default)]
    roles: Vec<Role>,
    #[serde(default)]
    catalog: Catalog,
}

#[derive(Deserialize)]
struct Project {
    id: String,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Role {
    #[serde(default)]
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Age {
    Fresh,
    /// Still good, and due for renewal.
    Ageing,
    Expired,
}

impl Age {
    fn of(elapsed: Duration, lifetime: Duration) -> Self {
        match elapsed {
            _ if elapsed >= lifetime => Self::Expired,
            _ if elapsed >= lifetime / 4 * 3 => Self::Ageing,
            _ => Self::Fresh,
        }
    }
}

impl Grant {
    /// By Keystone's clock alone, which may differ from ours.
    fn lifetime(&self) -> Duration {
        let issued_at = self.issued_at.unwrap_or_else(Timestamp::now);
        self.expires_at.duration_since(issued_at).try_into().unwrap_or_default()
    }
}

impl Login {
    /// Reads the reply to a login that was sent at `started`.
    pub(super) async fn new(
        reply: &Reply,
        started: Instant,
        http: Client,
        endpoints: EndpointFilters,
    ) -> Result<Self, Unknown> {
        let grant: Grant = reply.member("token")?;
        let mut header = reply
            .header("X-Subject-Token")
            .cloned()
            .ok_or_else(|| reply.nonsense("has no token"))?;
        header.set_sensitive(true);
        let lifetime = grant.lifetime();
        let unscoped = || {
            Unknown::new(
                Cause::Unauthenticated,
                "Keystone's token is for no project; name one under auth in clouds.yaml",
            )
        };
        let project = grant.project.ok_or_else(unscoped)?;
        let token = Token { header, catalog: grant.catalog, project_id: project.id.clone() };
        let session =
            osauth::Session::new_with_client(http, token).await.map_err(unusable_token)?;
        Ok(Self {
            session: session.with_endpoint_filters(endpoints),
            project,
            roles: grant.roles,
            started,
            lifetime,
        })
    }

    /// A project that Keystone does not name goes by its id.
    pub fn project(&self) -> Named {
        let Project { id, name } = &self.project;
        Named { name: name.as_ref().unwrap_or(id).clone(), id: id.clone() }
    }

    pub fn project_id(&self) -> &str {
        &self.project.id
    }

    /// As `clouds.yaml` names it, which it need not.
    pub fn region(&self) -> &str {
        self.session.endpoint_filters().region.as_deref().unwrap_or_default()
    }

    pub fn is_admin(&self) -> bool {
        self.roles.iter().any(|role| role.name.eq_ignore_ascii_case("admin"))
    }

    pub async fn offers(&self, service: Service) -> bool {
        self.url(service, &[]).await.is_ok()
    }

    pub(super) fn place(&self) -> String {
        let project = one_line(self.project.name.as_ref().unwrap_or(&self.project.id));
        match &self.session.endpoint_filters().region {
            Some(region) => format!("project {project} (region {})", one_line(region)),
            None => format!("project {project}"),
        }
    }

    pub(super) fn age(&self) -> Age {
        Age::of(self.started.elapsed(), self.lifetime)
    }

    pub(super) async fn url(&self, service: Service, path: &[String]) -> Result<Url, Unknown> {
        self.session.get_endpoint(service, path).await.map_err(|_| {
            let interface =
                self.session.endpoint_filters().interfaces.first().copied().unwrap_or_default();
            let detail = format!(
                "the catalog of {} has no {interface} endpoint for {}",
                self.place(),
                service.name()
            );
            Unknown::new(Cause::BadResponse, detail)
        })
    }

    pub(super) async fn sign(&self, request: RequestBuilder) -> Result<RequestBuilder, Unknown> {
        let signing = self.session.auth_type().authenticate(self.session.client().inner(), request);
        signing.await.map_err(unusable_token)
    }
}

fn unusable_token(error: osauth::Error) -> Unknown {
    Unknown::new(Cause::BadResponse, format!("Keystone's token is unusable: {}", error.kind()))
}

/// Stands in for osauth's own Keystone support, which takes no domain ids, never replaces a revoked
/// token and fails on an endpoint without a region.
#[derive(Debug)]
struct Token {
    header: HeaderValue,
    catalog: Catalog,
    project_id: String,
}

#[async_trait]
impl AuthType for Token {
    async fn authenticate(
        &self,
        _: &Client,
        request: RequestBuilder,
    ) -> Result<RequestBuilder, osauth::Error> {
        Ok(request.header("X-Auth-Token", self.header.clone()))
    }

    async fn get_endpoint(
        &self,
        _: &Client,
        service_type: &str,
        filters: &EndpointFilters,
    ) -> Result<Url, osauth::Error> {
        let service =
            Service::ALL.into_iter().find(|service| service.catalog_type() == service_type);
        let root = |service: Service| {
            Some(service.api_root(self.catalog.find(service, filters)?, &self.project_id))
        };
        service
            .and_then(root)
            .ok_or_else(|| osauth::Error::new(ErrorKind::EndpointNotFound, service_type))
    }

    /// A token never changes: each login gets a session, and so a catalog, of its own.
    async fn refresh(&self, _: &Client) -> Result<(), osauth::Error> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_renewed_in_the_last_quarter_of_its_life() {
        let age = |minutes| Age::of(Duration::from_mins(minutes), Duration::from_hours(1));
        assert_eq!([44, 45, 59, 60].map(age), [Age::Fresh, Age::Ageing, Age::Ageing, Age::Expired]);
    }

    #[test]
    fn the_lifetime_does_not_depend_on_our_clock() {
        let lifetime = |expires_at| {
            let grant =
                json!({"issued_at": "2001-01-01T10:00:00.000000Z", "expires_at": expires_at});
            Grant::deserialize(grant).unwrap().lifetime()
        };
        assert_eq!(lifetime("2001-01-01T11:00:00.000000Z"), Duration::from_hours(1));
        assert_eq!(lifetime("2001-01-01T09:00:00Z"), Duration::ZERO);
    }
}
