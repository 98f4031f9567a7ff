//! The answers of `capacity`, in the shape of its JSON. Pure.

use std::collections::BTreeMap;

use machineguard_model::ObjectName;
use machineguard_model::capacity::{Claim, PlacedLimit, Resource, Total, Totals};
use machineguard_model::facts::Unknown;
use serde::Serialize;

use super::census::ScalingSet;
use super::footprint::Footprint;
use super::{Census, LostZone};
use crate::audit::Answer;
use crate::tenant_words::titled;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    pub fits: Answer,
    pub sets: Vec<SetRow>,
    pub limits: Vec<LimitRow>,
    pub master: Option<MasterRoom>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_zone: Option<LostZone>,
    /// What may grow, or limit growth, and was not counted.
    pub unchecked: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetRow {
    pub object: ObjectName,
    pub zone: Option<String>,
    pub existing: i64,
    pub target: i64,
    pub is_autoscaled: bool,
    /// By the limits that are known. `None` if none stops it and that of cores is not among them.
    pub reachable: Option<i64>,
    /// A limit's name, a rule's id or `zone`.
    pub limited_by: Option<String>,
    /// Any of these may stop it sooner.
    pub unknown_limits: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LimitRow {
    pub name: String,
    pub place: Option<String>,
    pub used: Option<i64>,
    pub wanted: Option<i64>,
    /// -1 is no limit.
    pub limit: Option<i64>,
    pub is_exceeded: bool,
    pub master_needs: i64,
    pub may_hide_usage: bool,
    /// Why the limit, or a set's part of it, is unknown.
    pub reason: Option<String>,
    #[serde(skip)]
    pub unknown: Option<Unknown>,
}

/// For a master's replacement, which starts before the old one goes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MasterRoom {
    pub now: Answer,
    pub at_targets: Answer,
    pub limited_by: Option<String>,
}

impl Census {
    /// The growth of `neighbours` counts where they are in the same project or account.
    pub fn assess(
        &self,
        neighbours: &[&Self],
        lost_zone: Option<LostZone>,
        mut unchecked: Vec<String>,
    ) -> Capacity {
        let mut totals = self.totals();
        let mut master_needs = BTreeMap::new();
        for claim in self.successors().flat_map(|it| &it.claims) {
            totals.add([claim], 0);
            let needs = master_needs.entry(&claim.of).or_insert(0);
            *needs = claim.draw.as_ref().map_or(0, |draw| draw.needed_for(1)).max(*needs);
        }
        let is_doubtful = self.add_neighbours(neighbours, &mut totals);
        let limit_row = |(of, total)| LimitRow::new(of, total, master_needs.get(of).copied());
        let limits = Vec::from_iter(totals.iter().map(limit_row));
        let sets = Vec::from_iter(self.sets.iter().map(SetRow::new));
        unchecked.extend(lost_zone.iter().flat_map(|zone| zone.doubts.clone()));
        unchecked
            .extend(self.uncounted.iter().map(|it| format!("{}: {}", titled(&it.name), it.why)));
        unchecked.extend_from_slice(&self.doubts);

        let fails = limits.iter().any(|limit| limit.is_exceeded)
            || sets.iter().any(SetRow::falls_short)
            || lost_zone.as_ref().is_some_and(|zone| zone.unplaced > 0);
        let is_doubtful = is_doubtful
            || sets.is_empty()
            || sets.iter().any(|set| !set.unknown_limits.is_empty())
            || !unchecked.is_empty();
        let master = MasterRoom::new(self.successors(), &totals, is_doubtful);
        Capacity { fits: answer(fails, is_doubtful), sets, limits, master, lost_zone, unchecked }
    }

