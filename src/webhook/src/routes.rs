//! `POST /mutate` and `POST /validate`.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::{Request as HttpRequest, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use json_patch::Patch;
use machineguard_engine::Engine;
use machineguard_engine::policy::TIME_FOR_EXPRESSIONS;
use machineguard_model::Action;
use machineguard_model::text::shortened;
use tokio::time::timeout_at;
use tokio_util::task::AbortOnDropHandle;

use crate::admission_review::{Reply, Request, Target};
use crate::bodies::{BodyReader, Reservation};
use crate::decision::Decision;
use crate::error::RequestError;
use crate::schedule::Scheduler;
use crate::{Metrics, admit};

/// Far more than a real Machine. Larger ones take long enough to delay other requests.
const LARGE_BODY_BYTES: usize = 256 << 10;
/// The API server's own, for a caller that states none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);
/// The API server rounds what is left of its time-out up to a whole second.
const ROUNDING_MARGIN: Duration = Duration::from_secs(1);
const REPLY_MARGIN: Duration = Duration::from_millis(250);

pub struct Webhook {
    engine: Arc<Engine>,
    scheduler: Scheduler,
    bodies: BodyReader,
    metrics: Metrics,
    cloud_timeout: Duration,
}

#[derive(Clone, Copy)]
enum Endpoint {
    Mutate,
    Validate,
}

impl Webhook {
    /// `cloud_timeout` is the longest that a review waits for the cloud. Starts two threads.
    pub fn new(engine: Arc<Engine>, metrics: Metrics, cloud_timeout: Duration) -> io::Result<Self> {
        let (scheduler, bodies) = (Scheduler::start()?, BodyReader::default());
        Ok(Self { engine, scheduler, bodies, metrics, cloud_timeout })
    }

    pub fn router(self) -> Router {
        let route = |endpoint| {
            post(move |State(webhook): State<Arc<Self>>, request| async move {
                webhook.handle(endpoint, request).await
            })
        };
        Router::new()
            .route("/mutate", route(Endpoint::Mutate))
            .route("/validate", route(Endpoint::Validate))
            .with_state(Arc::new(self))
    }

    async fn handle(self: &Arc<Self>, endpoint: Endpoint, request: HttpRequest) -> Response {
        match self.review(endpoint, request).await {
            Ok(reply) => Json(reply).into_response(),
            Err(error) => {
                let (status, cause) = (error.status(), error.to_string());
                tracing::warn!(status = status.as_u16(), cause, "request refused");
                self.metrics.record_error(status);
                (status, cause + "\n").into_response()
            }
        }
    }

    async fn review(
        self: &Arc<Self>,
        endpoint: Endpoint,
        request: HttpRequest,
    ) -> Result<Reply, RequestError> {
        let started = Instant::now();
        let limit = stated_timeout(request.uri().query());
        let deadline = started + wait_limit(self.cloud_timeout, limit);
        let body = self.bodies.read(request.into_body()).await?;
        let is_large = body.0.len() > LARGE_BODY_BYTES;
        let answer = Arc::clone(self).answer(endpoint, body, started, deadline);
        if !is_large {
            // In a task, a panic ends only this review. Under load, reviews also run back to back
            // and not between reads and writes, which keeps their code in the processor's cache.
            return AbortOnDropHandle::new(tokio::spawn(answer)).await?;
        }
        let latest = started + limit.unwrap_or(DEFAULT_TIMEOUT).saturating_sub(ROUNDING_MARGIN);
        let end = latest.max(deadline + TIME_FOR_EXPRESSIONS + REPLY_MARGIN);
        let answer = timeout_at(end.into(), self.scheduler.slow.run(answer));
        answer.await.map_err(|_| RequestError::Busy)??
    }

    async fn answer(
        self: Arc<Self>,
        endpoint: Endpoint,
        body: (Bytes, Reservation),
        started: Instant,
        deadline: Instant,
    ) -> Result<Reply, RequestError> {
        let mut request = Request::parse(&body.0)?;
        drop(body);
        let Self { engine, scheduler, .. } = &*self;
        let (name, (patch, verdict)) = match endpoint {
            Endpoint::Mutate => ("mutate", admit::mutate(engine, &mut request)),
            Endpoint::Validate => {
                let verdict = admit::validate(engine, scheduler, &mut request, deadline).await?;
                ("validate", (Patch::default(), verdict))
            }
        };
        // A policy that cannot be used is refused in either mode.
        let warn_only = engine.settings().warn_only && request.target() != Target::Policy;
        let decision = Decision::new(verdict, warn_only);
        self.metrics.record_review(name, &request, &decision, started.elapsed());
        log(name, &request, &decision);
        Ok(Reply::new(request.uid, &decision, &patch))
    }
}

