use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use machineguard_model::facts::Cause;
use machineguard_model::resource::ResourceKind::{
    Instance, Interface, SecurityGroup, Trunk, Volume,
};
use machineguard_model::resource::{Ownership, Purpose, Resource};
use serde_json::{Value, json};

use super::liveness::classify;
use super::*;
use crate::leaks::Claims;
use crate::leaks::fake::{World, attached, machine, owned, owner};

const TIMEOUT: Duration = Duration::from_secs(60);
const NOTHING: [&str; 0] = [];

fn naming(groups: &[&str], resource: Resource) -> Resource {
    Resource { groups: groups.iter().map(|id| (*id).to_owned()).collect(), ..resource }
}

fn foreign(resource: Resource) -> Resource {
    Resource { ownership: Ownership::Foreign("cluster demo-2".to_owned()), ..resource }
}

/// An untracked instance holds an unmarked interface in the group.
fn stuck() -> Vec<Resource> {
    let eni = Resource { ownership: Ownership::Unmarked, ..attached(Interface, "eni", "i-1") };
    vec![owned(Instance, "i-1"), naming(&["sg"], eni), owned(SecurityGroup, "sg")]
}

fn world(resources: Vec<Resource>) -> Arc<World> {
    World::new(resources, Claims::default())
}

fn plan(world: &World) -> Plan {
    let state = world.state();
    Plan::new(&state.resources.iter().cloned().collect(), &state.claims)
}

/// What was removed, and what is left.
async fn tear_down(world: &World, timeout: Duration) -> (Vec<String>, Vec<Leftover>) {
    let outcome = execute(&plan(world).steps, world, &owner(), timeout, |_| ()).await;
    let state = world.state();
    (state.removed.clone(), outcome.remains(state.resources.clone(), &state.claims))
}

#[test]
fn the_chain_is_named() {
    let plan = plan(&world(stuck()));
    let tree = "security-group sg \"sg\" (owned)\n\
                └─ interface eni \"eni\" (unmarked)\n   \
                └─ instance i-1 \"i-1\" (owned, untracked)\n";
    assert_eq!(plan.groups[0].to_string(), tree);
    assert_eq!(plan.groups[0].chains()[0].matches(" <- ").count(), 2);
    assert!(plan.groups[0].is_held());
}

#[tokio::test]
async fn everything_goes_in_order_and_a_second_run_has_nothing_to_do() {
    let mut resources = stuck();
    resources[2].groups = vec!["sg".to_owned(), "sg-b".to_owned()];
    resources.extend([
        naming(&["sg"], owned(SecurityGroup, "sg-b")),
        attached(Trunk, "trunk", "eni"),
        attached(Volume, "root", "i-1"),
        Resource { purpose: Purpose::VirtualIp, ..owned(Interface, "vip") },
        Resource { purpose: Purpose::PersistentVolume, ..attached(Volume, "data", "i-1") },
    ]);
    let world = world(resources);
    let (removed, left) = tear_down(&world, TIMEOUT).await;
    assert_eq!(removed, ["i-1", "trunk", "eni", "vip", "root", "sg", "sg-b"]);
    assert_eq!(left, []);
    let again = plan(&world);
    assert_eq!((again.steps, again.kept[0].id.as_str()), (vec![], "data"));
}

#[tokio::test]
async fn throttling_and_an_unseen_holder_are_waited_out() {
    let world = world(vec![owned(SecurityGroup, "sg")]);
    world.state().faults.push(("get sg", Cause::Throttled));
    world.before("remove sg", |state| {
        state.resources.push(naming(&["sg"], owned(Interface, "late")))
    });
    world.before("get sg", |state| state.resources.truncate(1));
    assert_eq!(tear_down(&world, TIMEOUT).await, (vec!["sg".to_owned()], vec![]));
}

#[tokio::test]
async fn retries_end_at_the_time_out() {
    let world = world(vec![owned(SecurityGroup, "sg")]);
    let late = naming(&["sg"], owned(Interface, "late"));
    world.before("remove sg", |state| state.resources.push(late));
    let (removed, left) = tear_down(&world, Duration::ZERO).await;
    assert_eq!(removed, NOTHING);
    let reasons: Vec<String> = left.iter().map(|left| left.reason.to_string()).collect();
    assert_eq!(reasons, ["it was not in the plan", "timed out: in use: DependencyViolation"]);
}

