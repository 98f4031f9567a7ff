//! Reads the pods, locks and logs of one namespace's stock controllers.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use futures::future::join_all;
use futures::{AsyncBufReadExt, AsyncReadExt};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, LogParams};
use kube::{Api, Client};
use machineguard_cluster::{explain, lease, resources};
use machineguard_model::metadata::Metadata;
use machineguard_model::names::CONTROLLERS_DEPLOYMENT;
use machineguard_model::text::quoted;
use machineguard_model::{Kind, Object, Platform};

use super::log::Log;
use super::pods::{Container, Run};
use crate::age::is_recent;
use crate::diagnosis::{Cause, Evidence, read_until_failure};

/// The controller logs a few lines for each Machine at each resync.
const LOG_LINES: i64 = 20_000;
/// Past the longest pause between a controller's attempts, which is 1,000 seconds.
const RETRY_TIME: Duration = Duration::from_secs(1800);
/// Well past the kubelet's longest pause between two restarts, which is five minutes.
const RESTART_TIME: Duration = Duration::from_secs(1800);
const MAX_LINE_BYTES: u64 = 16 << 10;
/// The API server waits far longer for the kubelet of a master that is down.
const LOG_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Machine,
    MachineSet,
    Nodelink,
}

pub(super) struct Controller {
    pub role: Role,
    /// `None` if no pod that could be read has it.
    pub container: Option<Container>,
    /// With its name. `None` if it could not be read.
    pub lock: Option<(&'static str, Option<LeaseSpec>)>,
    pub log: Log,
}

pub(super) struct Controllers {
    pub namespace: String,
    pub all: Vec<Controller>,
    pub has_read_pods: bool,
    /// Read only if no pod has the machine controller.
    pub deployment: Option<Deployment>,
    pub not_checked: Vec<Cause>,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Machine, Self::MachineSet, Self::Nodelink];

    pub fn container(self) -> &'static str {
        match self {
            Self::Machine => "machine-controller",
            Self::MachineSet => "machineset-controller",
            Self::Nodelink => "nodelink-controller",
        }
    }

    /// `machine controller`.
    pub fn name(self) -> String {
        self.container().replace('-', " ")
    }

    fn lock(self, platform: Option<Platform>) -> Option<&'static str> {
        match self {
            Self::Machine => platform.map(lease::machine_controller_lock),
            Self::MachineSet => Some("cluster-api-provider-machineset-leader"),
            Self::Nodelink => Some("cluster-api-provider-nodelink-leader"),
        }
    }
}

impl Controllers {
    pub async fn read(
        client: &Client,
        namespace: &str,
        platform: Option<Platform>,
        now: Timestamp,
    ) -> Self {
        let read_lock = |role: Role| async move {
            let name = role.lock(platform)?;
            Some(lease::record(client, namespace, name).await.map(|record| (name, record)))
        };
        let ((pods, failure), locks) =
            futures::join!(pods(client, namespace, now), join_all(Role::ALL.map(read_lock)));
        let mut read = Self {
            namespace: namespace.to_owned(),
            all: Vec::new(),
            has_read_pods: failure.is_none(),
            deployment: None,
            not_checked: Vec::new(),
        };
        failure.iter().for_each(|error| read.failed("The controllers' pods", &explain(error)));
        for (role, lock) in Role::ALL.into_iter().zip(locks) {
            // The three fail alike, and the first matters most.
            if let (Role::Machine, Some(Err(error))) = (role, &lock) {
                read.failed("The machine controller's Lease", &explain(error));
            }
            let container = Container::best(&pods, role.container(), now);
            if let (Role::Machine, None, Some(Container { run: Run::Unknown, pod, .. })) =
                (role, &failure, &container)
            {
                read.failed("The controllers' pods", &format!("{} has no status", quoted(pod)));
            }
            let lock = lock.and_then(Result::ok);
            read.all.push(Controller { role, container, lock, log: Log::default() });
        }
        if read.has_read_pods && read.all.iter().all(|it| it.container.is_none()) {
            match Api::namespaced(client.clone(), namespace).get_opt(CONTROLLERS_DEPLOYMENT).await {
                Ok(deployment) => read.deployment = deployment,
                Err(error) => read.failed("The controllers' Deployment", &explain(&error)),
            }
        }
        read
    }

