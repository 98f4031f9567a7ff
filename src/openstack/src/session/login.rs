//! What one login to Keystone yields: a token, a project and a catalog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::openstack::Named;
use machineguard_model::tenancy::FairShare;
use machineguard_model::text::one_line;
use osauth::{EndpointFilters, InterfaceType};
use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use serde::Deserialize;
use url::Url;

use super::catalog::Catalog;
use super::{Reply, Service};
use crate::config::Override;

const UNSCOPED: &str = "Keystone's token is for no project; name one under auth in clouds.yaml";

#[derive(Debug)]
pub struct Login {
    /// Marked as sensitive, which keeps it out of `Debug`.
    token: HeaderValue,
    catalog: Catalog,
    endpoints: EndpointFilters,
    overrides: Vec<Override>,
    project: Project,
    roles: Vec<Role>,
    started: Instant,
    lifetime: Duration,
    _share: Option<Arc<FairShare>>,
}

/// The `token` member of Keystone's reply.
#[derive(Deserialize)]
struct TokenDetails {
    issued_at: Option<Timestamp>,
    expires_at: Timestamp,
    project: Option<Project>,
    #[serde(default)]
    roles: Vec<Role>,
    #[serde(default)]
    catalog: Catalog,
}

#[derive(Debug, Deserialize)]
struct Project {
    id: String,
    name: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Role {
    #[serde(default)]
    name: String,
}

impl TokenDetails {
    /// By Keystone's clock alone, which may differ from ours.
    fn lifetime(&self) -> Duration {
        let issued_at = self.issued_at.unwrap_or_else(Timestamp::now);
        self.expires_at.duration_since(issued_at).try_into().unwrap_or_default()
    }
}

impl Login {
    /// Reads the reply to a login that was sent at `started`.
    pub(super) fn new(
        reply: &Reply,
        started: Instant,
        endpoints: EndpointFilters,
        overrides: Vec<Override>,
    ) -> Result<Self, Unknown> {
        let details: TokenDetails = reply.member("token")?;
        let lifetime = details.lifetime();
        let TokenDetails { project, roles, catalog, .. } = details;
        let token = reply.header("X-Subject-Token");
        let mut token = token.cloned().ok_or_else(|| reply.bad_response("has no token"))?;
        token.set_sensitive(true);
        let project = project.ok_or_else(|| Unknown::new(Cause::Unauthenticated, UNSCOPED))?;
        Ok(Self {
            token,
            catalog,
            endpoints,
            overrides,
            project,
            roles,
            started,
            lifetime,
            _share: reply.share(),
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
        self.endpoints.region.as_deref().unwrap_or_default()
    }

    /// The region that the catalog gives the service's endpoint.
    pub fn region_of(&self, service: Service) -> &str {
        self.catalog.region_id(service, self.filters(service)).unwrap_or(self.region())
    }

    pub fn is_admin(&self) -> bool {
        self.roles.iter().any(|role| role.name.eq_ignore_ascii_case("admin"))
    }

    pub fn offers(&self, service: Service) -> bool {
        self.endpoint(service).is_some()
    }

    /// Unlike a service that is only at another interface, this one can hold nothing.
    pub fn lacks(&self, service: Service) -> bool {
        !self.offers(service) && !self.catalog.has(service, self.filters(service))
    }

    pub fn lists_for_stock(
        &self,
        service: Service,
        interface: InterfaceType,
        region: &str,
    ) -> bool {
        self.catalog.lists_for_stock(service, interface, region)
    }

    pub fn is_for_no_project(failure: &Unknown) -> bool {
        failure.detail.contains(UNSCOPED)
    }

    fn override_of(&self, service: Service) -> Option<&Override> {
        self.overrides.iter().find(|it| it.service == service)
    }

    fn filters(&self, service: Service) -> &EndpointFilters {
        self.override_of(service).map_or(&self.endpoints, |it| &it.filters)
    }

    fn endpoint(&self, service: Service) -> Option<String> {
        match self.override_of(service).and_then(|it| it.url.as_ref()) {
            Some(url) => Some(url.replace("%(project_id)s", &self.project.id)),
            None => self.catalog.find(service, self.filters(service)).map(str::to_owned),
        }
    }

    pub(super) fn place(&self) -> String {
        self.place_under(&self.endpoints)
    }

    fn place_under(&self, filters: &EndpointFilters) -> String {
        let project = one_line(self.project.name.as_ref().unwrap_or(&self.project.id));
        match &filters.region {
            Some(region) => format!("project {project} (region {})", one_line(region)),
            None => format!("project {project}"),
        }
    }

    pub(super) fn is_expired(&self, now: Instant) -> bool {
        now.duration_since(self.started) >= self.lifetime
    }

    pub(super) fn is_due_for_renewal(&self, now: Instant) -> bool {
        now.duration_since(self.started) >= self.lifetime / 4 * 3
    }

    pub(super) fn url(&self, service: Service, path: &[String]) -> Result<Url, Unknown> {
        let url = || {
            let listed = Url::parse(&self.endpoint(service)?).ok();
            // The `openstack` crate panics on other schemes.
            let listed = listed.filter(|url| matches!(url.scheme(), "http" | "https"))?;
            let mut url = service.api_root(listed, &self.project.id);
            url.path_segments_mut().ok()?.pop_if_empty().extend(path);
            Some(url)
        };
        url().ok_or_else(|| {
            let filters = self.filters(service);
            let interface = filters.interfaces.first().copied().unwrap_or_default();
            let (place, name) = (self.place_under(filters), service.name());
            let detail = format!("the catalog of {place} has no {interface} endpoint for {name}");
            Unknown::new(Cause::BadResponse, detail)
        })
    }

    pub(super) fn sign(&self, request: RequestBuilder) -> RequestBuilder {
        request.header("X-Auth-Token", self.token.clone())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_renewed_in_the_last_quarter_of_its_life() {
        let login = Login { lifetime: Duration::from_hours(1), ..login("https://cinder.test") };
        let times = [44, 45, 59, 60].map(|minutes| login.started + Duration::from_mins(minutes));
        assert_eq!(times.map(|now| login.is_due_for_renewal(now)), [false, true, true, true]);
        assert_eq!(times.map(|now| login.is_expired(now)), [false, false, false, true]);
    }

    fn login(cinder: &str) -> Login {
        let endpoints = json!([{"interface": "public", "url": cinder}]);
        let catalog = json!([{"type": "volumev3", "endpoints": endpoints}]);
        let token = json!({"expires_at": "2001-01-01T11:00:00Z", "project": {"id": "p"}, "catalog": catalog});
        let reply = Reply::of(201, json!({"token": token})).with("X-Subject-Token", "hunter2");
        Login::new(&reply, Instant::now(), EndpointFilters::default(), Vec::new()).unwrap()
    }

    #[test]
    fn a_path_segment_cannot_leave_the_endpoint() {
        let url = login("https://cinder.test/v3/").url(Service::Cinder, &["../a?b".into()]);
        assert_eq!(url.unwrap().as_str(), "https://cinder.test/v3/..%2Fa%3Fb");
    }

    #[test]
    fn an_unusable_url_is_an_error_and_not_a_missing_service() {
        for login in ["cinder.test/v3", "cinder.test:8776", "tcp://cinder.test"].map(login) {
            assert!(login.offers(Service::Cinder) && login.url(Service::Cinder, &[]).is_err());
        }
    }

    #[test]
    fn a_service_at_another_interface_is_not_lacking() {
        let endpoints = EndpointFilters::default().with_interfaces(InterfaceType::Internal);
        let login = Login { endpoints, ..login("https://cinder.test") };
        assert!(!login.offers(Service::Cinder) && !login.lacks(Service::Cinder));
        assert!(login.lacks(Service::Glance));
    }

    #[test]
    fn debug_output_hides_the_token() {
        assert!(!format!("{:?}", login("https://cinder.test")).contains("hunter2"));
    }

    #[test]
    fn the_lifetime_does_not_depend_on_our_clock() {
        let lifetime = |expires_at| {
            let details =
                json!({"issued_at": "2001-01-01T10:00:00.000000Z", "expires_at": expires_at});
            TokenDetails::deserialize(details).unwrap().lifetime()
        };
        assert_eq!(lifetime("2001-01-01T11:00:00.000000Z"), Duration::from_hours(1));
        assert_eq!(lifetime("2001-01-01T09:00:00Z"), Duration::ZERO);
    }
}