    /// Whether some of what they take is unknown.
    fn add_neighbours(&self, neighbours: &[&Self], totals: &mut Totals) -> bool {
        let own = self.sets.iter().map(|set| &set.footprint).chain(self.successors());
        let places =
            BTreeMap::from_iter(own.filter_map(|it| Some((it.location.as_ref()?, &it.place))));
        let mut is_doubtful = false;
        for set in neighbours.iter().flat_map(|census| &census.sets) {
            if let Some(place) = set.footprint.location.as_ref().and_then(|id| places.get(id)) {
                let mut footprint = set.footprint.clone();
                footprint.move_to(place);
                let is_shared = |it: &&Claim| it.of.place.is_some() && totals.get(&it.of).is_some();
                let shared = Vec::from_iter(footprint.claims.iter().filter(is_shared));
                is_doubtful |= shared.iter().any(|it| it.draw.is_err() && it.binds(set.growth()));
                totals.add(shared, set.growth());
            }
        }
        is_doubtful
    }
}

fn answer(fails: bool, is_doubtful: bool) -> Answer {
    match (fails, is_doubtful) {
        (true, _) => Answer::No,
        (false, true) => Answer::Unknown,
        (false, false) => Answer::Yes,
    }
}

impl SetRow {
    fn new(set: &ScalingSet) -> Self {
        let growth = set.growth();
        let unknown = set.claims().iter().filter(|it| it.draw.is_err() && it.binds(growth));
        let unknown = Vec::from_iter(unknown.map(|claim| &claim.of));
        let tightest = Totals::default().room(set.claims()).filter(|(room, _)| *room < growth);
        let lacks_cores =
            unknown.iter().any(|it| it.place.is_some() && it.limit.resource == Resource::Cores);
        let (reachable, limited_by) = match (&set.fault, tightest) {
            _ if set.is_in_lost_zone => (Some(0), Some("zone".to_owned())),
            (Some(fault), _) if growth > 0 => (Some(set.existing), Some(fault.rule.to_string())),
            (_, Some((room, of))) => (Some(set.existing + room), Some(of.limit.to_string())),
            _ => ((!lacks_cores).then_some(set.target), None),
        };
        Self {
            object: set.name.clone(),
            zone: set.footprint.zone.clone(),
            existing: set.existing,
            target: set.target,
            is_autoscaled: set.maximum.is_some(),
            reachable,
            limited_by,
            unknown_limits: unknown.iter().map(|it| it.limit.to_string()).collect(),
            fault: set.fault.as_ref().map(ToString::to_string),
        }
    }

    pub fn falls_short(&self) -> bool {
        self.reachable.is_some_and(|reachable| reachable < self.target)
    }
}

impl LimitRow {
    fn new(of: &PlacedLimit, total: &Total, master_needs: Option<i64>) -> Self {
        Self {
            name: of.limit.to_string(),
            place: of.place.clone().filter(|place| !place.is_empty()),
            used: total.usage.map(|usage| usage.used),
            wanted: total.usage.map(|usage| usage.used.saturating_add(total.growth)),
            limit: total.usage.map(|usage| usage.limit.max(-1)),
            is_exceeded: total.is_exceeded(),
            master_needs: master_needs.unwrap_or_default(),
            may_hide_usage: total.may_hide_usage,
            reason: total.unknown.as_ref().map(ToString::to_string),
            unknown: total.unknown.clone(),
        }
    }
}

impl MasterRoom {
    fn new<'a>(
        successors: impl Iterator<Item = &'a Footprint> + Clone,
        totals: &Totals,
        are_totals_doubtful: bool,
    ) -> Option<Self> {
        let claims = || successors.clone().flat_map(|it| &it.claims);
        let full = |totals: &Totals| totals.room(claims()).filter(|(room, _)| *room == 0);
        let (now, at_targets) = (full(&Totals::default()), full(totals));
        let is_doubtful = claims().any(|claim| claim.draw.is_err());
        successors.clone().next().map(|_| Self {
            now: answer(now.is_some(), is_doubtful),
            at_targets: answer(at_targets.is_some(), is_doubtful || are_totals_doubtful),
            limited_by: now.or(at_targets).map(|(_, of)| of.limit.to_string()),
        })
    }
}
