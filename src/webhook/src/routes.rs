//! `POST /mutate` and `POST /validate`.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::{Request as HttpRequest, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures::FutureExt;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body as _;
use json_patch::Patch;
use machineguard_engine::{Engine, Verdict};
use machineguard_model::Action;
use machineguard_model::text::shortened;

use crate::review::{Reply, Request};
use crate::{Lane, Metrics, admit};

/// An update carries the object twice, and the API server takes objects of up to 3 MiB.
pub const MAX_BODY_BYTES: usize = 8 << 20;
/// Far more than a real Machine. Larger ones take long enough to delay other requests.
const LARGE_BODY_BYTES: usize = 256 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server rounds what is left of its time-out up to a whole second.
const ROUNDING_MARGIN: Duration = Duration::from_secs(1);
const REPLY_MARGIN: Duration = Duration::from_millis(250);

pub struct Webhook {
    pub engine: Arc<Engine>,
    pub metrics: Metrics,
    /// The longest that a review waits for the cloud.
    pub cloud_timeout: Duration,
    /// For reviews that may take long: those of large objects, and those that run CEL.
    pub slow_lane: Lane,
}

#[derive(Clone, Copy)]
enum Endpoint {
    Mutate,
    Validate,
}

type Refusal = (StatusCode, String);

impl Webhook {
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
        match AssertUnwindSafe(self.review(endpoint, request))
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Err(panicked()))
        {
            Ok(reply) => Json(reply).into_response(),
            Err((status, cause)) => {
                tracing::warn!(status = status.as_u16(), cause, "request refused");
                self.metrics.record_refusal(status);
                (status, cause + "\n").into_response()
            }
        }
    }

    async fn review(
        self: &Arc<Self>,
        endpoint: Endpoint,
        request: HttpRequest,
    ) -> Result<Reply, Refusal> {
        let started = Instant::now();
        let deadline = started + patience(self.cloud_timeout, request.uri().query());
        let body = read_body(request).await?;
        let large = body.len() > LARGE_BODY_BYTES;
        let answer = Arc::clone(self).answer(endpoint, body, started, deadline);
        if large { self.slow_lane.run(answer).await.map_err(|_| panicked())? } else { answer.await }
    }

    async fn answer(
        self: Arc<Self>,
        endpoint: Endpoint,
        body: Bytes,
        started: Instant,
        deadline: Instant,
    ) -> Result<Reply, Refusal> {
        let parsed = Request::parse(&body);
        drop(body);
        let mut head = parsed.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        let (object, old_object) = (head.object.take(), head.old_object.take());
        let (name, (patch, verdict)) = match endpoint {
            Endpoint::Mutate => ("mutate", admit::mutate(&self.engine, &head, object)),
            Endpoint::Validate => {
                let verdict = admit::validate(&self, &head, object, old_object, deadline).await;
                ("validate", (Patch::default(), verdict.map_err(|_| panicked())?))
            }
        };
        self.metrics.record_review(name, &head, &verdict, started.elapsed());
        log(name, &head, &verdict);
        Ok(Reply::new(head.uid, &verdict, &patch))
    }
}

/// An error leaves the decision to the webhook configuration's failurePolicy.
fn panicked() -> Refusal {
    (
        StatusCode::INTERNAL_SERVER_ERROR,
        "machineguard failed on this review; see its log".to_owned(),
    )
}

