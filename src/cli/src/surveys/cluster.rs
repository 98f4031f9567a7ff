//! Surveys what a cluster stores.

use anyhow::bail;
use machineguard_model::text::listed;
use machineguard_operations::impact::{self, Category};

use super::files::Part;
use crate::connected_cluster::ConnectedCluster;
use crate::engines::EngineBuilder;
use crate::setup::Sources;

/// A cluster that the user `is_asked_about` should have Machines, and any other need not.
pub async fn survey(
    cluster: &ConnectedCluster,
    builder: &EngineBuilder<'_>,
    sources: &Sources,
    category: Category,
    is_asked_about: bool,
) -> anyhow::Result<Part> {
    let configured = builder.live(cluster);
    let claim_source = sources.live.claim_source(&cluster.client);
    let policies = Vec::from_iter(configured.policy_files.iter().map(|it| &*it.policy));
    let (engine, tenants) = (&configured.engine, cluster.view.tenant_api());
    let mut survey =
        impact::survey_cluster(engine, &claim_source, tenants, &policies, category).await?;
    if survey.sample.is_none() && is_asked_about {
        let gaps =
            String::from_iter(survey.unsearched.iter().map(|gap| format!(" Not searched: {gap}.")));
        let flags = &sources.live.cluster;
        let tenants = flags.tenant_namespaces.iter().map(|it| &it.name);
        let namespaces = listed(flags.namespaces.iter().chain(tenants));
        bail!(
            "there are no Machines or sets in {namespaces}: is this the right cluster and --namespace?{gaps}"
        );
    }
    let mismatch = survey.sample.as_ref().and_then(|object| configured.mismatch(object));
    survey.unsearched.extend(mismatch.map(|why| format!("the cloud: {why}")));
    Ok(Part {
        name: cluster.name.clone(),
        surveys: vec![survey],
        unsearched: Vec::new(),
        stale_inventories: Vec::from_iter(configured.stale_inventory.clone()),
    })
}
