use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use machineguard_model::facts::Cause;
use machineguard_model::resource::ResourceKind::{
    Instance, Interface, SecurityGroup, Trunk, Volume,
};
use machineguard_model::resource::{Ownership, Purpose, Resource, ResourceKind};
use serde_json::json;

use super::fake::{self, State, World, machine};
use super::*;

const HOUR: Duration = Duration::from_secs(3600);
const GUARDS: Guards = Guards { delete: true, min_age: HOUR, sightings: 2, max_deletions: 5 };
const NOTHING: [&str; 0] = [];

fn hour(number: u32) -> Timestamp {
    Timestamp::UNIX_EPOCH + HOUR * number
}

fn named(kind: ResourceKind, id: &str, name: &str) -> Resource {
    Resource { name: name.to_owned(), ..fake::owned(kind, id) }
}

/// With a name that the MachineSet `pool` generates.
fn owned(kind: ResourceKind, id: &str) -> Resource {
    named(kind, id, "pool-x7k2p")
}

fn attached(kind: ResourceKind, id: &str, parent: &str) -> Resource {
    Resource { attached_to: Some(parent.to_owned()), ..owned(kind, id) }
}

/// A MachineSet `pool`, a healthy Machine `web` on `i-web`, and these resources besides.
struct Fixture {
    world: Arc<World>,
    sweeper: Sweeper,
}

impl Fixture {
    fn new(resources: impl IntoIterator<Item = Resource>) -> Self {
        let mut claims = Claims::default();
        claims.add_machine(&machine("web", "aws:///zone/i-web"));
        claims.add_machine_set(&json!({"metadata": {"name": "pool"}}));
        let resources = resources.into_iter().chain([named(Instance, "i-web", "web")]).collect();
        Self { world: World::new(resources, claims), sweeper: Sweeper::new(GUARDS) }
    }

    fn with_leak() -> Self {
        Self::new([owned(Instance, "i-1")])
    }

    async fn sweep(&mut self, at: u32) -> Result<Sweep, Error> {
        self.sweeper.sweep(&self.world.scope(), &*self.world, hour(at)).await
    }

    async fn keep_reasons(&mut self, at: u32) -> Vec<Option<KeepReason>> {
        self.sweep(at).await.unwrap().leaks.into_iter().map(|outcome| outcome.keep_reason).collect()
    }

    /// What is deleted given plenty of time.
    async fn settle(&mut self) -> Vec<String> {
        for at in 10..20 {
            self.sweep(at).await.unwrap();
        }
        self.removed()
    }

    fn removed(&self) -> Vec<String> {
        self.world.state().removed.clone()
    }

    async fn assert_no_leak(mut self) {
        assert_eq!(self.keep_reasons(9).await, []);
        assert_eq!(self.settle().await, NOTHING);
    }
}

#[tokio::test]
async fn a_leak_is_deleted_on_the_second_sighting_after_a_last_look() {
    let mut fixture = Fixture::with_leak();
    assert_eq!(fixture.keep_reasons(2).await, [Some(KeepReason::TooFewSightings)]);
    fixture.world.state().calls.clear();
    assert_eq!(fixture.keep_reasons(3).await, [None]);
    let calls = ["list", "claims", "list", "get i-1", "claims", "remove i-1"];
    assert_eq!(fixture.world.state().calls, calls);
}

#[tokio::test]
async fn of_two_instances_the_recorded_one_stays() {
    let mut fixture = Fixture::new([named(Instance, "i-2", "web")]);
    let sweep = fixture.sweep(2).await.unwrap();
    assert_eq!(
        sweep.leaks[0].leak.evidence,
        "a second instance of Machine ns/web, which records i-web"
    );
    assert_eq!(fixture.settle().await, ["i-2"]);
}

