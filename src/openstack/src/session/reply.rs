//! Reading a reply. Only `reason` quotes one: it may echo a credential, and differs every time.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use machineguard_cloud::Failure;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::tenancy::FairShare;
use machineguard_model::text::{one_line, shortened};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderValue};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::allowance::Held;

const MAX_REASON_CHARS: usize = 300;

pub struct Reply {
    service: &'static str,
    status: StatusCode,
    headers: HeaderMap,
    /// `None` unless the body is a JSON object.
    body: Option<Map<String, Value>>,
    held: Option<Held>,
}

impl Reply {
    pub(super) fn new(
        service: &'static str,
        status: StatusCode,
        headers: HeaderMap,
        body: &[u8],
    ) -> Self {
        let mut body = serde_json::from_slice(body).ok();
        body.iter_mut().for_each(drop_null_members);
        Self { service, status, headers, body, held: None }
    }

    pub(super) fn holding(self, held: Option<Held>) -> Self {
        Self { held, ..self }
    }

    /// Whoever keeps what a tenant's endpoint said keeps this too.
    pub(super) fn share(&self) -> Option<Arc<FairShare>> {
        self.held.as_ref().map(|held| Arc::clone(&held.kept))
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// Whether the service itself, and not some proxy before it, says that there is no such thing.
    pub fn is_not_found(&self) -> bool {
        // Neutron says HTTPNotFound of a path that it does not serve.
        let of_a_resource = |kind: &str| kind.ends_with("NotFound") && kind != "HTTPNotFound";
        self.status == StatusCode::NOT_FOUND
            && (self.members().any(|(key, _)| key == "itemNotFound")
                || self.neutron_error().is_some_and(of_a_resource))
    }

    pub fn success(&self) -> Result<(), Unknown> {
        if self.status.is_success() { Ok(()) } else { Err(self.refusal()) }
    }

    /// `Neutron answered SecurityGroupInUse (HTTP 409)`.
    pub fn summary(&self) -> String {
        let kind = self.neutron_error().or(self.status.canonical_reason()).unwrap_or("oddly");
        format!("{} answered {kind} (HTTP {})", self.service, self.status.as_u16())
    }

    /// Why a write was refused, in the service's words. They end where a schema error starts to
    /// repeat the request, which may hold user data.
    pub fn reason(&self) -> Option<String> {
        let message = self.members().find_map(|(_, error)| error.get("message")?.as_str())?;
        let message = message.split(" Value: ").next()?.trim();
        Some(one_line(&shortened(message, MAX_REASON_CHARS)).into_owned())
    }

    /// The name of an exception class, which unlike its message echoes nothing.
    fn neutron_error(&self) -> Option<&str> {
        let kind = self.body.as_ref()?.get("NeutronError")?.get("type")?.as_str()?;
        (kind.len() <= 64 && kind.chars().all(|c| c.is_ascii_alphabetic())).then_some(kind)
    }

    /// The member `key` of a successful reply.
    pub fn member<T: DeserializeOwned>(&self, key: &str) -> Result<T, Unknown> {
        self.success()?;
        let body = self.body.as_ref().ok_or_else(|| self.bad_response("is not a JSON object"))?;
        let member =
            body.get(key).ok_or_else(|| self.bad_response(format_args!("lacks {key:?}")))?;
        T::deserialize(member).map_err(|_| self.bad_response(format_args!("has malformed {key:?}")))
    }

    pub fn bad_response(&self, fault: impl Display) -> Unknown {
        Unknown::new(Cause::BadResponse, format!("{}'s reply {fault}", self.service))
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.body.iter().flatten()
    }

    pub(super) fn header(&self, name: &str) -> Option<&HeaderValue> {
        self.headers.get(name)
    }

    /// Fails on an outage, a throttle or a refused token.
    pub(super) fn unless_unavailable(self) -> Result<Self, Failure> {
        match self.meaning() {
            (Cause::Unauthenticated | Cause::Throttled | Cause::Unavailable, _) => Err(Failure {
                unknown: self.refusal(),
                retry_after: self.retry_after(Timestamp::now()),
            }),
            _ => Ok(self),
        }
    }

    fn refusal(&self) -> Unknown {
        let (cause, meaning) = self.meaning();
        Unknown::new(cause, format!("{} {meaning} (HTTP {})", self.service, self.status.as_u16()))
    }

    fn meaning(&self) -> (Cause, &'static str) {
        match self.status.as_u16() {
            300..=399 => (Cause::BadResponse, "answered with a redirect, which is not followed"),
            401 => (Cause::Unauthenticated, "refused the credentials"),
            403 => (Cause::Forbidden, "forbids the request"),
            // Older rate limiters say 413, which without the header means an exceeded quota.
            code if code == 429
                || (code == 413
                    && self.retry_after(Timestamp::now()).is_some_and(|wait| !wait.is_zero())) =>
            {
                (Cause::Throttled, "is throttling requests")
            }
            500.. => (Cause::Unavailable, "is failing"),
            _ => (Cause::BadResponse, "refused the request"),
        }
    }

    fn retry_after(&self, now: Timestamp) -> Option<Duration> {
        let value = self.header("Retry-After")?.to_str().ok()?;
        value.parse().map(Duration::from_secs).ok().or_else(|| {
            let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
            date.duration_since(now).try_into().ok()
        })
    }
}

/// OpenStack writes null for what is unset, where serde's defaults want no member at all.
fn drop_null_members(object: &mut Map<String, Value>) {
    fn visit(value: &mut Value) {
        match value {
            Value::Object(object) => drop_null_members(object),
            Value::Array(items) => items.iter_mut().for_each(visit),
            _ => {}
        }
    }
    object.retain(|_, value| !value.is_null());
    object.values_mut().for_each(visit);
}

#[cfg(test)]
impl Reply {
    pub fn of(status: u16, body: impl ToString) -> Self {
        let status = StatusCode::from_u16(status).unwrap();
        Self::new("Nova", status, HeaderMap::new(), body.to_string().as_bytes())
    }

