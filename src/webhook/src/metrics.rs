//! What the server counts. No label holds anything that a request chose freely.

use std::borrow::Cow;
use std::time::Duration;

use axum::http::StatusCode;
use machineguard_model::Action;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::admission_review::Request;
use crate::decision::Decision;

/// From a cached review to the longest time-out that the chart sets.
const BUCKETS: [f64; 11] = [0.0001, 0.00025, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];

type Labels<V, const N: usize> = [(&'static str, V); N];

pub struct Metrics {
    reviews: Family<Vec<(&'static str, &'static str)>, Counter>,
    findings: Family<Vec<(&'static str, Cow<'static, str>)>, Counter>,
    seconds: Family<Labels<&'static str, 1>, Histogram, fn() -> Histogram>,
    errors: Family<Labels<u16, 1>, Counter>,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let (reviews, findings, errors) = Default::default();
        let seconds = Family::<_, _, fn() -> _>::new_with_constructor(|| Histogram::new(BUCKETS));
        let metrics = Self { reviews, findings, seconds, errors };
        registry.register("reviews", "Admission reviews answered", metrics.reviews.clone());
        registry.register("findings", "Findings in admission reviews", metrics.findings.clone());
        let help = "Time from request to verdict";
        registry.register("review_duration_seconds", help, metrics.seconds.clone());
        let help = "Requests answered with an HTTP error";
        registry.register("request_errors", help, metrics.errors.clone());
        metrics
    }

    pub(crate) fn record_review(
        &self,
        endpoint: &'static str,
        request: &Request,
        decision: &Decision,
        took: Duration,
    ) {
        let outcome = match decision.action() {
            Action::Deny => "denied",
            Action::Warn => "warned",
            Action::Audit | Action::Off => "allowed",
        };
        let target = request.target();
        // Absent for the Machine API, whose series keep their identity.
        let family = target.tenant_kind().map(|kind| ("family", kind.family().as_str()));
        let labels = [
            ("endpoint", endpoint),
            ("kind", target.as_str()),
            ("operation", request.operation.as_str()),
            ("verdict", outcome),
        ];
        self.reviews.get_or_create(&labels.into_iter().chain(family).collect()).inc();
        self.seconds.get_or_create(&[("endpoint", endpoint)]).observe(took.as_secs_f64());
        for (finding, would_be_denied) in decision.findings() {
            let mut labels =
                vec![("rule", finding.rule.clone()), ("action", finding.action.as_str().into())];
            // Absent and not "false", so that every other series keeps its identity.
            labels.extend(would_be_denied.then(|| ("would_be_denied", "true".into())));
            labels.extend(family.map(|(key, family)| (key, family.into())));
            self.findings.get_or_create(&labels).inc();
        }
    }

    pub(crate) fn record_error(&self, status: StatusCode) {
        self.errors.get_or_create(&[("code", status.as_u16())]).inc();
    }
}