    /// Those of the controllers that crash, and of those that have `names` to explain.
    pub async fn read_logs<'n>(
        &mut self,
        client: &Client,
        names: impl Fn(Role) -> HashSet<&'n str>,
    ) {
        let api = Api::namespaced(client.clone(), &self.namespace);
        let reads = self.all.iter_mut().map(|it| it.read_log(&api, names(it.role)));
        for (role, reason) in join_all(reads).await.into_iter().flatten() {
            self.failed(&format!("The {}'s log", role.name()), &reason);
        }
    }

    /// The last error that the object's controller logged about it, unless that is outdated.
    pub fn error_about(&self, object: &Object, now: Timestamp) -> Option<Evidence> {
        let role = match object.kind {
            Kind::Machine => Role::Machine,
            Kind::MachineSet => Role::MachineSet,
            _ => return None,
        };
        let error = self.all.iter().find(|it| it.role == role)?.log.errors.get(object.name())?;
        let Metadata { creation_timestamp, deletion_timestamp, .. } = &object.metadata;
        let since: Option<Timestamp> =
            deletion_timestamp.parse().or(creation_timestamp.parse()).ok();
        // The controller tries again, and fails again, unless it has given up.
        let is_final = object.machine_api().status.phase == "Failed";
        let holds = |time| Some(time) >= since && (is_final || is_recent(time, RETRY_TIME, now));
        error.time.is_none_or(holds).then(|| Evidence::new("Log", &error.text))
    }

    fn failed(&mut self, what: &str, reason: &str) {
        self.not_checked.push(Cause::not_checked(what, reason));
    }
}

impl Controller {
    /// The evidence, if it crash-loops. Where its pod has no status, the log alone tells.
    pub fn crashes(&self, now: Timestamp) -> Option<&str> {
        match &self.container.as_ref()?.run {
            Run::CrashLoop(how) => Some(how),
            Run::Unknown => (self.log.crashed?.is_none_or(|it| is_recent(it, RESTART_TIME, now)))
                .then_some("its status was not gathered, but a panic ended a run in its log"),
            _ => None,
        }
    }

    /// Gives the reason if no log could be read.
    async fn read_log(&mut self, api: &Api<Pod>, names: HashSet<&str>) -> Option<(Role, String)> {
        let container = self.container.as_ref()?;
        let runs: &[bool] = match container.run {
            Run::CrashLoop(_) | Run::Unknown => &[true, false],
            Run::Running | Run::Starting if !names.is_empty() => &[false],
            _ => return None,
        };
        if runs.len() > 1 {
            container.last_words.lines().for_each(|line| self.log.add(line, &names));
        }
        let read = |previous: &bool| {
            let params = LogParams {
                container: Some(self.role.container().to_owned()),
                previous: *previous,
                tail_lines: Some(LOG_LINES),
                timestamps: true,
                ..LogParams::default()
            };
            let names = &names;
            async move {
                let log =
                    tokio::time::timeout(LOG_TIMEOUT, read(api, &container.pod, &params, names));
                log.await.unwrap_or_else(|_| Err("it did not arrive in time".to_owned()))
            }
        };
        let logs = join_all(runs.iter().map(read)).await;
        let failure = logs.iter().map(|it| it.as_ref().err().cloned()).collect::<Option<Vec<_>>>();
        logs.into_iter().flatten().for_each(|later| self.log.append(later));
        Some((self.role, failure?.pop()?))
    }
}

/// What could be read of them, and why that may not be all.
async fn pods(client: &Client, namespace: &str, now: Timestamp) -> (Vec<Pod>, Option<kube::Error>) {
    let api = Api::<Pod>::namespaced(client.clone(), namespace);
    let add = |pods: &mut Vec<_>, pod| {
        if Role::ALL.iter().any(|it| Container::of(&pod, it.container(), now).is_some()) {
            pods.push(pod);
        }
    };
    read_until_failure(resources::list(api, ListParams::default()), add).await
}

async fn read(
    api: &Api<Pod>,
    pod: &str,
    params: &LogParams,
    names: &HashSet<&str>,
) -> Result<Log, String> {
    let mut stream = pin!(api.log_stream(pod, params).await.map_err(|error| explain(&error))?);
    let (mut log, mut line, mut is_start) = (Log::default(), Vec::new(), true);
    loop {
        line.clear();
        let mut limited = stream.as_mut().take(MAX_LINE_BYTES);
        if limited.read_until(b'\n', &mut line).await.map_err(|error| error.to_string())? == 0 {
            return Ok(log);
        }
        if std::mem::replace(&mut is_start, line.ends_with(b"\n")) {
            log.add(&String::from_utf8_lossy(&line), names);
        }
    }
}
