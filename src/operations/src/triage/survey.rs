//! Reads what a triage needs, and puts it together.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::Client;
use machineguard_cluster::nodes;
use machineguard_engine::Engine;
use machineguard_model::{Kind, Object, names};

use super::controllers::{Controllers, Role};
use super::diagnosed::Diagnosed;
use super::group::Groups;
use super::objects::{Found, Objects};
use super::outage::{Assessor, Outage};
use super::report::WORKLOAD_CLUSTERS;
use super::scope::Scope;
use super::webhook::{Reachability, is_failed_call};
use super::{
    Effect, Error, Examined, MachineReport, NotExamined, Report, Subject, Target, TargetKind, sets,
};
use crate::credentials::Login;
use crate::diagnosis::{Cause, Diagnoser, Evidence, Partial};
use crate::{Tenants, quota};

const DIAGNOSES_AT_ONCE: usize = 64;

/// Reads the cluster and the cloud, and changes neither.
pub struct Triage<'a> {
    pub client: &'a Client,
    pub engine: &'a Engine,
    pub tenants: Tenants<'a>,
    pub diagnoser: Diagnoser<'a>,
    pub namespaces: &'a [String],
    /// How long a Machine may take to provision or to go.
    pub stuck_after: Duration,
}

pub enum Answer {
    /// One Machine, or its Node, was asked about.
    Machine(MachineReport),
    Several(Report),
}

/// What was found in one namespace, or in several.
#[derive(Default)]
struct Findings<'o> {
    objects: Vec<Diagnosed<'o>>,
    outages: Vec<Outage>,
    unread_controllers: Vec<Cause>,
    unread_webhook: Vec<Cause>,
}