async fn read_body(request: HttpRequest) -> Result<Bytes, Refusal> {
    let too_large = || {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over the limit of {} MiB", MAX_BODY_BYTES >> 20),
        )
    };
    // A body that is a little too large is still read, so that its sender lives to see the reply.
    if request.body().size_hint().lower() > 4 * MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let mut body = request.into_body();
    let read = async {
        match Limited::new(&mut body, MAX_BODY_BYTES).collect().await {
            Ok(collected) => Ok(collected.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {
                let mut rest = Limited::new(&mut body, 3 * MAX_BODY_BYTES);
                while let Some(Ok(_)) = rest.frame().await {}
                Err(too_large())
            }
            Err(error) => Err((StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"))),
        }
    };
    let too_slow =
        |_| Err((StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".to_owned()));
    tokio::time::timeout(BODY_TIMEOUT, read).await.unwrap_or_else(too_slow)
}

/// How long to wait for the cloud, so that the reply arrives inside the API server's `?timeout=`.
fn patience(configured: Duration, query: Option<&str>) -> Duration {
    let stated = query
        .into_iter()
        .flat_map(|query| query.split('&'))
        .find_map(|pair| pair.strip_prefix("timeout="));
    let Some(limit) =
        stated.and_then(|text| Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok())
    else {
        return configured;
    };
    configured.min(limit.saturating_sub(ROUNDING_MARGIN + REPLY_MARGIN).max(limit / 2))
}

fn log(endpoint: &str, head: &Request, verdict: &Verdict) {
    let (kind, operation) = (head.target().as_str(), head.operation.as_str());
    let [uid, namespace, name, user] =
        [&head.uid, &head.namespace, &head.name, &head.user_info.username]
            .map(|text| shortened(text, 253));
    let findings = |action| {
        verdict.with_action(action).map(ToString::to_string).collect::<Vec<_>>().join("\n")
    };
    macro_rules! event {
        ($level:ident, $message:literal) => {
            tracing::$level!(
                endpoint, kind, operation, %uid, %namespace, %name, %user,
                denials = findings(Action::Deny), warnings = findings(Action::Warn), $message
            )
        };
    }
    match verdict.action() {
        Action::Deny => event!(info, "denied"),
        Action::Warn => event!(info, "admitted with warnings"),
        Action::Audit | Action::Off => event!(debug, "admitted"),
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use machineguard_engine::{Clouds, ClusterView, FixedCluster, Settings};
    use machineguard_model::facts::Fact;
    use machineguard_model::{ClusterInfo, Object, Platform, Secret, SecretRef};
    use machineguard_policy::{Policies, Policy};
    use serde_json::{Value, json};
    use tower::ServiceExt;

    use super::*;

    /// Panics on a Secret called `boom`.
    struct Mined(FixedCluster);

    impl ClusterView for Mined {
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
            Arc::new(Mined(FixedCluster::default())),
            Clouds::Offline,
            Settings::default(),
        );
        let metrics = Metrics::new(&mut Default::default());
        let slow_lane = Lane::start("slow").unwrap();
        let engine = Arc::new(engine.with_policies(policies));
        Webhook { engine, metrics, cloud_timeout: Duration::ZERO, slow_lane }
    }

    async fn create(router: &Router, object: &str) -> (StatusCode, Value) {
        let resource = json!({"group": "machine.openshift.io", "resource": "machines"});
        let request =
            json!({"uid": "u-1", "operation": "CREATE", "resource": resource, "object": "OBJECT"});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let request = HttpRequest::post("/validate")
            .body(Body::from(review.to_string().replace(r#""OBJECT""#, object)));
        let (head, body) = router.clone().oneshot(request.unwrap()).await.unwrap().into_parts();
        (
            head.status,
            serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default(),
        )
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
    async fn a_review_is_answered_though_the_slow_lane_never_comes_free() {
        let spec = json!({"validations": [{"name": "v", "expression": "false"}]});
        let policy = Policy::compile(&json!({"metadata": {"name": "a"}, "spec": spec})).unwrap();
        let webhook = webhook([Arc::new(policy)].into_iter().collect());
        let (_hold, held) = std::sync::mpsc::channel::<()>();
        let _busy = webhook.slow_lane.run(async move { held.recv() });

        let spec = json!({"kind": "AWSMachineProviderConfig"});
        let machine = json!({"spec": {"providerSpec": {"value": spec}}}).to_string();
        let (_, reply) = create(&webhook.router(), &machine).await;
        let [denials, warnings] =
            ["status", "warnings"].map(|key| reply["response"][key].to_string());
        assert!(denials.contains("[aws-ami-missing] spec.providerSpec.value.ami:"), "{reply}");
        assert!(warnings.contains("ran out of time"), "{reply}");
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
        let millis = |query| patience(Duration::from_secs(3), query).as_millis();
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
