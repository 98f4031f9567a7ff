//! Reads what a diagnosis needs from the cluster and the cloud.

use std::collections::HashMap;
use std::hash::Hash;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::TryStreamExt;
use jiff::Timestamp;
use kube::Client;
use machineguard_cluster::{explain, resources};
use machineguard_engine::{Change, Engine, Verdict, WaitLimit};
use machineguard_model::facts::Unknown;
use machineguard_model::{Account, Kind, Object};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::causes::{self, Observed};
use super::certificate_requests::{CertificateRequest, CertificateRequests};
use super::events::Failures;
use super::instance::find;
use super::nodes::{Link, Nodes};
use super::records::{InstanceRecords, SharedInstance};
use super::{Cause, Evidence, Partial, Stage, drain};
use crate::audit::{is_permanent, take_past_faults};
use crate::credentials::{Login, log_in_afresh};
use crate::instances::{Instance, Instances, WantedInstances};
use crate::replace::Kubectl;
use crate::{facts_from_now, quota};

/// Past this many instances, a listing of them all costs less than asking for each.
const MAX_ASKED_BY_ID: usize = 5;

/// What was read, or why it could not be.
type Read<T> = Result<T, String>;

/// Reads the cluster and the cloud, and changes neither. Its diagnoses share what they read, and
/// nothing is read before one needs it.
pub struct Diagnoser<'a> {
    client: &'a Client,
    pub(crate) engine: &'a Engine,
    pub(crate) wait_limit: WaitLimit,
    pub now: Timestamp,
    pub kubectl: Kubectl,
    /// Nothing in a gathering records whether its Machines were picked by name.
    pub may_lack_machines: bool,
    inspect_pods: bool,
    instances_asked: AtomicUsize,
    logins: Once<Arc<Account>, Login>,
    nodes: OnceCell<Partial<Nodes>>,
    requests: OnceCell<Partial<CertificateRequests>>,
    // By namespace.
    machines: Once<String, Read<Machines>>,
    instances: Once<String, Instances<'a>>,
    failures: Once<String, Partial<Failures>>,
}

/// What is kept of a namespace's Machines.
#[derive(Default)]
struct Machines {
    records: InstanceRecords,
    /// Taken by the listing of the instances.
    wanted: Mutex<WantedInstances>,
}

impl Machines {
    fn add(&mut self, machine: &Object) {
        self.records.add(machine);
        self.wanted.get_mut().extend([machine]);
    }
}

/// For each key, a value that is made once while all who need it wait.
struct Once<K, V>(Mutex<HashMap<K, Arc<OnceCell<Arc<V>>>>>);

impl<K: Clone + Eq + Hash, V> Once<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    async fn get(&self, key: &K, make: impl Future<Output = V>) -> Arc<V> {
        let cell = Arc::clone(self.0.lock().entry(key.clone()).or_default());
        Arc::clone(cell.get_or_init(|| async { Arc::new(make.await) }).await)
    }
}

impl<'a> Diagnoser<'a> {
    /// Ages count up to `now`.
    pub fn new(client: &'a Client, engine: &'a Engine, now: Timestamp) -> Self {
        Self {
            client,
            engine,
            wait_limit: facts_from_now(),
            now,
            kubectl: Kubectl::default(),
            may_lack_machines: false,
            inspect_pods: true,
            instances_asked: AtomicUsize::new(0),
            logins: Once::new(),
            nodes: OnceCell::new(),
            requests: OnceCell::new(),
            machines: Once::new(),
            instances: Once::new(),
            failures: Once::new(),
        }
    }

    /// So that each next command is for the cluster that was examined.
    #[must_use]
    pub fn advising(self, kubectl: Kubectl) -> Self {
        Self { kubectl, ..self }
    }

    /// Without pods and their budgets, a drain is explained only by what the controller recorded.
    #[must_use]
    pub fn inspecting_pods(self, inspect_pods: bool) -> Self {
        Self { inspect_pods, ..self }
    }

    /// Saves a listing. These must be all the Machines of the namespace.
    pub async fn remember_machines(&self, namespace: &str, machines: &[&Object]) {
        let mut all = Machines::default();
        machines.iter().for_each(|machine| all.add(machine));
        self.machines.get(&namespace.to_owned(), async { Ok(all) }).await;
    }

    /// Empty for a healthy Machine. What cannot be read is listed as such, after the rest.
    pub async fn diagnose(&self, machine: &Object) -> Vec<Cause> {
        self.diagnose_with_log(machine, None).await
    }

    /// `logged` is the last error about the Machine in its controller's log.
    pub async fn diagnose_with_log(
        &self,
        machine: &Object,
        logged: Option<Evidence>,
    ) -> Vec<Cause> {
        let mut observed = Observed::default();
        if !machine.is_paused() {
            // Boxed, or every caller's future would hold all of this.
            observed = Box::pin(self.observe(machine)).await;
        }
        observed.logged = logged;
        causes::of(machine, &observed, &self.kubectl, self.now)
    }

    /// Adds to a running master's causes that the quota has no room to replace it.
    pub async fn add_successors_quota(&self, master: &Object, causes: &mut Vec<Cause>) {
        let room = quota::room(self.engine, master, self.wait_limit).await;
        causes.extend(room.findings.iter().map(|it| Cause::of_finding(master, it)));
        if causes.is_empty() {
            let mut unknown = room.unchecked.iter().map(|it| &it.unknown);
            let unknown = unknown.find(|it| !is_permanent(it.cause));
            causes.extend(unknown.map(|it| Cause::not_checked("The quota", it)));
        }
    }

