//! The layout of `oc adm inspect`, which a must-gather runs.
//!
//! A kind that was listed for a namespace is one file, `GROUP/RESOURCE.yaml`, even if it is empty.
//! Any other object is a file of its own, `GROUP/RESOURCE/NAME.yaml`. Nothing records whether those
//! were asked for by kind or by name, and a kind without objects leaves no trace.

use std::collections::HashSet;
use std::iter;
use std::sync::Arc;

use serde_json::Value;

use crate::layout::{Container, Gap, Layout, Objects, ending_in, only_gap, text};
use crate::logged_pods::LoggedPods;
use crate::request::Query;
use crate::roots::Roots;
use crate::tree::{Tree, join, unreadable};
use crate::{Tool, kinds, objects};

const CLUSTER_SCOPED: &str = "cluster-scoped-resources";
const NODES: &str = "cluster-scoped-resources/core/nodes";
const DISCOVERY: &str = "aggregated-discovery-apis.yaml";
/// `oc` writes YAML. A file that somebody added may be JSON.
const EXTENSIONS: [&str; 2] = [".yaml", ".json"];
const MACHINE_API: &str = "machine.openshift.io";
/// Beside the Machine API's, the namespaces whose Events, ConfigMaps and logs can matter.
const RELATED_NAMESPACES: [&str; 4] = [
    "default",
    "openshift-cluster-machine-approver",
    "openshift-config",
    "openshift-config-managed",
];

/// The name of a file of objects, without its extension.
fn stem(file: &str) -> Option<&str> {
    EXTENSIONS.iter().find_map(|extension| file.strip_suffix(extension))
}

/// Whether an archive's file is kept, by the names on its path from the root.
pub fn matters(path: &[&str], namespaces: &[String]) -> bool {
    let is_related = |it| RELATED_NAMESPACES.contains(it) || namespaces.iter().any(|own| own == it);
    let kind = |name: &str| kinds::find(stem(name).unwrap_or(name));
    match path {
        ["timestamp" | "version" | DISCOVERY] => true,
        [CLUSTER_SCOPED, _, name] | [CLUSTER_SCOPED, _, name, _] => kind(name).is_some(),
        ["namespaces", namespace, "pods", _, _] => is_related(namespace),
        ["namespaces", namespace, "pods", _, _, _, "logs", _] => is_related(namespace),
        ["namespaces", namespace, _, name] | ["namespaces", namespace, _, name, _] => {
            kind(name).is_some_and(|kind| !kind.is_bulky || is_related(namespace))
        }
        _ => false,
    }
}

#[derive(Clone)]
pub struct Inspection {
    tree: Arc<Tree>,
    /// The first that has a kind answers for it.
    roots: Vec<String>,
    /// By the default image, and not only by a plug-in that gathers no Nodes.
    is_must_gather: bool,
}

impl Inspection {
    pub fn new(tree: &Arc<Tree>, Roots { tool, main, others }: Roots) -> Self {
        let is_must_gather = tool == Tool::MustGather && tree.has(&join(&main, NODES));
        let roots = iter::once(main).chain(others).collect();
        Self { tree: Arc::clone(tree), roots, is_must_gather }
    }

    fn find(&self, path: &str) -> Option<String> {
        self.roots.iter().map(|root| join(root, path)).find(|path| self.tree.has(path))
    }

    fn find_objects(&self, stem: &str) -> Option<String> {
        EXTENSIONS.iter().find_map(|extension| self.find(&format!("{stem}{extension}")))
    }

    /// `None` if there is no trace of the kind in the query's namespace, or among those without.
    fn in_scope(&self, query: &Query) -> Option<Objects> {
        let scope =
            query.namespace.as_ref().map_or(CLUSTER_SCOPED.into(), |it| join("namespaces", it));
        let group = if query.group.is_empty() { "core" } else { &query.group };
        let collection = format!("{scope}/{group}/{}", query.resource);
        if let Some(list) = self.find_objects(&collection) {
            return Some(objects::in_file(&self.tree, &list, query.needles()));
        }
        // Each pod of an inspected namespace is also beside its logs.
        if let Some(pods) = self.find(&format!("{scope}/pods")).filter(|_| query.resource == "pods")
        {
            let file = |pod: &str| {
                let mut files = EXTENSIONS.iter().map(|it| format!("{pod}/{pod}{it}"));
                files.find(|file| self.tree.has(&join(&pods, file)))
            };
            if let Some(objects) = self.in_folder(&pods, query, file) {
                return Some(objects);
            }
        }
        let file = |name: &str| stem(name).map(|_| name.to_owned());
        let objects = self.in_folder(&self.find(&collection)?, query, file)?;
        let gap = format!("the gathering may have only some of the {}", query.subject());
        Some(ending_in(objects, (!self.was_listed(query)).then_some(gap)))
    }

    fn in_folder(
        &self,
        folder: &str,
        query: &Query,
        file: impl Fn(&str) -> Option<String>,
    ) -> Option<Objects> {
        let mut files = match self.tree.children(folder) {
            Ok(names) => Vec::from_iter(names.iter().filter_map(|name| file(name))),
            Err(error) => return Some(only_gap(unreadable(folder, error))),
        };
        files.first()?;
        if let Some(name) = &query.name {
            files.retain(|file| file.rsplit('/').next().and_then(stem) == Some(name.as_str()));
        }
        let (tree, folder) = (Arc::clone(&self.tree), folder.to_owned());
        let read = move |file: String| objects::in_file(&tree, &join(&folder, &file), Vec::new());
        Some(Box::new(files.into_iter().flat_map(read)))
    }

