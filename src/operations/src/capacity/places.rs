//! Which of a census's accounts share their limits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use machineguard_cloud::inventory::Audience;
use machineguard_engine::Engine;
use machineguard_model::Access;
use machineguard_model::facts::Unknown;

use super::Census;
use super::census::CONCURRENT_READS;
use super::footprint::Footprint;
use crate::account_facts::locate;
use crate::{CLOUD_TIMEOUT, in_time};

impl Census {
    fn footprints(&mut self) -> impl Iterator<Item = &mut Footprint> {
        let others = [
            &mut self.template_masters,
            &mut self.masters,
            &mut self.surging_masters,
            &mut self.new_workers,
        ];
        self.sets.iter_mut().map(|set| &mut set.footprint).chain(others.into_iter().flatten())
    }

    /// Finds the project or account of each set, by which other clusters are known to share it.
    pub async fn locate(&mut self, engine: &Engine) -> Result<(), Unknown> {
        let mut known = BTreeMap::new();
        for footprint in self.footprints() {
            if !known.contains_key(&footprint.account) {
                let cloud = engine.cloud(&footprint.account)?;
                // Two inventories were taken at different times, and do not add up.
                let Some(compute) = cloud.compute() else { continue };
                known.extend([(Arc::clone(&footprint.account), compute.location().await?)]);
            }
            footprint.location = known.get(&footprint.account).cloned();
        }
        Ok(())
    }

    /// Limits are summed by place, but tenants' accounts share regions and the names of projects.
    /// So this gives each account a place of its own, whichever identities lead to it.
    pub(super) async fn tell_accounts_apart(&mut self, engine: &Engine) {
        let places = self.footprints().map(|it| (Arc::clone(&it.account), it.place.clone()));
        let places = BTreeMap::from_iter(places);
        if places.len() < 2 || places.keys().all(|account| account.access == Access::Direct) {
            return;
        }
        let find = |(account, place)| async move {
            let location = in_time(CLOUD_TIMEOUT, locate(engine, &account)).await;
            (account, place, location.flatten())
        };
        let found: Vec<_> =
            stream::iter(places).map(find).buffered(CONCURRENT_READS).collect().await;

        let (mut locations, mut by_place) = (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for (account, place, location) in found {
            let location = location.unwrap_or_else(|why| {
                let audience = Audience::of(&account);
                self.doubts.push(format!("whether {audience} shares its limits: {why}"));
                audience.to_string()
            });
            by_place.entry(place).or_default().insert(location.clone());
            locations.insert(account, location);
        }
        // The usual name serves where it is that of one account.
        let names = by_place.into_iter().filter(|(_, locations)| locations.len() == 1);
        let names = names.filter_map(|(place, mut only)| Some((only.pop_first()?, place)));
        let names = BTreeMap::from_iter(names);
        for footprint in self.footprints() {
            if let Some(location) = locations.get(&footprint.account) {
                footprint.move_to(names.get(location).unwrap_or(location));
            }
        }
    }
}
