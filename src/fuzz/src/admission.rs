//! Reviews and providerSpecs, judged against the demo's cloud.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::http::{Request as HttpRequest, StatusCode};
use http_body_util::BodyExt;
use machineguard_cloud::inventory::{DEMO, Inventory};
use machineguard_engine::policy::Policy;
use machineguard_engine::{
    Change, Clouds, Engine, FixedCluster, Request, Settings, Verdict, WaitLimit,
};
use machineguard_model::{ClusterInfo, Kind, Object, Platform, names};
use machineguard_rules::{self as rules, defaults};
use machineguard_webhook::{Metrics, Webhook};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::tenants::{self, TENANT};
use crate::{RUNTIME, assert_one_line, yaml};

const AWS_SET: &str = include_str!("../../../examples/aws-good.yaml");
const OPENSTACK_SET: &str = include_str!("../../../examples/openstack-good.yaml");
pub const SETS: [&str; 2] = [AWS_SET, OPENSTACK_SET];
const POLICY: &str = include_str!("../../../examples/policies/team-rules.yaml");
const TIMEOUT: Duration = Duration::from_secs(60);

static CLOUD: LazyLock<Arc<Inventory>> =
    LazyLock::new(|| Inventory::parse(DEMO.as_bytes()).expect("the demo's cloud").into());

static ENGINE: LazyLock<Arc<Engine>> = LazyLock::new(|| {
    let policy = Policy::compile(&yaml(POLICY)).expect("an example");
    let engine = engine().with_referents(tenants::referents(&tenants::objects(TENANT.as_bytes())));
    Arc::new(engine.with_policies([Arc::new(policy)].into_iter().collect()))
});

static ROUTER: LazyLock<Router> = LazyLock::new(|| {
    let metrics = Metrics::new(&mut Default::default());
    Webhook::new(Arc::clone(&ENGINE), metrics, TIMEOUT).expect("threads").router()
});

/// A body is either refused as no review, or answered with a verdict.
pub fn review(input: &[u8]) -> bool {
    ["/mutate", "/validate"].into_iter().all(|route| RUNTIME.block_on(post(route, input)))
}

async fn post(route: &str, body: &[u8]) -> bool {
    let request = HttpRequest::post(route).body(Body::from(body.to_vec())).expect("a request");
    let Ok(response) = ROUTER.clone().oneshot(request).await;
    if response.status() == StatusCode::BAD_REQUEST {
        return false;
    }
    assert_eq!(response.status(), StatusCode::OK);
    let reply = response.into_body().collect().await.expect("a body").to_bytes();
    let reply: Value = serde_json::from_slice(&reply).expect("a reply in JSON");
    let response = &reply["response"];
    assert!(response["allowed"].is_boolean(), "{reply}");
    let review = serde_json::from_slice::<Value>(body).unwrap_or_default();
    if let Some(uid) = review.pointer("/request/uid") {
        assert_eq!(response["uid"], *uid);
    }
    if review["request"]["operation"] == "DELETE" {
        assert_eq!(response["allowed"], true, "{reply}");
    }
    // The API server drops a warning that has a control character.
    let warnings = response["warnings"].as_array().into_iter().flatten();
    warnings.filter_map(Value::as_str).for_each(|warning| assert_one_line(&warning));
    true
}

pub fn reviews() -> Vec<String> {
    let review = |operation, object: &Value| {
        let group = object["apiVersion"].as_str().and_then(|version| version.split('/').next());
        let request = json!({
            "uid": "1", "operation": operation, "subResource": "", "name": "a",
            "namespace": object["metadata"]["namespace"].as_str().unwrap_or_default(),
            "kind": {"group": group, "kind": object["kind"]}, "userInfo": {"username": "user"},
            "object": object, "oldObject": (operation != "CREATE").then_some(object),
        });
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    };
    let specs = Platform::ALL.map(valid_spec);
    let others = specs
        .iter()
        .flat_map(|spec| Kind::MACHINE_API.map(|kind| object(kind, "master", spec).raw));
    let tenants = tenants::objects(TENANT.as_bytes())
        .into_iter()
        .filter(|(kind, _)| kind.is_reviewed())
        .map(|(_, raw)| raw);
    let objects = SETS.into_iter().chain([POLICY]).map(yaml).chain(others).chain(tenants);
    let operations = ["CREATE", "UPDATE", "DELETE"];
    objects.flat_map(|it| operations.map(|operation| review(operation, &it).to_string())).collect()
}

