//! The ClusterAutoscaler's limits, as claims of each set. Pure.

use std::collections::BTreeMap;

use machineguard_model::autoscaling::{CLUSTER_AUTOSCALER, ClusterAutoscaler};
use machineguard_model::capacity::{Claim, Draw, Limit, PlacedLimit, Resource, Usage};
use machineguard_model::facts::Unknown;

use super::Census;
use super::footprint::Footprint;

const NAME: &str = "autoscaler";

impl Census {
    /// Every Node counts towards these limits, but they stop only what the autoscaler adds.
    /// `nodes` is how many the cluster has, if there is a cluster.
    pub fn limit_by(&mut self, autoscaler: &ClusterAutoscaler, nodes: Option<i64>) {
        let of_cluster = [
            (Resource::Nodes, autoscaler.max_nodes),
            (Resource::Cores, autoscaler.max_cores),
            (Resource::Ram, autoscaler.max_ram_mib),
        ];
        let of_cluster = of_cluster.into_iter().filter_map(|(it, max)| Some(((it, NAME), max?)));
        let of_gpus =
            autoscaler.max_gpus.iter().map(|(kind, max)| ((Resource::Gpus, &**kind), *max));
        let machines = self.used(Resource::Nodes, NAME).unwrap_or_default();
        // Nodes without a Machine are of a size that no spec tells.
        let may_hide_usage = nodes.is_none_or(|nodes| nodes > machines);

        for ((resource, name), limit) in BTreeMap::from_iter(of_cluster.chain(of_gpus)) {
            let used = match resource {
                Resource::Nodes => Ok(machines.max(nodes.unwrap_or_default())),
                _ => self.used(resource, name),
            };
            let of =
                PlacedLimit { place: None, limit: Limit::of(resource, CLUSTER_AUTOSCALER, name) };
            let may_hide_usage = may_hide_usage && (resource != Resource::Nodes || nodes.is_none());
            for set in self.sets.iter_mut().filter(|set| set.cluster.is_none()) {
                if resource == Resource::Gpus && set.accelerator.as_deref() != Some(name) {
                    continue;
                }
                let draw = used.clone().and_then(|used| {
                    let draw =
                        Draw::per_machine(each(resource, &set.footprint)?, Usage { used, limit });
                    Ok(Draw { may_hide_usage, ..draw })
                });
                let exempt = set.maximum.map_or(i64::MAX, |_| (set.replicas - set.existing).max(0));
                set.footprint.claims.push(Claim { of: of.clone(), draw, exempt });
            }
        }
    }

    fn used(&self, resource: Resource, name: &str) -> Result<i64, Unknown> {
        let is_of_gpus = resource == Resource::Gpus;
        let sets = self.sets.iter().filter(|set| set.cluster.is_none());
        let sets = sets.filter(|it| !is_of_gpus || it.accelerator.as_deref() == Some(name));
        let others = self.each_master().chain(&self.lone_workers).filter(|_| !is_of_gpus);
        let all = sets.map(|set| (&set.footprint, set.existing)).chain(others.map(|it| (it, 1)));
        all.filter(|(_, count)| *count > 0).try_fold(0_i64, |sum, (footprint, count)| {
            Ok(sum.saturating_add(each(resource, footprint)?.saturating_mul(count)))
        })
    }
}

fn each(resource: Resource, footprint: &Footprint) -> Result<i64, Unknown> {
    Ok(match resource {
        Resource::Cores => footprint.size.clone()?.cores,
        Resource::Ram => footprint.size.clone()?.ram_mib,
        Resource::Gpus => footprint.size.clone()?.gpus,
        _ => 1,
    })
}