#[tokio::test]
async fn parts_go_after_what_they_are_attached_to() {
    let mut fixture = Fixture::new([
        owned(Instance, "i-1"),
        attached(Interface, "port", "i-1"),
        attached(Trunk, "trunk", "port"),
        attached(Volume, "root", "i-1"),
        owned(SecurityGroup, "sg"),
    ]);
    assert_eq!(fixture.settle().await, ["i-1", "trunk", "port", "root"]);
}

#[tokio::test]
async fn an_unknown_age_counts_from_the_first_sighting() {
    let mut fixture = Fixture::new([Resource { created_at: None, ..owned(Interface, "eni") }]);
    for _ in 0..3 {
        assert_eq!(fixture.keep_reasons(50).await, [Some(KeepReason::Young)]);
    }
    assert_eq!(fixture.keep_reasons(51).await, [None]);
}

#[tokio::test]
async fn the_limit_spreads_deletions_over_sweeps() {
    let mut fixture = Fixture::new((0..7).map(|number| owned(Instance, &format!("i-{number}"))));
    fixture.keep_reasons(2).await;
    assert_eq!(
        fixture.keep_reasons(3).await[4..],
        [None, Some(KeepReason::DeletionLimit), Some(KeepReason::DeletionLimit)]
    );
    assert_eq!(fixture.removed().len(), 5);
}

#[tokio::test]
async fn two_secrets_for_one_account_make_one_sighting() {
    let mut fixture = Fixture::with_leak();
    let mut scope = fixture.world.scope();
    scope.accounts.push(scope.accounts[0].clone());
    let sweep = fixture.sweeper.sweep(&scope, &*fixture.world, hour(2)).await.unwrap();
    assert_eq!((sweep.leaks.len(), fixture.removed().len()), (1, 0));
}

#[tokio::test]
async fn every_kind_of_reference_accounts() {
    let cases: [fn(&mut Claims); 10] = [
        |c| c.add_machine(&machine("other", "openstack:///X-1")),
        |c| c.add_machine(&json!({"status": {"providerStatus": {"instanceId": "x-1"}}})),
        |c| c.add_machine(&json!({"metadata": {"annotations": {"openstack-resourceId": "x-1"}}})),
        |c| c.add_node(&json!({"spec": {"providerID": "aws:///zone/x-1"}})),
        |c| c.add_cluster_api_machine("AWSMachine", &json!({"spec": {"instanceID": "x-1"}})),
        |c| {
            c.add_cluster_api_machine(
                "AWSMachine",
                &json!({"spec": {"networkInterfaces": ["x-1"]}}),
            )
        },
        |c| {
            c.add_cluster_api_machine("OpenStackMachine", &json!({"status": {"instanceID": "x-1"}}))
        },
        |c| c.add_persistent_volume(&json!({"spec": {"csi": {"volumeHandle": "x-1"}}})),
        |c| c.add_persistent_volume(&json!({"spec": {"cinder": {"volumeID": "x-1"}}})),
        |c| {
            c.add_persistent_volume(
                &json!({"spec": {"awsElasticBlockStore": {"volumeID": "aws://a/x-1"}}}),
            )
        },
    ];
    for refer in cases {
        let fixture = Fixture::new([owned(Instance, "x-1"), attached(Volume, "disk", "x-1")]);
        refer(&mut fixture.world.state().claims);
        fixture.assert_no_leak().await;
    }
}

#[tokio::test]
async fn a_machine_keeps_the_instances_with_its_name_unless_its_recorded_instance_exists() {
    for recorded in ["", "aws:///zone/i-gone", "aws:///zone/i-going"] {
        let going = Resource { deleting: true, ..owned(Instance, "i-going") };
        let fixture =
            Fixture::new([named(Instance, "i-1", "db"), named(Instance, "i-2", "db"), going]);
        fixture.world.state().claims.add_machine(&machine("db", recorded));
        fixture.assert_no_leak().await;
    }
}