    pub fn with(mut self, header: &'static str, value: &'static str) -> Self {
        self.headers.insert(header, HeaderValue::from_static(value));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asking_to_wait(status: u16, wait: &'static str) -> Reply {
        Reply::of(status, "").with("Retry-After", wait)
    }

    #[test]
    fn a_reason_does_not_repeat_the_request() {
        let body = r#"{"badRequest": {"message": "Invalid user_data. Value: c2VjcmV0. Too long"}}"#;
        assert_eq!(Reply::of(400, body).reason().unwrap(), "Invalid user_data.");
        assert_eq!(Reply::of(400, "<html>").reason(), None);
    }

    #[test]
    fn nothing_but_a_clear_listing_is_a_listing() {
        for (status, body, cause, detail) in [
            (
                200,
                "<html>Maintenance</html>",
                Cause::BadResponse,
                "Nova's reply is not a JSON object",
            ),
            (200, r#"{"flavors": ["#, Cause::BadResponse, "Nova's reply is not a JSON object"),
            (200, r#"{"flavors": null}"#, Cause::BadResponse, r#"Nova's reply lacks "flavors""#),
            (
                200,
                r#"{"flavors": "hunter2"}"#,
                Cause::BadResponse,
                r#"Nova's reply has malformed "flavors""#,
            ),
            (404, r#"{"flavors": []}"#, Cause::BadResponse, "Nova refused the request (HTTP 404)"),
            (401, "", Cause::Unauthenticated, "Nova refused the credentials (HTTP 401)"),
            (403, "", Cause::Forbidden, "Nova forbids the request (HTTP 403)"),
            (429, "", Cause::Throttled, "Nova is throttling requests (HTTP 429)"),
            (503, "", Cause::Unavailable, "Nova is failing (HTTP 503)"),
        ] {
            let listing = Reply::of(status, body).member::<Vec<Value>>("flavors");
            assert_eq!(listing, Err(Unknown::new(cause, detail)));
        }
    }

    #[test]
    fn only_the_services_own_404_means_absent() {
        assert!(Reply::of(404, r#"{"itemNotFound": {"code": 404}}"#).is_not_found());
        assert!(!Reply::of(404, "<html>No route</html>").is_not_found());
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2024-03-01T12:00:00Z".parse().unwrap();
        let wait = |value| asking_to_wait(429, value).retry_after(now).map(|wait| wait.as_secs());
        assert_eq!(
            ["7", "Fri, 01 Mar 2024 12:00:30 GMT", "soon"].map(wait),
            [Some(7), Some(30), None]
        );
    }

    #[test]
    fn a_413_is_a_throttle_only_when_it_asks_to_wait() {
        let failure = asking_to_wait(413, "7").unless_unavailable().err().unwrap();
        assert_eq!(
            (failure.unknown.cause, failure.retry_after),
            (Cause::Throttled, Some(Duration::from_secs(7)))
        );
        assert!(asking_to_wait(413, "0").unless_unavailable().is_ok());
    }
}