    /// Whether a folder of single objects has every object of its kind.
    fn was_listed(&self, query: &Query) -> bool {
        match query.resource.as_str() {
            "machines" | "machinesets" | "controlplanemachinesets" | "machinepolicies" => true,
            "certificatesigningrequests" | "leases" => true,
            "nodes" => self.is_must_gather || self.has_most_nodes(),
            _ => self.is_must_gather && query.namespace.is_none(),
        }
    }

    /// Tells `oc adm inspect nodes` from `oc adm inspect node/NAME`.
    fn has_most_nodes(&self) -> bool {
        let nodes = self.find(NODES).unwrap_or_default();
        let files = self.tree.children(&nodes).unwrap_or_default();
        let names = HashSet::<&str>::from_iter(files.iter().filter_map(|file| stem(file)));
        let machines = self.objects(&Query::of(MACHINE_API, "machines", None)).flatten();
        let linked =
            machines.filter_map(|it| Some(names.contains(text(&it, "/status/nodeRef/name")?)));
        let (found, missing): (Vec<_>, Vec<_>) = linked.partition(|is_found| *is_found);
        found.len() >= missing.len()
    }

    /// Whether a kind that left no trace had no objects.
    fn is_known_empty(&self, query: &Query) -> bool {
        // An operator is inspected with its related objects.
        let has_no_set = |operator: &str, kind: &str| {
            let file =
                format!("{CLUSTER_SCOPED}/config.openshift.io/clusteroperators/{operator}.yaml");
            let is_unowned = |machine: Result<Value, Gap>| {
                machine.is_ok_and(|it| text(&it, "/metadata/ownerReferences/0/kind") != Some(kind))
            };
            let machines = Query::of(MACHINE_API, "machines", query.namespace.as_deref());
            self.find(&file).is_some() && self.objects(&machines).all(is_unowned)
        };
        let is_empty = match query.resource.as_str() {
            // The command that writes a must-gather's Nodes asks for these too.
            "certificatesigningrequests" => self.is_must_gather,
            "machinesets" => has_no_set("machine-api", "MachineSet"),
            "controlplanemachinesets" => {
                has_no_set("control-plane-machine-set", "ControlPlaneMachineSet")
            }
            _ => false,
        };
        is_empty || self.is_unserved(query)
    }

    /// Recent releases of `oc` record which kinds the cluster had.
    fn is_unserved(&self, query: &Query) -> bool {
        let Some(path) = self.find(DISCOVERY).filter(|_| !query.group.is_empty()) else {
            return false;
        };
        let groups = objects::in_file(&self.tree, &path, vec![query.group.clone()]);
        let Ok(groups) = groups.collect::<Result<Vec<_>, _>>() else { return false };
        !groups.iter().any(|group| text(group, "/metadata/name") == Some(&query.group))
    }

    /// The tools take OpenShift's own namespaces, or those that were named.
    fn in_every_namespace(&self, query: &Query) -> Option<Objects> {
        let folders = self.roots.iter().map(|root| join(root, "namespaces"));
        let mut namespaces =
            Vec::from_iter(folders.flat_map(|it| self.tree.children(&it)).flatten());
        namespaces.sort();
        namespaces.dedup();
        let gap = format!("the gathering has the {} of some namespaces only", query.subject());
        let (this, mut query) = (self.clone(), query.clone());
        let mut found = namespaces.into_iter().filter_map(move |namespace| {
            query.namespace = Some(namespace);
            this.in_scope(&query)
        });
        Some(ending_in(Box::new(found.next()?.chain(found.flatten())), Some(gap)))
    }
}

impl Layout for Inspection {
    fn objects(&self, query: &Query) -> Objects {
        let everywhere = || query.namespace.is_none().then(|| self.in_every_namespace(query))?;
        self.in_scope(query).or_else(everywhere).unwrap_or_else(|| {
            let advice = match query.resource.as_str() {
                "machines" => "; `oc adm inspect clusteroperator/machine-api` gathers them",
                _ => "",
            };
            let gap = (!self.is_known_empty(query)).then(|| query.none_gathered() + advice);
            ending_in(Box::new(iter::empty()), gap)
        })
    }

    fn logged_pods(&self, namespace: &str) -> LoggedPods {
        let pods = self.find(&format!("namespaces/{namespace}/pods"));
        let children = |folder: &str| self.tree.children(folder).unwrap_or_default();
        let containers = |pods: &str, pod: String| {
            let mut names = children(&join(pods, &pod));
            names.retain(|it| self.tree.is_folder(&format!("{pods}/{pod}/{it}/{it}/logs")));
            (pod, names)
        };
        let all =
            pods.map(|pods| children(&pods).into_iter().map(|it| containers(&pods, it)).collect());
        all.unwrap_or_default()
    }

    /// `oc` leaves an empty file where it got no log, and then tries again into a second one.
    fn log(&self, container: &Container) -> Result<Vec<u8>, Gap> {
        let (Container { namespace, pod, name, .. }, run) = (container, container.run());
        let stem = format!("namespaces/{namespace}/pods/{pod}/{name}/{name}/logs/{run}");
        let read = |suffix| self.find(&format!("{stem}{suffix}")).map(|path| self.tree.log(&path));
        match (read(".log").transpose()?, read(".insecure.log").transpose()?) {
            (Some(first), None) => Ok(first),
            (first, second) => {
                let mut logs = [second, first].into_iter().flatten();
                logs.find(|log| !log.is_empty()).ok_or_else(|| container.no_log())
            }
        }
    }
}