#[tokio::test]
async fn what_is_not_plainly_abandoned_is_no_leak() {
    let marked = |ownership| Resource { ownership, ..owned(Instance, "i-1") };
    let used_for = |purpose| Resource { purpose, ..owned(Interface, "port") };
    let foreign = marked(Ownership::Foreign("cluster demo-2".to_owned()));
    let made = |at| Resource { created_at: Some(hour(at)), ..owned(Instance, "i-1") };
    let cases = [
        vec![foreign, attached(Volume, "disk", "i-1")],
        vec![marked(Ownership::Unmarked)],
        vec![used_for(Purpose::VirtualIp)],
        vec![used_for(Purpose::LoadBalancer)],
        vec![used_for(Purpose::Bootstrap)],
        vec![used_for(Purpose::Service)],
        vec![used_for(Purpose::PersistentVolume)],
        vec![attached(Interface, "port", "i-web"), attached(Trunk, "trunk", "port")],
        vec![attached(Interface, "port", "i-unseen")],
        vec![named(Interface, "port", "web-0"), named(Volume, "disk", "web-root")],
        vec![attached(Interface, "a", "b"), attached(Interface, "b", "a")],
        vec![made(19), Resource { created_at: None, ..attached(Interface, "eni", "i-1") }],
    ];
    for resources in cases {
        Fixture::new(resources).assert_no_leak().await;
    }
}

#[tokio::test]
async fn reporting_deletes_nothing() {
    let mut fixture = Fixture::with_leak();
    fixture.sweeper = Sweeper::new(Guards { delete: false, ..GUARDS });
    assert_eq!(fixture.keep_reasons(2).await, [Some(KeepReason::ReportOnly)]);
    assert_eq!(fixture.settle().await, NOTHING);
}

#[tokio::test]
async fn without_a_machine_of_this_cluster_nothing_is_deleted_or_counted() {
    let mut of_another_cluster = Claims::default();
    of_another_cluster.add_machine(&json!({"metadata": {"name": "else"}}));
    for claims in [Claims::default(), of_another_cluster] {
        let mut fixture = Fixture::with_leak();
        fixture.keep_reasons(1).await;
        let healthy = std::mem::replace(&mut fixture.world.state().claims, claims);
        assert_eq!(
            fixture.keep_reasons(2).await,
            [Some(KeepReason::NoMachines), Some(KeepReason::NoMachines)]
        );
        assert_eq!(fixture.settle().await, NOTHING);
        fixture.world.state().claims = healthy;
        assert_eq!(fixture.keep_reasons(30).await, [Some(KeepReason::TooFewSightings)]);
    }
}

#[tokio::test]
async fn protection_or_data_anywhere_on_an_instance_keeps_all_of_it() {
    let disk = || attached(Volume, "disk", "i-1");
    let cases = [
        [Resource { protected: true, ..owned(Instance, "i-1") }, disk()],
        [owned(Instance, "i-1"), Resource { protected: true, ..disk() }],
        [owned(Instance, "i-1"), Resource { purpose: Purpose::PersistentVolume, ..disk() }],
        [
            owned(Instance, "i-1"),
            Resource { ownership: Ownership::Foreign("shared".to_owned()), ..disk() },
        ],
    ];
    for resources in cases {
        let mut fixture = Fixture::new(resources);
        assert!(matches!(
            fixture.keep_reasons(2).await[0],
            Some(KeepReason::Protected(_) | KeepReason::AttachmentInUse(_))
        ));
        assert_eq!(fixture.settle().await, NOTHING);
    }
}

#[tokio::test]
async fn a_node_without_a_provider_id_keeps_what_it_may_be_on() {
    let node = |name: &str| json!({"metadata": {"name": name}});
    let mut fixture = Fixture::with_leak();
    fixture.world.state().claims.add_node(&node("ip-10-0-0-1"));
    assert_eq!(
        fixture.keep_reasons(2).await,
        [Some(KeepReason::UnexplainedNode("ip-10-0-0-1".to_owned()))]
    );
    assert_eq!(fixture.settle().await, NOTHING);

    let fixture = Fixture::new([named(Instance, "i-1", "db")]);
    fixture.world.state().claims.add_node(&node("db.novalocal"));
    fixture.assert_no_leak().await;
}

