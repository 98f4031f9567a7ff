//! The layout of an Insights archive: a JSON file for each object that the operator thinks useful.

mod restore;

use std::iter;
use std::sync::Arc;

use serde_json::Value;

use self::restore::Clues;
use crate::layout::{Container, Gap, Layout, Objects, ending_in, only_gap, text};
use crate::logged_pods::LoggedPods;
use crate::objects;
use crate::request::Query;
use crate::tree::{Tree, join, unreadable};

/// Has a report from each of the operator's gathering functions.
const REPORTS: &str = "insights-operator/gathers.json";

struct Place {
    resource: &'static str,
    /// A file, or a folder with a file for each object or a folder for each namespace.
    path: &'static str,
    extent: Extent,
}

enum Extent {
    /// As far as the function of this name succeeded.
    All(&'static str),
    /// The words complete "Insights keeps only".
    Only(&'static str),
}

const fn all(resource: &'static str, path: &'static str, function: &'static str) -> Place {
    Place { resource, path, extent: Extent::All(function) }
}

const fn only(resource: &'static str, path: &'static str, which: &'static str) -> Place {
    Place { resource, path, extent: Extent::Only(which) }
}

const PLACES: [Place; 14] = [
    all("clusterversions", "config/version.json", "version"),
    all("controlplanemachinesets", "config/controlplanemachinesets", "control_plane_machine_sets"),
    all("infrastructures", "config/infrastructure.json", "infrastructures"),
    all("machineautoscalers", "config/machineautoscalers", "machine_autoscalers"),
    all("machinehealthchecks", "config/machinehealthchecks", "machine_healthchecks"),
    all("machines", "config/machines", "machines"),
    all("machinesets", "machinesets", "machine_sets"),
    all(
        "mutatingwebhookconfigurations",
        "config/mutatingwebhookconfigurations",
        "mutating_webhook_configurations",
    ),
    all("nodes", "config/node", "nodes"),
    all(
        "validatingwebhookconfigurations",
        "config/validatingwebhookconfigurations",
        "validating_webhook_configurations",
    ),
    only(
        "certificatesigningrequests",
        "config/certificatesigningrequests",
        "the certificate requests that have no valid certificate, and masks whom they are for",
    ),
    only("events", "events", "recent Events, and not which object each is about"),
    only("poddisruptionbudgets", "config/pdbs", "OpenShift's own PodDisruptionBudgets"),
    only("pods", "config/pod", "the failing pods of unhealthy operators"),
];

/// Whether an archive's file is kept, by the names on its path from the root.
pub fn matters(path: &[&str], namespaces: &[String]) -> bool {
    match path {
        ["config", "pod", namespace, "logs", _, _] | ["namespaces", namespace, "pods", _, _, _] => {
            namespaces.iter().any(|own| own == namespace)
        }
        [.., file] if file.ends_with(".json") => {
            let mut places = PLACES.iter().map(|place| place.path).chain([REPORTS]);
            places.any(|place| path.starts_with(&Vec::from_iter(place.split('/'))))
        }
        _ => false,
    }
}

pub struct Insights {
    tree: Arc<Tree>,
    root: String,
    reports: Vec<Value>,
    clues: Arc<Clues>,
}

impl Insights {
    pub fn new(tree: &Arc<Tree>, root: &str, namespaces: &[String]) -> Self {
        let reports = objects::document(tree, &join(root, REPORTS)).unwrap_or_default();
        let reports = reports.get("status_reports").and_then(Value::as_array).cloned();
        let (tree, root, reports) =
            (Arc::clone(tree), root.to_owned(), reports.unwrap_or_default());
        let insights = Self { tree, root, reports, clues: Arc::default() };
        let stored = |resource, namespace| insights.stored(&Query::of("", resource, namespace));
        let machines = namespaces.iter().flat_map(|it| stored("machines", Some(it.as_str())));
        let clues = Arc::new(Clues::new(machines.flatten(), stored("nodes", None).flatten()));
        Self { clues, ..insights }
    }

    pub fn masked(&self) -> Option<&'static str> {
        self.clues.is_aws().then_some("Insights masks each spec's `placement.availabilityZone`")
    }

    /// As the operator wrote them.
    fn stored(&self, query: &Query) -> Objects {
        // Cluster API has kinds of the same names, which Insights does not keep.
        let is_kept = query.group != machineguard_model::Kind::CapiMachine.group();
        let Some(place) = PLACES.iter().find(|it| is_kept && it.resource == query.resource) else {
            return only_gap(query.none_gathered());
        };
        let top = join(&self.root, place.path);
        let mut files = Vec::new();
        if let Err(gap) = self.find_files(&top, 2, &mut files) {
            return only_gap(gap);
        }
        let gap = match place.extent {
            Extent::All(function) => self.shortfall(function, files.len(), query),
            Extent::Only(which) => Some(format!("Insights keeps only {which}")),
        };
        if let Some(namespace) = &query.namespace {
            let own = [format!("{top}/{namespace}/"), format!("{top}/{namespace}.json")];
            files.retain(|file| own.iter().any(|prefix| file.starts_with(prefix)));
        }
        let (tree, is_events) = (Arc::clone(&self.tree), query.resource == "events");
        let read = move |file: String| match is_events {
            true => events(&tree, &file),
            false => objects::in_file(&tree, &file, Vec::new()),
        };
        ending_in(Box::new(files.into_iter().flat_map(read)), gap)
    }

    /// Logs, and the operands of operators, lie deeper than any object.
    fn find_files(&self, path: &str, depth: usize, files: &mut Vec<String>) -> Result<(), Gap> {
        if path.ends_with(".json") {
            files.extend(self.tree.has(path).then(|| path.to_owned()));
        } else if depth > 0 && self.tree.is_folder(path) {
            for name in self.tree.children(path).map_err(|error| unreadable(path, error))? {
                self.find_files(&join(path, &name), depth - 1, files)?;
            }
        }
        Ok(())
    }

    /// The operator drops files once its archive is full, and its functions can fail.
    fn shortfall(&self, function: &str, files: usize, query: &Query) -> Option<Gap> {
        let name = format!("clusterconfig/{function}");
        let Some(report) = self.reports.iter().find(|it| text(it, "/name") == Some(&name)) else {
            return (files == 0).then(|| query.none_gathered());
        };
        let has_failed = report.pointer("/errors/0").is_some()
            || report.get("panic").is_some_and(|panic| !panic.is_null());
        let listed = report.get("records_count").and_then(Value::as_u64).unwrap_or_default();
        let subject = query.subject();
        if has_failed {
            Some(format!("Insights failed to gather all of the {subject}"))
        } else if files == 0 && listed > 0 {
            Some(query.none_gathered())
        } else {
            (listed > files as u64).then(|| format!("the gathering has only some of the {subject}"))
        }
    }
}

fn events(tree: &Tree, file: &str) -> Objects {
    match objects::document(tree, file).map(|mut list| list.get_mut("items").map(Value::take)) {
        Ok(Some(Value::Array(items))) => Box::new(items.into_iter().map(Ok)),
        Ok(_) => Box::new(iter::empty()),
        Err(gap) => only_gap(gap),
    }
}

impl Layout for Insights {
    fn objects(&self, query: &Query) -> Objects {
        let (clues, resource) = (Arc::clone(&self.clues), query.resource.clone());
        let stored = self.stored(query).enumerate();
        Box::new(stored.map(move |(index, object)| clues.restore(&resource, index, object?)))
    }

    fn logged_pods(&self, namespace: &str) -> LoggedPods {
        let mut logged = LoggedPods::new();
        for folder in
            [format!("config/pod/{namespace}/logs"), format!("namespaces/{namespace}/pods")]
        {
            let folder = join(&self.root, &folder);
            for pod in self.tree.children(&folder).unwrap_or_default() {
                // Either `CONTAINER_RUN.log`, or a folder `CONTAINER`.
                let names = self.tree.children(&join(&folder, &pod)).unwrap_or_default();
                let containers = names.iter().filter_map(|name| name.split('_').next());
                logged.entry(pod).or_default().extend(containers.map(str::to_owned));
            }
        }
        logged
    }

    fn log(&self, container: &Container) -> Result<Vec<u8>, Gap> {
        let (Container { namespace, pod, name, .. }, run) = (container, container.run());
        let paths = [
            format!("config/pod/{namespace}/logs/{pod}/{name}_{run}.log"),
            format!("namespaces/{namespace}/pods/{pod}/{name}/{run}.log"),
        ];
        let path = paths.iter().map(|it| join(&self.root, it)).find(|it| self.tree.has(it));
        self.tree.log(&path.ok_or_else(|| container.no_log())?)
    }
}