#[tokio::test]
async fn a_chain_with_one_link_that_is_not_ours_is_left_whole() {
    let changes: [fn(&mut Vec<Resource>); 7] = [
        |chain| chain[0] = foreign(chain[0].clone()),
        |chain| chain[0].ownership = Ownership::Unmarked,
        |chain| chain[0].protected = true,
        |chain| chain[1].protected = true,
        |chain| chain.push(Resource { protected: true, ..attached(Volume, "disk", "i-1") }),
        |chain| drop(chain.remove(0)),
        |chain| {
            chain[0] = foreign(chain[0].clone());
            chain[1] = naming(&["sg"], attached(Interface, "eni", "i-1"));
        },
    ];
    for change in changes {
        let mut resources = stuck();
        change(&mut resources);
        let count = resources.len();
        let (removed, left) = tear_down(&world(resources), TIMEOUT).await;
        assert_eq!((removed.len(), left.len()), (0, count));
        assert_eq!(left[count - 1].reason, LeaveReason::Held("interface eni \"eni\"".to_owned()));
    }
}

#[test]
fn services_and_other_peoples_groups_and_instances_are_not_touched() {
    let group = || owned(SecurityGroup, "sg");
    let balancer = Resource { purpose: Purpose::LoadBalancer, ..owned(Interface, "lb") };
    let referrer = || naming(&["sg"], owned(SecurityGroup, "sg-b"));
    let cases = [
        vec![group(), naming(&["sg"], balancer)],
        vec![group(), foreign(referrer())],
        vec![group(), Resource { protected: true, ..referrer() }],
        vec![attached(Volume, "disk", "i-unseen")],
    ];
    for resources in cases {
        let count = resources.len();
        let plan = plan(&world(resources));
        assert_eq!((plan.steps, plan.left.len()), (vec![], count));
    }
}

#[test]
fn what_the_cluster_tracks_is_left() {
    let mut claims = Claims::default();
    claims.add_cluster_api_machine("AWSMachine", &machine("pool", "aws:///zone/i-1"));
    let plan = plan(&World::new(stuck(), claims));
    assert_eq!(plan.steps, []);
    assert_eq!(plan.left[0].reason, LeaveReason::Tracked("AWSMachine ns/pool".to_owned()));
}

#[tokio::test]
async fn a_failed_step_holds_back_only_what_depends_on_it() {
    let mut resources = stuck();
    resources.push(naming(&["sg"], owned(SecurityGroup, "sg-b")));
    let world = world(resources);
    world.state().faults.push(("remove i-1", Cause::Forbidden));
    let (removed, left) = tear_down(&world, TIMEOUT).await;
    assert_eq!((removed, left.len()), (vec!["sg-b".to_owned()], 3));
    let calls = &world.state().calls;
    assert!(!calls.iter().any(|call| call == "remove eni" || call.starts_with("revoke")));
}

#[tokio::test]
async fn what_has_changed_since_the_plan_is_left() {
    let changes: [fn(&mut Resource); 5] = [
        |disk| disk.protected = true,
        |disk| disk.ownership = Ownership::Unmarked,
        |disk| *disk = foreign(disk.clone()),
        |disk| disk.purpose = Purpose::PersistentVolume,
        |disk| disk.attached_to = Some("i-other".to_owned()),
    ];
    for change in changes {
        let world = world(vec![owned(Volume, "disk")]);
        world.before("get disk", move |state| change(&mut state.resources[0]));
        assert_eq!(tear_down(&world, TIMEOUT).await.0, NOTHING);
    }
}

#[test]
fn a_living_cluster_is_refused() {
    let (mut with_node, mut with_machine) = (Claims::default(), Claims::default());
    with_node.add_node(&json!({}));
    with_machine.add_machine(&machine("web", ""));
    let refused = |claims: &Claims, id, has_the_id| {
        matches!(classify(claims.clone(), id, has_the_id), Liveness::Alive(..))
    };
    assert!(refused(&with_node, "demo", true));
    assert!(refused(&with_machine, "demo", false));
    assert!(!refused(&with_machine, "demo-2", false));
    assert!(!refused(&Claims::default(), "demo", true));
}