#[tokio::test]
async fn any_error_stops_the_sweep_and_forgets_the_sightings() {
    for call in ["list", "claims", "get i-1", "remove i-1"] {
        let mut fixture = Fixture::new([owned(Instance, "i-1"), owned(Instance, "i-2")]);
        fixture.keep_reasons(2).await;
        fixture.world.state().faults.push((call, Cause::Forbidden));
        assert!(!fixture.sweep(3).await.is_ok_and(|sweep| sweep.error.is_none()), "{call}");
        assert_eq!(
            fixture.keep_reasons(4).await,
            [Some(KeepReason::TooFewSightings), Some(KeepReason::TooFewSightings)]
        );
        assert_eq!(fixture.removed(), NOTHING, "{call}");
    }
}

#[tokio::test]
async fn sightings_must_be_successive() {
    let mut fixture = Fixture::with_leak();
    fixture.keep_reasons(2).await;
    let leak = fixture.world.state().resources.remove(0);
    fixture.keep_reasons(3).await;
    fixture.world.state().resources.push(leak);
    assert_eq!(fixture.keep_reasons(4).await, [Some(KeepReason::TooFewSightings)]);
}

#[tokio::test]
async fn the_last_look_notices_a_change_in_the_cloud_or_the_cluster() {
    let changes: [fn(&mut State); 6] = [
        |state| state.resources[0].protected = true,
        |state| state.resources[0].ownership = Ownership::Unmarked,
        |state| drop(state.resources.remove(0)),
        |state| state.claims.add_machine(&machine("adopter", "aws:///zone/i-1")),
        |state| state.claims = Claims::default(),
        |state| state.faults.push(("claims", Cause::Unavailable)),
    ];
    for change in changes {
        let mut fixture = Fixture::with_leak();
        fixture.keep_reasons(2).await;
        fixture.world.before("get i-1", change);
        assert!(fixture.keep_reasons(3).await[0].is_some());
        assert!(!fixture.world.state().calls.contains(&"remove i-1".to_owned()));
    }
}

#[tokio::test]
async fn a_second_instance_stays_if_the_first_goes_during_the_sweep() {
    let mut fixture = Fixture::new([named(Instance, "i-2", "web")]);
    fixture.keep_reasons(2).await;
    fixture.world.before("claims", |state| state.resources.retain(|found| found.id != "i-web"));
    assert_eq!(fixture.keep_reasons(3).await, [Some(KeepReason::Changed)]);
    assert_eq!(fixture.removed(), NOTHING);
}

#[tokio::test]
async fn a_partial_listing_is_reported_and_neither_deletes_nor_counts() {
    let mut fixture = Fixture::with_leak();
    fixture.world.state().unlisted = vec![Volume];
    let sweep = fixture.sweep(2).await.unwrap();
    assert_eq!(sweep.leaks[0].keep_reason, Some(KeepReason::PartialListing));
    assert_eq!(sweep.unlisted[0].to_string(), "could not look at volumes in region test: refused");
    assert_eq!(fixture.settle().await, NOTHING);
    let SearchScope { owner, accounts } = fixture.world.scope();
    assert!(matches!(accounts[0].0.list(&owner).await, Err(Error::Cloud { .. })));

    fixture.world.state().unlisted.clear();
    assert_eq!(fixture.keep_reasons(30).await, [Some(KeepReason::TooFewSightings)]);
    fixture.world.before("claims", |state| state.unlisted = vec![Volume]);
    assert_eq!(fixture.keep_reasons(31).await, [Some(KeepReason::PartialListing)]);
}

