//! The warnings for sets that grow past a limit, alone or together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use machineguard_engine::{Engine, Verdict, WaitLimit};
use machineguard_model::capacity::{Claim, Totals};
use machineguard_model::{Finding, Object, ObjectName};
use machineguard_rules::{Shortage, shortage_rule};

use super::census::ScalingSet;
use super::{Census, Member};
use crate::quota::{Existing, Waiting};

impl Census {
    /// With every set at its replicas. Each finding comes with the index of its member.
    pub fn shortages_at_replicas(&self) -> Vec<(usize, Finding)> {
        let mut census = self.clone();
        census.sets.iter_mut().for_each(|set| set.target = set.replicas);
        census.shortages("spec.replicas")
    }

    /// With the autoscaled sets as large as the autoscaler may make them, and about only those.
    pub fn shortages_at_maxima(&self) -> Vec<(usize, Finding)> {
        let (mut census, mut totals) = (self.clone(), Totals::default());
        let is_the_clusters = |claim: &&Claim| claim.of.place.is_none();
        census.sets.sort_by_key(|set| set.maximum.is_some());
        for set in &mut census.sets {
            if let Some((room, _)) = totals.room(set.claims().iter().filter(is_the_clusters)) {
                set.target = set.target.min(set.existing.saturating_add(room));
            }
            totals.add(set.claims(), set.growth());
        }
        let autoscaled = census.sets.iter().filter(|set| set.target > set.replicas);
        let autoscaled = BTreeSet::from_iter(autoscaled.map(|set| set.index));
        let mut found = census.shortages("spec.maxReplicas");
        found.retain(|(index, _)| autoscaled.contains(index));
        found
    }

    fn shortages(&self, field: &str) -> Vec<(usize, Finding)> {
        let totals = self.totals();
        let is_short_alone = |set: &ScalingSet, claim: &Claim| {
            claim.draw.as_ref().is_ok_and(|draw| !draw.has_room_for(set.growth()))
        };
        // One set that asks for far too much is no reason to warn of all the others.
        let passed_alone: BTreeSet<_> = (self.sets.iter())
            .flat_map(|set| set.claims().iter().filter(move |claim| is_short_alone(set, claim)))
            .map(|claim| &claim.of)
            .collect();
        let mut found = Vec::new();
        for domains in self.sets.chunk_by(|a, b| a.index == b.index) {
            let Some(&ScalingSet { index, .. }) = domains.first() else { continue };
            let growth = domains.iter().map(ScalingSet::growth).sum();
            let (mut by_rule, mut said) = (BTreeMap::new(), BTreeSet::new());
            let claims =
                domains.iter().flat_map(|set| set.claims().iter().map(move |it| (set, it)));
            for (set, claim) in claims.filter(|(set, claim)| claim.binds(set.growth())) {
                let (Some(place), Ok(draw), Some(total)) =
                    (&claim.of.place, &claim.draw, totals.get(&claim.of))
                else {
                    continue;
                };
                let is_alone = is_short_alone(set, claim);
                let is_short =
                    is_alone || (total.is_exceeded() && !passed_alone.contains(&claim.of));
                if is_short && said.insert(&claim.of) {
                    let rule = shortage_rule(set.footprint.account.platform, &claim.of.limit);
                    let new = || (rule, Shortage::new(growth, place.clone()));
                    let (_, shortage) = by_rule.entry(rule.id).or_insert_with(new);
                    shortage.add(&claim.of.limit, draw, (!is_alone).then_some(total.growth));
                }
            }
            let target = domains.iter().map(|set| set.target).sum();
            let findings = by_rule.into_values().map(|(rule, it)| it.finding(rule, field, target));
            found.extend(findings.map(|finding| (index, finding)));
        }
        found
    }
}

/// Of the stored sets that lack Machines.
#[derive(Default)]
pub struct Shortages(HashMap<ObjectName, Vec<Finding>>);

impl Shortages {
    /// Of the Machine API's sets in `namespaces`.
    pub async fn read(engine: &Engine, namespaces: &[String], wait_limit: WaitLimit) -> Self {
        let sets = namespaces.iter().flat_map(|namespace| engine.view().sets(namespace));
        let sets = Vec::from_iter(sets);
        Self::among(engine, Vec::from_iter(sets.iter().map(Arc::as_ref)), wait_limit).await
    }

    /// Of linked objects of any kind. Cluster API's Machines tell what their sets still wait for.
    pub async fn among<'a>(
        engine: &Engine,
        objects: impl IntoIterator<Item = &'a Object>,
        wait_limit: WaitLimit,
    ) -> Self {
        let objects = Vec::from_iter(objects);
        let waiting = Waiting::among(objects.iter().copied());
        let (mut members, counts) = (Vec::new(), Existing::new(engine));
        for object in objects {
            let existing = counts.of(object).map(|it| waiting.deduct(&ObjectName::of(object), it));
            let lacking = existing.filter(|existing| *existing < object.wanted_machines());
            let member =
                |existing| Member { object: object.clone().into(), existing, maximum: None };
            members.extend(lacking.map(member));
        }
        let keys = Vec::from_iter(members.iter().map(|member| ObjectName::of(&member.object)));
        let mut shortages = Self::default();
        // The rules have compared a single set with the limits.
        if members.len() > 1 {
            let census = Census::read(engine, members, false, wait_limit).await;
            for (index, finding) in census.shortages_at_replicas() {
                let Some(key) = keys.get(index).cloned() else { continue };
                shortages.0.entry(key).or_default().push(finding);
            }
        }
        shortages
    }

    /// Adds to what [`crate::quota::room`] has said of the set alone.
    pub fn add_to(&self, alone: &mut Verdict, set: &Object) {
        for finding in self.0.get(&ObjectName::of(set)).into_iter().flatten() {
            if alone.findings.iter().all(|it| it.rule != finding.rule) {
                alone.findings.push(finding.clone());
            }
        }
    }
}
