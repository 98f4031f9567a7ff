//! Reads the sets of clusters and files, and what they take of their clouds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use futures::future::join_all;
use machineguard_cluster::NEVER_GATHERED;
use machineguard_engine::WaitLimit;
use machineguard_model::autoscaling::GROUP;
use machineguard_model::text::counted;
use machineguard_operations::capacity::{Census, StoredAutoscalers};
use machineguard_operations::facts_from_now;
use machineguard_operations::tenant_objects::{TenantObjects, Unread};

use crate::check::Reviewer;
use crate::cluster_name::ClusterName;
use crate::connected_cluster::ConnectedCluster;
use crate::engines::{ConfiguredEngine, EngineBuilder};
use crate::fleet::{FleetArgs, Member};
use crate::inventory::StaleInventories;
use crate::manifests::Manifests;
use crate::project::{Decoded, Project, ProjectArgs};
use crate::scaling::{Cluster, EngineKey, Resolution, Scaling};
use crate::setup::Sources;
use crate::stored::{Collection, StoredObjects};

#[derive(Default)]
pub struct Examined {
    pub clusters: Vec<ExaminedCluster>,
    /// Of no cluster in particular.
    pub unchecked: Vec<String>,
    pub errors: Vec<String>,
    pub stale_inventories: StaleInventories,
    /// Until the clusters are added.
    unread: BTreeMap<EngineKey, Unread>,
}

pub struct ExaminedCluster {
    pub name: ClusterName,
    pub census: Census,
    pub unchecked: Vec<String>,
    pub warnings: Vec<String>,
    /// What lies in the namespaces that were not named.
    pub not_examined: Vec<String>,
}

pub async fn of_clusters(sources: &Sources, fleet: &FleetArgs) -> anyhow::Result<Examined> {
    let (builder, flags) = (EngineBuilder::new(sources)?, &sources.live.cluster);
    let is_fleet = fleet.is_asked_for(sources);
    let examine = async |cluster: ConnectedCluster| {
        let (configured, mut examined) = (builder.live(&cluster), Examined::default());
        let stored = list(&configured).await;
        let mut scaling = Scaling::default();
        examined.add_stored(&mut scaling, ((0, 0), &configured), &stored).await;
        let resolutions = scaling.resolve(flags.namespace(), |_| 0);
        examined.add_clusters(&scaling, resolutions, is_fleet).await;
        examined
    };
    if !is_fleet {
        let cluster = sources.cluster_in_place_of_files().await?;
        sources.refuse_foreign_inventory(&*cluster.view)?;
        return Ok(examine(cluster).await);
    }
    let mut all = Examined::default();
    for Member { name, result } in fleet.each(sources, examine).await? {
        match result {
            Ok(examined) => {
                all.clusters.extend(examined.clusters);
                all.errors.extend(examined.errors.iter().map(|why| format!("{name}: {why}")));
                all.stale_inventories.add(examined.stale_inventories.iter());
            }
            Err(why) => all.errors.push(format!("{name}: {why}")),
        }
    }
    Ok(all)
}

/// Each manifest takes the place of its namesake in the cluster, whose other sets count too.
pub async fn of_files(
    paths: &[PathBuf],
    args: &ProjectArgs,
    sources: &Sources,
    fleet: &FleetArgs,
) -> anyhow::Result<Examined> {
    let namespace = sources.live.cluster.namespace();
    let project = Project::open(paths, args, sources, fleet).await?.with_neighbours(namespace);
    let (sections, mut examined) = (&project.sections, Examined::default());
    let unreachable = project.clusters.unreachable.iter();
    examined.errors.extend(unreachable.map(|(name, why)| format!("{name}: {why}")));
    let (mut scaling, mut stored) = (Scaling::default(), BTreeMap::new());
    let reviewers = BTreeMap::from_iter(sections.all().map(|(key, it)| (key, Reviewer::new(it))));
    for mut batch in project.repository.read() {
        for manifest in &batch.found {
            let Decoded { object: written, engine: key } = sections.decode(manifest);
            if written.is_in_machine_set() {
                continue;
            }
            let configured = sections.engine(key);
            if !stored.contains_key(&key) {
                stored.extend([(key, list(configured).await)]);
            }
            if let Some((all, client)) = stored.get_mut(&key).zip(configured.client.as_ref()) {
                let own = written.cluster_api().map(|_| Collection::of_object(&written));
                all.read(client, own.into_iter().collect(), &configured.engine.view().info()).await;
            }
            let Some(reviewer) = reviewers.get(&key) else { continue };
            let old = stored.get(&key).and_then(|all| all.get(&written).ok().flatten());
            let object = match old {
                Some(old) => reviewer.with_content(&written, old.after_applying(&written)),
                None => reviewer.with_defaults(&written)?,
            };
            let object = sections.link(manifest, object);
            let is_new = old.is_none() && configured.client.is_some();
            let existing = if is_new { 0 } else { reviewer.existing(&object) };
            scaling.add_manifest((key, configured), (&object, manifest), existing, &[]);
        }
        scaling.add_rest(&mut batch);
        examined.add_unread(batch);
    }
    // An autoscaler alone is about the cluster's sets.
    for (key, configured) in sections.live() {
        if stored.is_empty() && scaling.has_autoscaler_files() {
            examined.add_stored(&mut scaling, (key, configured), &list(configured).await).await;
        } else if let Some(stored) = stored.get(&key) {
            examined.add_stored(&mut scaling, (key, configured), stored).await;
        }
    }
    let resolutions = scaling.resolve(namespace, |path| sections.section_of(path));
    examined.add_clusters(&scaling, resolutions, project.clusters.count() > 1).await;
    Ok(examined)
}