#[test]
fn a_token_that_cannot_be_renewed_does_not_mean_that_the_cluster_is_gone() {
    let refused = std::io::Error::from(std::io::ErrorKind::ConnectionRefused);
    assert!(liveness::nobody_answered(&kube::Error::Service(refused.into())));
    let expired = kube::client::AuthError::UnrefreshableTokenResponse;
    assert!(!liveness::nobody_answered(&kube::Error::Service(expired.into())));
}

#[test]
fn a_hosted_cluster_lives_until_it_is_deleted() {
    assert!(hosted(Value::Null, "").lives_as("demo"));
    assert!(!hosted(Value::Null, "").lives_as("demo-2"));
    assert!(!hosted(json!("1970-01-01T00:00:00Z"), "").lives_as("demo"));
}

fn hosted(deleted: Value, paused: &str) -> HostedCluster {
    let platform = json!({"type": "AWS", "aws": {"region": "eu-west-1"}});
    let object = json!({
        "metadata": {"namespace": "clusters-demo", "deletionTimestamp": deleted},
        "spec": {"infraID": "demo", "pausedUntil": paused, "platform": platform},
    });
    HostedCluster::new(&serde_json::from_value(object).unwrap())
}

#[test]
fn a_hosted_cluster_is_cleaned_only_when_stuck_and_alone_with_its_id() {
    let is_stuck =
        |cluster: &HostedCluster| cluster.is_stuck(TIMEOUT, Timestamp::UNIX_EPOCH + TIMEOUT);
    let deleting = |paused| hosted(json!("1970-01-01T00:00:00Z"), paused);
    let objects = |all: &[HostedCluster], management| {
        let (claims, plan) = Default::default();
        deleting("").objection(all, Some(management), &claims, &plan, is_stuck).is_some()
    };
    assert!(!objects(&[deleting("")], "hub"));
    assert!(objects(&[deleting("")], "demo"));
    assert!(objects(&[deleting("true")], "hub"));
    assert!(objects(&[], "hub"));
    let alone = |management, plan| {
        deleting("").objection(&[deleting("")], management, &Claims::default(), &plan, is_stuck)
    };
    assert!(alone(None, Plan::default()).is_some());
    let master = Resource { control_plane: true, ..owned(Instance, "i-1") };
    assert!(alone(Some("hub"), plan(&world(vec![master]))).unwrap().contains("are running"));
    assert!(objects(&[deleting(""), hosted(Value::Null, "")], "hub"));
    assert!(!is_stuck(&hosted(json!("1970-01-01T00:00:01Z"), "")));

    let account = deleting("").account("ours", None).unwrap();
    assert_eq!(account.secret.to_string(), "ours/aws-cloud-credentials");
    assert_eq!(account.scope, "eu-west-1");
}

#[test]
fn a_hosted_cleanup_takes_whole_instances_and_no_group_or_volume() {
    let mut resources = stuck();
    resources.extend([
        owned(Instance, "i-2"),
        attached(Interface, "eni-2", "i-2"),
        owned(Volume, "disk"),
    ]);
    let plan = plan(&world(resources));
    let ids = |cap| -> Vec<String> {
        HostedCluster::cleanup_steps(&plan, cap)
            .iter()
            .map(|step| step.resource().id.clone())
            .collect()
    };
    assert_eq!(ids(0), NOTHING);
    assert_eq!(ids(1), ["i-1", "eni"]);
    assert_eq!(ids(9), ["i-1", "i-2", "eni", "eni-2"]);
}

#[test]
fn a_hosted_cleanup_takes_only_what_a_machine_controller_launched() {
    let marked = |resource| Resource { controller_marked: true, ..resource };
    let plugged =
        Resource { ownership: Ownership::Unmarked, ..attached(Interface, "plugged", "aws") };
    let cloud = [
        marked(owned(Instance, "aws")),
        attached(Interface, "eni", "aws"),
        plugged,
        owned(Instance, "nova"),
        marked(attached(Interface, "nova-0", "nova")),
        marked(owned(Interface, "loose")),
        owned(Instance, "by-hand"),
        marked(attached(Interface, "borrowed", "by-hand")),
        owned(Interface, "spare"),
    ];
    let plan = Plan::unattended(&cloud.into_iter().collect(), &Claims::default());
    let removed: Vec<_> = plan.steps.iter().map(|step| step.resource().id.as_str()).collect();
    assert_eq!(removed, ["aws", "nova", "eni", "loose", "nova-0"]);
    assert!(plan.left.iter().all(|left| left.reason == LeaveReason::UnknownOrigin));
}