impl Triage<'_> {
    /// Of the whole cluster if there are no targets.
    pub async fn run(&self, targets: &[Target]) -> Result<Answer, Error> {
        let all = Objects::read(self.tenants, self.namespaces).await?;
        let mut scope = Scope::whole(&all);
        let (mut named, mut lone_nodes) = (Vec::new(), Vec::new());
        for target in targets {
            match all.find(self.client, target).await? {
                Found::InTenants(objects) => named.extend(objects),
                Found::Object(object) => named.push(object),
                Found::Node(node) => lone_nodes.push(*node),
            }
        }
        if !targets.is_empty() {
            scope.narrow(&named);
        }
        let mut found = Findings::default();
        let surveys = join_all(self.surveyed(&all).map(|it| self.survey(it, &scope)));
        let (parts, of_tenants) = futures::join!(surveys, self.survey_tenants(&scope));
        for part in parts {
            found.objects.extend(part.objects);
            found.outages.extend(part.outages);
            found.unread_controllers.extend(part.unread_controllers);
            found.unread_webhook.extend(part.unread_webhook);
        }
        found.objects.extend(of_tenants);
        if let ([_], [Object { kind: Kind::Machine | Kind::CapiMachine, .. }]) =
            (targets, &named[..])
            && let Some(machine) = found.objects.pop()
        {
            let unread = [found.unread_controllers, found.unread_webhook].concat();
            return Ok(Answer::Machine(MachineReport::new(machine, unread)));
        }
        Ok(Answer::Several(self.report(found, &scope, &lone_nodes).await))
    }

    /// The namespaces in which the Machine API's controllers should run.
    fn surveyed(&self, all: &Objects) -> impl Iterator<Item = &String> {
        self.namespaces.iter().filter(|namespace| {
            let mut here = all.all().filter(|it| it.metadata.namespace == **namespace);
            // The Machine API's objects come first.
            all.has_machine_api && here.next().is_none_or(|it| it.cluster_api().is_none())
        })
    }

    async fn survey<'o>(&self, namespace: &str, scope: &Scope<'o>) -> Findings<'o> {
        let is_here =
            |it: &&Object| it.metadata.namespace == namespace && it.cluster_api().is_none();
        let wanted: Vec<_> = scope.wanted.iter().copied().filter(is_here).collect();
        let machines: Vec<_> = scope.all.machines().filter(is_here).collect();
        if scope.all.has_all_machines(namespace) {
            self.diagnoser.remember_machines(namespace, &machines).await;
        }
        // Nothing that stops the cluster holds what already runs.
        let is_needed = scope.is_whole || wanted.iter().any(|object| scope.waits(object));
        let controllers = async {
            if is_needed { Some(self.controllers(namespace, &wanted, scope).await) } else { None }
        };
        let webhook = async {
            if is_needed { Some(Reachability::read(self.client, namespace).await) } else { None }
        };
        let diagnoses = async {
            let controllers = controllers.await;
            let diagnose = |object| self.diagnose(object, controllers.as_ref(), scope);
            let all = stream::iter(wanted.iter().copied()).map(diagnose);
            let objects: Vec<_> = all.buffered(DIAGNOSES_AT_ONCE).collect().await;
            (objects, controllers)
        };
        let ((objects, controllers), webhook) = futures::join!(diagnoses, webhook);
        let mut found = Findings { objects, ..Findings::default() };
        let Some((controllers, webhook)) = controllers.zip(webhook) else { return found };

        let Diagnoser { kubectl, now, .. } = &self.diagnoser;
        let assessor =
            Assessor { controllers: &controllers, machines: &machines, kubectl, now: *now };
        let evidence = found.objects.iter().flat_map(|it| &it.causes).flat_map(|it| &it.evidence);
        let failed_calls: Vec<_> =
            evidence.filter(|it| is_failed_call(&it.text)).cloned().collect();
        let outages = assessor.outages().into_iter().chain(webhook.outage(&failed_calls, kubectl));
        for outage in outages {
            let folded =
                found.objects.iter_mut().map(|it| it.fold(&outage, self.stuck_after, *now));
            let held = folded.filter(|is_held| *is_held).count();
            if held > 0 || (scope.is_whole && outage.is_certain) {
                found.outages.push(outage);
            }
        }
        found.unread_controllers = controllers.not_checked;
        found.unread_webhook.extend(webhook.not_checked);
        found
    }

    async fn controllers(
        &self,
        namespace: &str,
        wanted: &[&Object],
        scope: &Scope<'_>,
    ) -> Controllers {
        let launch = wanted.iter().find_map(|object| object.launches.first());
        let platform = self.engine.view().info().platform.or(launch.map(|it| it.account.platform));
        let read = Controllers::read(self.client, namespace, platform, self.diagnoser.now);
        let login = async { Some(self.diagnoser.login(&launch?.account).await) };
        let (mut controllers, login) = futures::join!(read, login);
        // Where we cannot log in ourselves, only the log tells that the cloud refuses the controller.
        let cannot_log_in = matches!(login, Some(Login::Unknown(_)));
        let names = |role| {
            let is_its = |object: &&&Object| match object.kind {
                Kind::Machine => role == Role::Machine && (cannot_log_in || scope.waits(object)),
                Kind::MachineSet => role == Role::MachineSet && scope.waits(object),
                _ => false,
            };
            wanted.iter().filter(is_its).map(|object| object.name()).collect()
        };
        controllers.read_logs(self.client, names).await;
        controllers
    }

    async fn diagnose<'o>(
        &self,
        object: &'o Object,
        controllers: Option<&Controllers>,
        scope: &Scope<'o>,
    ) -> Diagnosed<'o> {
        let logged = controllers.and_then(|it| it.error_about(object, self.diagnoser.now));
        if object.is_paused() && (scope.is_whole || object.kind != Kind::Machine) {
            let cause = Cause::not_checked("Some objects", "Cluster API manages them");
            return Diagnosed::new(object, vec![cause]);
        }
        if object.kind == Kind::Machine {
            let mut causes = self.diagnoser.diagnose_with_log(object, logged).await;
            if scope.is_whole && quota::needs_room(object) && !scope.waits(object) {
                self.diagnoser.add_successors_quota(object, &mut causes).await;
            }
            return Diagnosed::new(object, causes);
        }
        if object.is_deleting() {
            return Diagnosed::new(object, Vec::new());
        }
        let (diagnoser, lacks_machines) = (&self.diagnoser, scope.waits(object));
        let mut causes = sets::launch_causes(diagnoser, object).await;
        if lacks_machines {
            sets::explain_shortfall(diagnoser, object, logged, &mut causes).await;
        }
        Diagnosed { lacks_machines, ..Diagnosed::new(object, causes) }
    }

    async fn report(&self, found: Findings<'_>, scope: &Scope<'_>, lone_nodes: &[Node]) -> Report {
        let Findings { objects, outages, unread_controllers, unread_webhook } = found;
        let now = self.diagnoser.now;
        // Whoever names an object wants to know what it waits for, however young it is.
        let is_young =
            |it: &Diagnosed<'_>| scope.is_whole && it.is_in_progress(self.stuck_after, now);
        let (mut groups, count) =
            (Groups::default(), |kind| objects.iter().filter(|it| it.object.kind == kind).count());
        for outage in &outages {
            groups.add_of_cluster(&outage.cause, !outage.stops.is_empty());
        }
        let growing = scope.group(objects.iter().filter(|it| !is_young(it)), &mut groups);
        lone_nodes.iter().for_each(|node| self.add_node(node, &mut groups));

        let mut examined = Examined {
            machines: count(Kind::Machine),
            machine_sets: count(Kind::MachineSet),
            control_plane_machine_sets: count(Kind::ControlPlaneMachineSet),
            nodes: lone_nodes.len(),
            tenant_objects: BTreeMap::new(),
            cluster: Vec::new(),
        };
        for object in objects.iter().map(|it| it.object).filter(|it| it.cluster_api().is_some()) {
            *examined.tenant_objects.entry(object.kind).or_default() += 1;
        }
        let has_set = examined.machine_sets + examined.control_plane_machine_sets > 0;
        let mut unread =
            scope.all.not_checked(|kind| scope.is_whole || (has_set && kind == Kind::Machine));
        if scope.is_whole && self.surveyed(scope.all).next().is_some() {
            let requests = self.add_requests(&mut groups).await;
            let parts = [
                ("the controllers", unread_controllers),
                ("certificate requests", Vec::from_iter(requests)),
                ("machineguard's webhook", unread_webhook),
            ];
            for (part, failures) in parts {
                examined.cluster.extend(failures.is_empty().then_some(part));
                unread.extend(failures);
            }
        } else if objects.iter().any(Diagnosed::is_unexplained) {
            unread.extend([unread_controllers, unread_webhook].concat());
        }
        Report {
            causes: groups.ranked(),
            in_progress: objects
                .iter()
                .filter(|it| is_young(it))
                .map(Diagnosed::subject)
                .chain(growing)
                .collect(),
            out_of_reach: (!examined.tenant_objects.is_empty()).then_some(WORKLOAD_CLUSTERS),
            examined,
            not_examined: NotExamined::of(&unread, &objects),
        }
    }

    /// Also those that hold no Machine. Says so if they could not be read.
    async fn add_requests(&self, groups: &mut Groups) -> Option<Cause> {
        let Partial { found: requests, gap } = self.diagnoser.unapproved_requests().await;
        let Diagnoser { kubectl, now, .. } = &self.diagnoser;
        // Nodes join and renew their certificates, and the approver takes a moment.
        let waiting = (requests.iter())
            .filter(|it| it.is_overdue(*now) || it.is_older_than(self.stuck_after, *now))
            // Approval is advised only by the cause of a Machine that the request is for.
            .map(|it| it.cause(kubectl).then(kubectl.line(&["describe", "csr", &it.name])));
        waiting
            .filter(|it| it.id == "csr-pending")
            .for_each(|it| groups.add_of_cluster(&it, false));
        gap.map(|reason| Cause::not_checked("Certificate requests", reason))
    }

    fn add_node(&self, node: &Node, groups: &mut Groups) {
        if nodes::is_ready(node) {
            return;
        }
        let name = node.metadata.name.clone().unwrap_or_default();
        let conditions = node.status.iter().flat_map(|it| it.conditions.iter().flatten());
        let why = conditions.filter(|it| it.type_ == "Ready").find_map(|it| it.message.as_deref());
        let mut cause =
            Cause::new("node-not-ready", format!("Node {name} is not Ready, and has no Machine."))
                .shared_as("", "Nodes are not Ready.")
                .then(self.diagnoser.kubectl.line(&["describe", "node", &name]));
        cause.cite(Evidence::new(&format!("Node {name}"), why.unwrap_or_default()));
        let mut labels = node.metadata.labels.iter().flatten();
        let control_plane =
            labels.any(|(key, _)| names::CONTROL_PLANE_NODE_LABELS.contains(&&**key));
        let subject = Subject {
            kind: TargetKind::Node,
            family: None,
            namespace: None,
            name,
            control_plane,
            replicas: None,
        };
        groups.add(&subject, Effect::NotReady, &cause);
    }
}