/// The input is a providerSpec and a merge patch on it, as a JSON list of two.
pub fn spec(input: &[u8]) -> bool {
    let Ok((before, edit)) = serde_json::from_slice::<(Value, Value)>(input) else { return false };
    let mut after = before.clone();
    json_patch::merge(&mut after, &edit);
    judge_edit(&ENGINE, &before, &after);
    true
}

/// For the demo's cluster, with no policies and no tenants.
pub fn engine() -> Engine {
    let info = ClusterInfo { infra_id: Some("demo-x7k2p".to_owned()), ..ClusterInfo::default() };
    let cluster = FixedCluster { info: Arc::new(info), ..FixedCluster::default() };
    Engine::new(Arc::new(cluster), Clouds::Inventory(Arc::clone(&CLOUD)), Settings::default())
}

/// Of a providerSpec, in each kind and role.
pub fn judge_edit(engine: &Engine, before: &Value, after: &Value) {
    for (kind, role) in [
        (Kind::Machine, "master"),
        (Kind::Machine, "worker"),
        (Kind::MachineSet, "worker"),
        (Kind::ControlPlaneMachineSet, "master"),
    ] {
        let (old, new) = (object(kind, role, before), object(kind, role, after));
        let (patch, _) = engine.mutate(&new, "");
        let mutated = read(kind, defaults::applied(&new, &patch).expect("the patch applies"));
        assert!(engine.mutate(&mutated, "").0.is_empty(), "a second pass changes {}", mutated.raw);
        judge(engine, &new, Change::Create);
        judge(engine, &new, Change::Update { old: &old });
        assert_not_trapped(engine, &new);
    }
}

pub fn assert_not_trapped(engine: &Engine, object: &Object) {
    for change in [Change::Update { old: object }, Change::Delete] {
        let is_denied = judge(engine, object, change).is_denied();
        assert!(!is_denied, "{} cannot be left as it is, or deleted", object.raw);
    }
}

pub fn judge(engine: &Engine, object: &Object, change: Change<'_>) -> Verdict {
    let wait_limit = WaitLimit::Admission { deadline: Instant::now() + TIMEOUT };
    let verdict = RUNTIME.block_on(engine.review(Request { object, change, user: "" }, wait_limit));
    verdict.findings.iter().for_each(assert_one_line);
    verdict
}

/// Each rule's bad example, so that every field which a rule reads occurs.
pub fn specs() -> Vec<String> {
    let examples = rules::all().map(|rule| &rule.example).filter(|example| !example.bad.is_empty());
    examples.map(|it| json!([valid_spec(it.platform), yaml(it.bad)]).to_string()).collect()
}

pub fn valid_spec(platform: Platform) -> Value {
    let set = match platform {
        Platform::Aws => AWS_SET,
        Platform::OpenStack => OPENSTACK_SET,
    };
    read(Kind::MachineSet, yaml(set)).provider_value().clone()
}

/// A running Machine, or a set of them.
fn object(kind: Kind, role: &str, spec: &Value) -> Object {
    let labels = json!({names::ROLE_LABEL: role});
    let domains = json!({"aws": [{}], "openstack": [{"availabilityZone": "az1"}]});
    let machine = json!({
        "metadata": {"labels": labels},
        "spec": {"providerSpec": {"value": spec}},
        "failureDomains": domains,
        "status": {"providerStatus": {"instanceId": "i-1"}},
    });
    let mut raw = kind.machine_keys().iter().rfold(machine, |inner, key| json!({*key: inner}));
    raw["apiVersion"] = json!(kind.api_version());
    raw["kind"] = json!(kind);
    raw["spec"]["selector"] = json!({"matchLabels": labels});
    read(kind, raw)
}

pub fn read(kind: Kind, raw: Value) -> Object {
    Object::new(kind, raw, names::DEFAULT_NAMESPACE, &ENGINE.view().info())
}