#[test]
fn another_services_instance_is_left_with_its_parts() {
    let mut resources = stuck();
    resources[0].purpose = Purpose::Service;
    resources.push(attached(Volume, "root", "i-1"));
    let plan = plan(&world(resources));
    assert_eq!((plan.steps, plan.left.len()), (vec![], 4));
    assert_eq!(plan.left[0].reason, LeaveReason::Service);
}

fn deleted_with_instance(disk: Resource) -> Vec<Resource> {
    let mut resources = stuck();
    resources[0].deletes_with_it = vec![disk.id.clone()];
    resources.push(disk);
    resources
}

#[tokio::test]
async fn an_instance_is_left_if_data_would_go_with_it() {
    let disk = || attached(Volume, "disk", "i-1");
    let mut importing = Claims::default();
    importing.add_persistent_volume(&json!({"spec": {"csi": {"volumeHandle": "disk"}}}));
    for (disk, claims) in [
        (Resource { purpose: Purpose::PersistentVolume, ..disk() }, Claims::default()),
        (Resource { purpose: Purpose::Service, ..disk() }, Claims::default()),
        (Resource { ownership: Ownership::Unmarked, ..disk() }, Claims::default()),
        (foreign(disk()), Claims::default()),
        (disk(), importing.only_persistent_volumes()),
    ] {
        let (removed, left) =
            tear_down(&World::new(deleted_with_instance(disk), claims), TIMEOUT).await;
        assert_eq!(removed, NOTHING);
        assert!(matches!(left[0].reason, LeaveReason::EndangersVolume(_)), "{left:?}");
    }
    assert_eq!(tear_down(&world(deleted_with_instance(disk())), TIMEOUT).await.1, []);
}

#[tokio::test]
async fn an_instance_is_left_if_a_volume_is_set_to_go_with_it_after_the_plan() {
    let world = world(stuck());
    world.before("get i-1", |state| state.resources[0].deletes_with_it.push("late".to_owned()));
    assert_eq!(tear_down(&world, TIMEOUT).await.0, NOTHING);
}

#[tokio::test]
async fn what_was_to_be_kept_and_is_gone_is_lost() {
    let kept = ["listed", "detached", "going", "gone"].map(|id| owned(Volume, id));
    let going = Resource { deleting: true, ..kept[2].clone() };
    let world = world(vec![kept[1].clone(), going]);
    assert_eq!(lost_volumes(&kept, &kept[..1], &*world, &owner()).await.unwrap(), kept[2..]);
}

#[test]
fn only_a_master_that_runs_counts() {
    let master = |id| Resource { control_plane: true, ..owned(Instance, id) };
    let plan = plan(&world(vec![
        foreign(master("shared")),
        Resource { stopped: true, ..master("stopped") },
        Resource { deleting: true, ..master("going") },
        Resource { purpose: Purpose::Bootstrap, ..master("bootstrap") },
        owned(Instance, "worker"),
    ]));
    assert_eq!(plan.running_masters, [foreign(master("shared"))]);
}

#[test]
fn only_an_instances_own_disks_go_while_persistent_volumes_are_unread() {
    let disks = vec![
        owned(Instance, "web"),
        attached(Volume, "web-etcd", "web"),
        Resource { bootable: true, ..attached(Volume, "boot", "web") },
        owned(Volume, "imported"),
    ];
    let plan = plan(&World::new(disks, Claims::with_unread_volumes().only_persistent_volumes()));
    let left: Vec<_> = plan.left.iter().map(|left| (&*left.resource.id, &left.reason)).collect();
    assert_eq!((plan.steps.len(), left), (3, vec![("imported", &LeaveReason::MaybeData)]));
}