async fn list(configured: &ConfiguredEngine) -> StoredObjects {
    let mut stored = StoredObjects::default();
    if let Some(client) = &configured.client {
        stored.read_all(client, &configured.namespaces, &configured.engine.view().info()).await;
    }
    stored
}

impl Examined {
    async fn add_stored<'a>(
        &mut self,
        scaling: &mut Scaling<'a>,
        cluster @ (_, configured): (EngineKey, &'a ConfiguredEngine),
        stored: &StoredObjects,
    ) {
        let Some((client, api)) = configured.client.as_ref().zip(configured.tenants.as_ref())
        else {
            return;
        };
        let own = || stored.objects().filter(|object| object.cluster_api().is_none());
        let TenantObjects { objects, failures } =
            TenantObjects::read(api, &configured.engine, own()).await;
        let (ungathered, failures): (Vec<_>, Vec<_>) =
            failures.into_iter().partition(|why| why.starts_with(NEVER_GATHERED));
        self.unchecked.extend(ungathered);
        self.errors.extend(stored.failures().cloned().chain(failures));
        let all = || own().chain(&objects);
        if configured.name.gathering.is_none() {
            let unread = Unread::find(client, &api.scope(), &configured.namespaces, all()).await;
            self.unread.insert(cluster.0, unread);
        }
        let autoscalers = StoredAutoscalers::read(client, &configured.namespaces).await;
        scaling.add_stored(cluster, all(), autoscalers);
    }

    fn add_unread(&mut self, batch: Manifests) {
        self.errors.extend(batch.errors.iter().map(ToString::to_string));
        self.unchecked.extend(batch.not_checked.iter().map(ToString::to_string));
        for (kind, count) in batch.skipped {
            if let Some(kind) = kind.strip_suffix(GROUP).and_then(|it| it.strip_suffix('.')) {
                let what = counted(count, kind);
                self.unchecked.push(format!("{what} in a file that does not parse"));
            }
        }
    }

    async fn add_clusters(
        &mut self,
        scaling: &Scaling<'_>,
        resolutions: Vec<Resolution>,
        is_fleet: bool,
    ) {
        let wait_limit = facts_from_now();
        let clusters = scaling.clusters.iter();
        let clusters = clusters
            .map(async |(key, it)| (*key, ExaminedCluster::read(it, is_fleet, wait_limit).await));
        let mut clusters = BTreeMap::from_iter(join_all(clusters).await);
        for (key, Unread { other_kinds, elsewhere }) in std::mem::take(&mut self.unread) {
            let Some(cluster) = clusters.get_mut(&key) else { continue };
            cluster.unchecked.extend(other_kinds);
            cluster.not_examined = elsewhere;
        }
        for Resolution { autoscaler, cluster, fault } in resolutions {
            let why = match fault {
                Ok(None) => continue,
                Ok(Some(finding)) => finding.to_string(),
                Err(why) => why.to_owned(),
            };
            let own = cluster.and_then(|key| clusters.get_mut(&key)).map(|it| &mut it.unchecked);
            let name = autoscaler.id();
            own.unwrap_or(&mut self.unchecked).push(format!(
                "{} {}: {why}",
                name.kind,
                name.shown()
            ));
        }
        let stale = scaling.clusters.values().flat_map(|it| it.configured.stale_inventory.clone());
        self.stale_inventories.add(stale);
        self.clusters.extend(clusters.into_values());
    }
}

impl ExaminedCluster {
    async fn read(cluster: &Cluster<'_>, is_in_fleet: bool, wait_limit: WaitLimit) -> Self {
        let Cluster { configured, entries, stored, autoscaler } = cluster;
        let mut name = ClusterName::default();
        name.add(configured);
        let gaps = stored.gaps.iter().map(|(kind, why)| format!("the {kind}s: {why}"));
        let foreign = entries.iter().filter_map(|entry| {
            let why = configured.mismatch(&cluster.object(entry))?;
            Some(format!("{} {}: {why}", entry.id.kind, entry.id.shown()))
        });
        let is_live = configured.client.is_some();
        let is_idle = is_live
            && autoscaler.is_none()
            && stored.gaps.is_empty()
            && entries.iter().any(|entry| entry.autoscaler.is_some());
        let idle =
            "There is no ClusterAutoscaler named default, so no MachineAutoscaler adds Machines.";
        let mut census = cluster.census(true, wait_limit).await;
        let located =
            if is_in_fleet && is_live { census.locate(&configured.engine).await } else { Ok(()) };
        let unlocated = located.err().map(|why| format!("the other clusters in its cloud: {why}"));
        Self {
            name,
            census,
            unchecked: gaps.chain(foreign).chain(unlocated).collect(),
            warnings: Vec::from_iter(is_idle.then(|| idle.to_owned())),
            not_examined: Vec::new(),
        }
    }
}