    /// Whether the cloud accepts the machine controller's credentials.
    pub async fn login(&self, account: &Arc<Account>) -> Login {
        Login::clone(&*self.logins.get(account, log_in_afresh(self.engine, account)).await)
    }

    /// The kubelets' requests that are pending or were refused.
    pub async fn unapproved_requests(&self) -> Partial<Vec<CertificateRequest>> {
        self.requests().await.map(CertificateRequests::unapproved)
    }

    /// The failures in the Events of a Machine or a set, newest first.
    pub async fn failures_of(&self, object: &Object) -> Partial<Vec<Evidence>> {
        let failures = self.failures(object).await;
        failures.map(|all| all.of(object).into_iter().map(|failure| failure.quote).collect())
    }

    async fn observe(&self, machine: &Object) -> Observed {
        let login = async { Some(self.login(&machine.launches.first()?.account).await) };
        let (login, instance, forecast) =
            futures::join!(login, self.instance(machine), self.forecast(machine));
        let mut observed = Observed { login, instance, forecast, ..Observed::default() };
        if let Some(id) = machine.instance_id() {
            observed.shared = self.shared(machine, id).await.transpose();
        }
        let stage = Stage::of(machine);
        if stage.is_some() {
            let failures = self.failures(machine).await;
            observed.failures = Some(failures.map(|all| all.of(machine)));
        }
        if stage == Some(Stage::Deleting) {
            observed.drain = self.drain(machine).await;
        } else if machine.has_instance() {
            observed.link = self.link(machine).await;
            observed.requests = Some(self.requests().await.map(|all| all.of(machine)));
        }
        observed
    }

    /// What would become of a launch from the Machine's spec.
    async fn forecast(&self, machine: &Object) -> Verdict {
        let Self { engine, wait_limit, .. } = *self;
        if machine.is_deleting() {
            // The engine asks the cloud nothing about an object that is being deleted.
            let mut undeleted = machine.clone();
            undeleted.metadata.deletion_timestamp.clear();
            return engine.forecast(&undeleted, Change::None, wait_limit).await;
        }
        let mut verdict = engine.forecast(machine, Change::None, wait_limit).await;
        if !machine.has_instance() {
            verdict.extend(quota::room(engine, machine, wait_limit).await);
        } else {
            take_past_faults(engine, machine, &mut verdict, wait_limit).await;
        }
        verdict
    }

    async fn instance(&self, machine: &Object) -> Option<Result<Instance, Unknown>> {
        machine.instance_id()?;
        if self.instances_asked.fetch_add(1, Ordering::Relaxed) < MAX_ASKED_BY_ID {
            return Instances::by_id(self.engine).of(machine).await;
        }
        let list = async {
            let machines = self.machines(machine).await;
            let wanted = read(&machines).map(|it| std::mem::take(&mut *it.wanted.lock()));
            Instances::list(self.engine, wanted.unwrap_or_default()).await
        };
        self.instances.get(&machine.metadata.namespace, list).await.of(machine).await
    }

    async fn shared(&self, machine: &Object, id: &str) -> Read<Option<SharedInstance>> {
        let machines = self.machines(machine).await;
        let records = &read(&machines)?.records;
        if !records.is_shared(machine, id) {
            return Ok(None);
        }
        let instance = find(self.engine, machine, id).await;
        Ok(records.shared(machine, id, instance.as_ref().map(|instance| &*instance.name)))
    }

    async fn drain(&self, machine: &Object) -> Option<Partial<drain::Blockers>> {
        let node = machine.node_to_drain()?;
        Some(if self.inspect_pods {
            drain::blockers(self.client, node).await
        } else {
            Partial::unread("--inspect-pods is false; run `machineguard why`")
        })
    }

    async fn machines(&self, neighbour: &Object) -> Arc<Read<Machines>> {
        let namespace = &neighbour.metadata.namespace;
        let list = async {
            let (mut all, cluster) = (Machines::default(), self.engine.view().info());
            let mut stored =
                pin!(resources::list_objects(self.client, Kind::Machine, namespace, cluster));
            while let Some(machine) = stored.try_next().await? {
                all.add(&machine);
            }
            Ok(all)
        };
        self.machines.get(namespace, explained(list)).await
    }

    async fn failures(&self, object: &Object) -> Arc<Partial<Failures>> {
        let namespace = &object.metadata.namespace;
        self.failures.get(namespace, Failures::read(self.client, namespace)).await
    }

    /// Only all the Nodes can show that the Machine has none.
    async fn link(&self, machine: &Object) -> Option<Read<Link>> {
        let nodes = self.nodes.get_or_init(|| Nodes::read(self.client)).await;
        match (nodes.found.link(machine), &nodes.gap) {
            (link @ Some(Link::Linked(_) | Link::Unlinked(_)), _) | (link, None) => link.map(Ok),
            (_, Some(gap)) => Some(Err(gap.clone())),
        }
    }

    async fn requests(&self) -> &Partial<CertificateRequests> {
        self.requests.get_or_init(|| CertificateRequests::read(self.client)).await
    }
}

async fn explained<T>(reading: impl Future<Output = kube::Result<T>>) -> Read<T> {
    reading.await.map_err(|error| explain(&error))
}

fn read<T>(shared: &Read<T>) -> Read<&T> {
    shared.as_ref().map_err(String::clone)
}