#[tokio::test]
async fn what_no_machine_is_known_to_have_launched_is_reported_and_stays() {
    for resource in [
        named(Instance, "i-1", "demo-rhel-1"),
        named(Instance, "i-1", "pool-debug"),
        named(Instance, "i-1", "web.example.com"),
        named(Instance, "i-1", "pool-x7k2p-0"),
        named(Instance, "i-1", ""),
        Resource { controller_marked: true, ..named(Instance, "i-1", "copy") },
        named(Volume, "disk", "demo-data"),
        named(Volume, "disk", "pool-x7k2p-backup"),
        named(Interface, "port", "pool-x7k2p-spare"),
    ] {
        let mut fixture = Fixture::new([resource.clone()]);
        assert_eq!(fixture.keep_reasons(2).await, [Some(KeepReason::UnknownOrigin)], "{resource}");
        assert_eq!(fixture.settle().await, NOTHING);
    }
}

#[tokio::test]
async fn parts_are_known_by_the_names_that_controllers_give_them() {
    let mut fixture = Fixture::new([
        named(Interface, "port", "pool-x7k2p-0"),
        named(Volume, "root", "pool-x7k2p-root"),
        Resource { controller_marked: true, ..named(Volume, "second", "pool-x7k2p-etcd-a") },
    ]);
    assert_eq!(fixture.settle().await, ["port", "root", "second"]);
}

#[tokio::test]
async fn a_machine_that_was_seen_is_evidence_after_it_has_gone_and_a_node_is_not() {
    let mut fixture = Fixture::new([
        named(Instance, "i-1", "renamed"),
        named(Instance, "i-2", "by-hand"),
        fake::attached(Interface, "port", "i-1"),
        fake::attached(Volume, "data", "i-1"),
    ]);
    let without = fixture.world.state().claims.clone();
    fixture.world.state().claims.add_machine(&machine("db", "aws:///zone/i-1"));
    fixture.world.state().claims.add_node(&json!({"spec": {"providerID": "aws:///zone/i-2"}}));
    assert_eq!(fixture.keep_reasons(2).await, []);
    fixture.world.state().claims = without;
    fixture.world.state().faults.push(("list", Cause::Unavailable));
    assert!(fixture.sweep(3).await.is_err());
    assert_eq!(fixture.settle().await, ["i-1", "port"]);
}

#[tokio::test]
async fn an_instance_stays_if_a_volume_that_is_not_its_own_would_go_with_it() {
    let instance = || Resource { deletes_with_it: vec!["disk".into()], ..owned(Instance, "i-1") };
    let unmarked =
        || Resource { ownership: Ownership::Unmarked, ..fake::attached(Volume, "disk", "i-1") };
    let shared_data =
        Resource { purpose: Purpose::PersistentVolume, ..fake::attached(Volume, "disk", "i-web") };
    for disk in [None, Some(unmarked()), Some(shared_data)] {
        let mut fixture = Fixture::new(disk.into_iter().chain([instance()]));
        assert!(matches!(
            fixture.keep_reasons(2).await[..],
            [Some(KeepReason::EndangersVolume(_))]
        ));
        assert_eq!(fixture.settle().await, NOTHING);
    }
    let mut fixture = Fixture::new([instance(), Resource { bootable: true, ..unmarked() }]);
    assert_eq!(fixture.settle().await, ["i-1"]);
}

#[tokio::test]
async fn an_account_without_any_recorded_instance_is_not_taken_for_clean() {
    let unlisted = async |world: &Arc<World>, live: &[&str], failed: &[&str]| {
        let ids = |ids: &[&str]| ids.iter().map(|id| (*id).to_owned()).collect();
        let mut scope = world.scope();
        let usage = &mut scope.accounts[0].1;
        (usage.live, usage.failed) = (ids(live), ids(failed));
        Some(scope.list().await.ok()?.unlisted.len())
    };
    let (ours, empty) = (Fixture::with_leak().world, World::new(Vec::new(), Claims::default()));
    assert_eq!(unlisted(&empty, &[], &[]).await, Some(0));
    assert_eq!(unlisted(&ours, &["i-gone", "i-web"], &[]).await, Some(0));
    assert_eq!(unlisted(&ours, &[], &["i-gone"]).await, Some(0));
    assert_eq!(unlisted(&ours, &["i-gone"], &[]).await, Some(1));
    assert_eq!(unlisted(&empty, &["i-web"], &[]).await, None);
    assert_eq!(unlisted(&empty, &[], &["i-web"]).await, None);
}