/// The API server's `?timeout=`.
fn stated_timeout(query: Option<&str>) -> Option<Duration> {
    let text = query?.split('&').find_map(|pair| pair.strip_prefix("timeout="))?;
    let stated = Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok()?;
    Some(stated.min(LONGEST_TIMEOUT))
}

/// How long to wait for the cloud, so that the reply arrives inside the caller's `limit`.
fn wait_limit(configured: Duration, limit: Option<Duration>) -> Duration {
    let Some(limit) = limit else { return configured };
    configured.min(limit.saturating_sub(ROUNDING_MARGIN + REPLY_MARGIN).max(limit / 2))
}

fn log(endpoint: &str, request: &Request, decision: &Decision) {
    let (kind, operation) = (request.target().as_str(), request.operation.as_str());
    let family = request.target().tenant_kind().map(|kind| kind.family().as_str());
    let [uid, namespace, name, user] =
        [&request.uid, &request.namespace, &request.name, &request.user_info.username]
            .map(|text| shortened(text, 253));
    let findings = |action, lowered| decision.lines_where(action, lowered).join("\n");
    macro_rules! event {
        ($level:ident, $message:literal) => {
            tracing::$level!(
                endpoint, family, kind, operation, %uid, %namespace, %name, %user,
                denials = findings(Action::Deny, false), warnings = findings(Action::Warn, false),
                would_be_denied = findings(Action::Warn, true), $message
            )
        };
    }
    match decision.action() {
        Action::Deny => event!(info, "denied"),
        Action::Warn if decision.would_be_denied() => event!(info, "admitted, but would be denied"),
        Action::Warn => event!(info, "admitted with warnings"),
        Action::Audit | Action::Off => event!(debug, "admitted"),
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use axum::http::StatusCode;
    use http_body_util::BodyExt;
    use machineguard_engine::policy::{Policies, Policy};
    use machineguard_engine::{Clouds, ClusterView, FixedCluster, Settings};
    use machineguard_model::facts::Fact;
    use machineguard_model::{ClusterInfo, Object, Platform, Secret, SecretRef};
    use serde_json::{Value, json};
    use tower::ServiceExt;

    use super::*;

    /// Panics on a Secret called `boom`.
    struct PanickingCluster(FixedCluster);

    impl ClusterView for PanickingCluster {
        fn info(&self) -> Arc<ClusterInfo> {
            self.0.info()
        }
        fn secret(&self, secret: &SecretRef) -> Fact<Arc<Secret>> {
            assert_ne!(secret.name, "boom");
            self.0.secret(secret)
        }
        fn ca_bundle(&self, platform: Platform) -> Option<Arc<str>> {
            self.0.ca_bundle(platform)
        }
        fn sets(&self, namespace: &str) -> Vec<Arc<Object>> {
            self.0.sets(namespace)
        }
    }

    fn router() -> Router {
        webhook(Policies::default()).router()
    }

    fn webhook(policies: Policies) -> Webhook {
        let engine = Engine::new(
            Arc::new(PanickingCluster(FixedCluster::default())),
            Clouds::Offline,
            Settings::default(),
        );
        let metrics = Metrics::new(&mut Default::default());
        Webhook::new(Arc::new(engine.with_policies(policies)), metrics, Duration::ZERO).unwrap()
    }

    fn with_validation(expression: &str) -> Webhook {
        let spec = json!({"validations": [{"name": "v", "expression": expression}]});
        let policy = Policy::compile(&json!({"metadata": {"name": "a"}, "spec": spec})).unwrap();
        webhook([Arc::new(policy)].into_iter().collect())
    }

    /// Blocks the thread until the result is dropped.
    fn occupy(thread: &crate::WorkerThread) -> impl Sized + use<> {
        let (hold, held) = std::sync::mpsc::channel::<()>();
        (hold, thread.run(async move { held.recv() }))
    }

    async fn post(router: &Router, uri: &str, body: String) -> (StatusCode, Value) {
        let request = HttpRequest::post(uri).body(Body::from(body));
        let (parts, body) = router.clone().oneshot(request.unwrap()).await.unwrap().into_parts();
        (
            parts.status,
            serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default(),
        )
    }

    fn review(operation: &str, resource: &str, object: &Value, old: &Value) -> String {
        let resource = json!({"group": "machine.openshift.io", "resource": resource});
        let request = json!({
            "uid": "u-1", "operation": operation, "resource": resource,
            "object": object, "oldObject": old,
        });
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
            .to_string()
    }

    async fn create(router: &Router, object: &str) -> (StatusCode, Value) {
        let review = review("CREATE", "machines", &json!("OBJECT"), &Value::Null);
        post(router, "/validate", review.replace(r#""OBJECT""#, object)).await
    }

    fn resize(from: u32, to: u32, padding: usize) -> String {
        let value = json!({"kind": "AWSMachineProviderConfig"});
        let set = |replicas| {
            let template = json!({"spec": {"providerSpec": {"value": value}}});
            json!({"spec": {"replicas": replicas, "template": template}})
        };
        review("UPDATE", "machinesets", &set(to), &set(from)) + &" ".repeat(padding)
    }

    #[tokio::test]
    async fn a_panic_fails_one_request_only() {
        let router = router();
        let spec = json!({"kind": "AWSMachineProviderConfig", "userDataSecret": {"name": "boom"}});
        let machine = json!({"spec": {"providerSpec": {"value": spec}}}).to_string();
        for padding in [String::new(), " ".repeat(LARGE_BODY_BYTES)] {
            let status = async |object| create(&router, &format!("{object}{padding}")).await.0;
            assert_eq!(status(machine.as_str()).await, StatusCode::INTERNAL_SERVER_ERROR);
            assert_eq!(status("{}").await, StatusCode::OK);
        }
    }

    #[tokio::test]
    async fn a_review_is_answered_though_the_slow_thread_never_comes_free() {
        let webhook = with_validation("false");
        let _busy = occupy(&webhook.scheduler.slow);

        let spec = json!({"kind": "AWSMachineProviderConfig"});
        let machine = json!({"spec": {"providerSpec": {"value": spec}}}).to_string();
        let (_, reply) = create(&webhook.router(), &machine).await;
        let [denials, warnings] =
            ["status", "warnings"].map(|key| reply["response"][key].to_string());
        assert!(denials.contains("[aws-ami-missing] spec.providerSpec.value.ami:"), "{reply}");
        assert!(warnings.contains("ran out of time"), "{reply}");
    }

    #[tokio::test]
    async fn a_large_body_waits_for_its_thread_only_until_the_callers_timeout() {
        let webhook = webhook(Policies::default());
        let _busy = occupy(&webhook.scheduler.slow);
        let body = resize(1, 2, LARGE_BODY_BYTES);
        let (status, _) = post(&webhook.router(), "/validate?timeout=1s", body).await;
        assert_eq!(status, StatusCode::SERVICE_UNAVAILABLE);
    }

    #[tokio::test]
    async fn scale_downs_and_controllers_do_not_wait_behind_costly_reviews() {
        let digits = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
        let costly = (0..7).fold("true".to_owned(), |it, n| format!("{digits}.all(x{n}, {it})"));
        let webhook =
            Webhook { cloud_timeout: Duration::from_secs(3600), ..with_validation(&costly) };
        let _busy = occupy(&webhook.scheduler.costly);
        let router = webhook.router();
        let user = r#""userInfo":{"username":"system:kube-controller-manager"},"uid""#;
        let by_controller = resize(1, 2, 0).replace(r#""uid""#, user);
        for body in [resize(2, 1, 0), resize(2, 1, LARGE_BODY_BYTES), by_controller] {
            let answer = post(&router, "/validate", body);
            let (_, reply) = tokio::time::timeout(Duration::from_secs(60), answer).await.unwrap();
            assert_eq!(reply["response"]["allowed"], true, "{reply}");
        }
    }

    #[tokio::test]
    async fn an_object_too_deep_to_parse_is_denied_with_its_uid() {
        let (_, reply) = create(&router(), &("[".repeat(5000) + &"]".repeat(5000))).await;
        assert_eq!(
            (&reply["response"]["uid"], &reply["response"]["allowed"]),
            (&json!("u-1"), &json!(false))
        );
        assert!(
            reply["response"]["status"]["message"]
                .as_str()
                .unwrap()
                .starts_with("[object-malformed] object: ")
        );
    }

    #[test]
    fn the_wait_ends_inside_the_callers_timeout() {
        let millis = |query| wait_limit(Duration::from_secs(3), stated_timeout(query)).as_millis();
        assert_eq!(
            [None, Some("timeout=10s"), Some("timeout=5s"), Some("timeout=junk")].map(millis),
            [3000; 4]
        );
        assert_eq!(
            [Some("a=b&timeout=3s"), Some("timeout=1s"), Some("timeout=200ms")].map(millis),
            [1750, 500, 100]
        );
    }
}
