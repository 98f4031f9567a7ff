//! Watches that run behind, which a real API server cannot be made to show on demand.

use std::sync::atomic::{AtomicUsize, Ordering};

use machineguard_engine::policy::Policy;
use machineguard_engine::{Clouds, ClusterView, NotRead, Reading, Settings};
use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::Cause;
use machineguard_model::{Family, Links, Platform, Referents, Secret};

use super::*;

const TENANT: &str = "team";

struct Lagging {
    watched: Referents,
    stored: Result<Vec<Object>, NotRead>,
    reads: AtomicUsize,
}

impl ClusterView for Lagging {
    fn info(&self) -> Arc<ClusterInfo> {
        Arc::default()
    }
    fn secret(&self, _: &SecretRef) -> Fact<Arc<Secret>> {
        Fact::Found(Arc::default())
    }
    fn ca_bundle(&self, _: Platform) -> Option<Arc<str>> {
        None
    }
    fn sets(&self, _: &str) -> Vec<Arc<Object>> {
        Vec::new()
    }
    fn links(&self) -> &dyn Links {
        &self.watched
    }
    fn tenant_reader(&self) -> Option<&dyn TenantReader> {
        Some(self)
    }
}

impl Lagging {
    fn answer<T: Send + 'static>(&self, from: impl Fn(Vec<Object>) -> T) -> Reading<'_, T> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        Box::pin(std::future::ready(self.stored.clone().map(from)))
    }
}

impl TenantReader for Lagging {
    fn require(&self, _: Family, _: &str) -> Result<(), Unknown> {
        Ok(())
    }
    fn policy_failure(&self) -> Option<Unknown> {
        None
    }
    fn get<'a>(&'a self, _: &'a str, name: &'a ObjectName) -> Reading<'a, Option<Object>> {
        self.answer(|stored| stored.into_iter().find(|it| ObjectName::of(it) == *name))
    }
    fn users_of<'a>(&'a self, name: &'a ObjectName) -> Reading<'a, Vec<Arc<Referent>>> {
        self.answer(|stored| referents(&stored).users_of(name).unwrap())
    }
    fn read_secret<'a>(&'a self, _: &'a str, _: &'a SecretRef, _: Instant) -> Reading<'a, ()> {
        self.answer(drop)
    }
}

fn object(kind: Kind, spec: Value) -> Object {
    let raw = json!({"metadata": {"name": "a"}, "spec": spec});
    Object::new(kind, raw, TENANT, &ClusterInfo::default())
}

fn referents(objects: &[Object]) -> Referents {
    objects.iter().map(|it| Arc::clone(&it.cluster_api().unwrap().own)).collect()
}

fn deployment(replicas: u32) -> Object {
    let machine = json!({"infrastructureRef": {"kind": "OpenStackMachineTemplate", "name": "a"}});
    let spec = json!({"clusterName": "a", "replicas": replicas, "template": {"spec": machine}});
    object(Kind::MachineDeployment, spec)
}

fn template() -> Object {
    let machine = json!({"image": {"filter": {"name": "a"}}, "flavor": "a"});
    object(Kind::OpenStackMachineTemplate, json!({"template": {"spec": machine}}))
}

fn cluster(paused: bool) -> Vec<Object> {
    let link = json!({"kind": "OpenStackCluster", "name": "a"});
    vec![
        template(),
        object(Kind::Cluster, json!({"paused": paused, "infrastructureRef": link})),
        object(Kind::OpenStackCluster, json!({"identityRef": {"name": "a", "cloudName": "a"}})),
    ]
}

fn view(watched: &[Object], stored: Result<Vec<Object>, NotRead>) -> Arc<Lagging> {
    Arc::new(Lagging { watched: referents(watched), stored, reads: AtomicUsize::new(0) })
}

/// Under a policy that denies whatever can be denied.
async fn review(view: &Arc<Lagging>, new: Object, old: Option<Object>, user: &str) -> Verdict {
    let validations = json!([{"name": "v", "expression": "false"}]);
    let spec = json!({"match": {"families": ["ClusterAPI"]}, "validations": validations});
    let policy = Policy::compile(&json!({"metadata": {"name": "p"}, "spec": spec})).unwrap();
    let engine = Engine::new(view.clone(), Clouds::Offline, Settings::default())
        .with_policies([Arc::new(policy)].into_iter().collect());
    let request = json!({
        "uid": "1", "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "namespace": TENANT, "userInfo": {"username": user},
        "object": new.raw, "oldObject": old.map(|old| old.raw),
    });
    let mut request = serde_json::from_str(&request.to_string()).unwrap();
    let (scheduler, deadline) =
        (Scheduler::start().unwrap(), Instant::now() + Duration::from_secs(60));
    validate(&Arc::new(engine), &scheduler, (new.kind, &mut request), deadline).await.unwrap()
}

fn has(verdict: &Verdict, rule: &str) -> bool {
    verdict.findings.iter().any(|finding| finding.rule == rule)
}

#[tokio::test]
async fn a_denial_stands_only_if_the_api_server_shows_no_pause() {
    let outage = NotRead::Failed(Unknown::new(Cause::Unavailable, "an outage"));
    for (stored, is_denied) in [
        (Ok(cluster(false)), true),
        (Ok(cluster(true)), false),
        (Err(NotRead::Declined), true),
        (Err(outage), false),
    ] {
        let verdict = review(&view(&cluster(false), stored), deployment(1), None, "alice").await;
        assert!(has(&verdict, "p/v"));
        assert_eq!(verdict.is_denied(), is_denied, "{verdict:?}");
    }
}

#[tokio::test]
async fn what_the_watches_lack_is_read_link_by_link() {
    let verdict = review(&view(&[], Ok(cluster(false))), deployment(1), None, "alice").await;
    assert!(!has(&verdict, "link-not-found"), "{verdict:?}");
    let verdict = review(&view(&[], Ok(vec![template()])), deployment(1), None, "alice").await;
    assert!(has(&verdict, "link-not-found"), "{verdict:?}");
}

#[tokio::test]
async fn a_template_is_judged_through_a_deployment_that_the_watches_lack() {
    let stored = [cluster(false), vec![deployment(1)]].concat();
    assert!(review(&view(&[], Ok(stored)), template(), None, "alice").await.is_denied());
    assert!(!review(&view(&[], Ok(cluster(false))), template(), None, "alice").await.is_denied());
}

#[tokio::test]
async fn a_scale_down_and_a_controller_wait_for_no_read() {
    let view = view(&[], Ok(cluster(false)));
    let scale_down = review(&view, deployment(1), Some(deployment(2)), "alice").await;
    let by_controller = review(&view, deployment(1), None, "system:kube-controller-manager").await;
    assert!(!scale_down.is_denied() && !by_controller.is_denied());
    assert_eq!(view.reads.load(Ordering::Relaxed), 0);
}