#[tokio::test]
async fn what_cluster_api_launched_is_never_deleted_but_a_mirror_changes_nothing() {
    let launched_for = Some(("team".to_owned(), "gone".to_owned()));
    let mut fixture = Fixture::new([
        Resource { launched_for, ..owned(Instance, "i-tagged") },
        named(Instance, "i-recorded", "renamed"),
        fake::attached(Interface, "port", "i-recorded"),
        named(Instance, "i-mirrored", "db"),
    ]);
    let without = fixture.world.state().claims.clone();
    let mut mirror = machine("db", "i-mirrored");
    fixture.world.state().claims.add_machine(&mirror);
    mirror["metadata"]["annotations"] = json!({"cluster.x-k8s.io/paused": ""});
    for owner in [mirror, machine("other", "i-recorded")] {
        fixture.world.state().claims.add_cluster_api_machine("AWSMachine", &owner);
    }
    assert_eq!(fixture.keep_reasons(2).await, [Some(KeepReason::ClusterApi)]);
    fixture.world.state().claims = without;
    assert_eq!(fixture.settle().await, ["i-mirrored"]);
}

#[tokio::test]
async fn pools_bastions_and_servers_own_their_instances_and_prove_no_origin() {
    for (kind, owner) in [
        ("MachinePool", json!({"spec": {"providerIDList": ["aws:///zone/i-1"]}})),
        ("OpenStackCluster", json!({"status": {"bastion": {"id": "i-1"}}})),
        ("OpenStackServer", json!({"status": {"instanceID": "i-1"}})),
        ("OpenStackServer", json!({"metadata": {"name": "by-hand"}})),
    ] {
        let mut fixture = Fixture::new([named(Instance, "i-1", "by-hand")]);
        let without = fixture.world.state().claims.clone();
        fixture.world.state().claims.add_other_owner(kind, &owner);
        assert_eq!(fixture.keep_reasons(2).await, [], "{owner}");
        fixture.world.state().claims = without;
        assert_eq!(fixture.keep_reasons(3).await, [Some(KeepReason::UnknownOrigin)]);
    }
}

#[test]
fn clusters_of_one_name_in_two_namespaces_each_get_their_own_leaks() {
    let tagged = |id, namespace: &str| Resource {
        launched_for: Some((namespace.to_owned(), "new".to_owned())),
        ..named(Instance, id, "renamed")
    };
    let cloud = CloudResources::from_iter([
        tagged("i-leak-of-a", "a"),
        tagged("i-launching-in-b", "b"),
        named(Instance, "i-recorded-in-b", "any"),
        named(Instance, "i-named-in-b", "new"),
        owned(Instance, "i-leak-of-b"),
    ]);
    let mut of_b = Claims::default();
    for (name, id) in [("new", ""), ("old", "i-recorded-in-b")] {
        let spec = json!({"clusterName": "demo", "providerID": id});
        of_b.add_cluster_api_machine("Machine", &json!({"metadata": {"name": name}, "spec": spec}));
    }
    of_b.add_machine_set(&json!({"metadata": {"name": "pool"}}));
    let claims = [("b".to_owned(), of_b)].into();
    for (namespace, expected) in [("a", "i-leak-of-a"), ("b", "i-leak-of-b")] {
        let leaks = tenant_search::leaks_of("demo", namespace, &cloud, &claims);
        assert_eq!(Vec::from_iter(leaks.iter().map(|it| &it.0.resource.id)), [expected]);
    }
}
