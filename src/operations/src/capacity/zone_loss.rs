//! Moves the Machines of a lost zone to the sets of the other zones. Pure.

use std::collections::{BTreeMap, BTreeSet};

use machineguard_model::ObjectName;
use machineguard_model::capacity::Totals;
use machineguard_model::text::{did_you_mean, listed, quoted};
use serde::Serialize;

use super::Census;
use super::census::ScalingSet;
use crate::tenant_words::titled;

/// Less than this part of a Machine is the rounding of [`f64`].
const NOTHING: f64 = 1e-6;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LostZone {
    pub name: String,
    /// Of its sets.
    pub machines: i64,
    /// Those that no set of another zone may take, whatever the cloud's limits.
    pub unplaced: i64,
    pub masters: usize,
    pub all_masters: usize,
    /// The KubeadmControlPlanes that would lose their quorum.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without_quorum: Vec<ObjectName>,
    #[serde(skip)]
    pub(super) doubts: Vec<String>,
}

impl LostZone {
    pub fn keeps_quorum(&self) -> bool {
        keeps_quorum(self.masters, self.all_masters)
    }
}

fn keeps_quorum(lost: usize, all: usize) -> bool {
    lost == 0 || lost.saturating_mul(2) < all
}

#[derive(Debug, thiserror::Error)]
#[error("no set or master is in zone {}{hint}", quoted(.zone))]
pub struct UnusedZone {
    zone: String,
    hint: String,
}

impl Census {
    /// A zone that nothing is in is most likely a slip.
    pub fn require_zone<'a>(
        all: impl IntoIterator<Item = &'a Self>,
        zone: &str,
    ) -> Result<(), UnusedZone> {
        let footprints = all.into_iter().flat_map(|census| {
            census.sets.iter().map(|set| &set.footprint).chain(census.each_master())
        });
        let zones = BTreeSet::from_iter(footprints.filter_map(|it| it.zone.as_deref()));
        let hint = match did_you_mean(zone, zones.iter().copied()) {
            _ if zones.contains(zone) => return Ok(()),
            hint if hint.is_empty() && !zones.is_empty() => {
                format!("; they are in {}", listed(zones))
            }
            hint => hint,
        };
        Err(UnusedZone { zone: zone.to_owned(), hint })
    }

    /// Each other set's target becomes what it has and its share. The lost Machines keep their
    /// part of the quota, since a zone that is down deletes nothing.
    pub fn lose(&mut self, zone: &str) -> LostZone {
        for set in &mut self.sets {
            set.is_in_lost_zone = set.footprint.zone.as_deref() == Some(zone);
            set.target = if set.is_in_lost_zone { 0 } else { set.present() };
        }
        let mut totals = self.totals();
        let without_quorum = self.without_quorum();
        let workers = self.sets.iter_mut().filter(|set| !set.is_control_plane());
        let (lost, mut others): (Vec<_>, Vec<_>) = workers.partition(|set| set.is_in_lost_zone);
        let unplaced = lost.iter().map(|set| hand_over(set, &mut others, &mut totals)).sum();
        let doubts = others.iter().filter_map(|set| {
            let has_size = |set: &ScalingSet| set.footprint.size.is_ok();
            let is_compared = |lost: &&mut ScalingSet| {
                lost.cluster == set.cluster
                    && lost.footprint.flavor != set.footprint.flavor
                    && !(has_size(set) && has_size(lost))
            };
            let why = match set.footprint.zone {
                None if set.target > 0 => "it names no zone, and may have Machines in the lost one",
                _ if set.target > set.present() && lost.iter().any(is_compared) => {
                    "its size is not known to match that of the lost Machines"
                }
                _ => return None,
            };
            Some(format!("{}: {why}", titled(&set.name)))
        });
        LostZone {
            doubts: doubts.collect(),
            name: zone.to_owned(),
            machines: lost.iter().map(|set| set.present()).sum(),
            unplaced,
            masters: self.each_master().filter(|it| it.zone.as_deref() == Some(zone)).count(),
            all_masters: self.each_master().count(),
            without_quorum,
        }
    }

    fn without_quorum(&self) -> Vec<ObjectName> {
        let mut counts = BTreeMap::<_, (usize, usize)>::new();
        for set in self.sets.iter().filter(|set| set.is_control_plane()) {
            let (lost, all) = counts.entry(&set.name).or_default();
            let present = usize::try_from(set.present()).unwrap_or_default();
            *all += present;
            *lost += if set.is_in_lost_zone { present } else { 0 };
        }
        counts.retain(|_, (lost, all)| !keeps_quorum(*lost, *all));
        counts.into_keys().cloned().collect()
    }
}

/// How many of the lost set's Machines are left over. What passes a limit is placed last, so that
/// the report shows which limit that is.
fn hand_over(lost: &ScalingSet, others: &mut [&mut ScalingSet], totals: &mut Totals) -> i64 {
    let mut missing = lost.present() as f64;
    for (same_flavor, within_limits) in [(true, true), (false, true), (true, false), (false, false)]
    {
        let room = |set: &ScalingSet, totals: &Totals| {
            let in_cloud = totals.room(set.claims()).filter(|_| within_limits).map(|it| it.0);
            let in_autoscaler = set.maximum.map(|maximum| maximum - set.target);
            in_cloud.into_iter().chain(in_autoscaler).min().unwrap_or(i64::MAX)
        };
        // Each round places all that is missing, or fills a set.
        while missing > NOTHING {
            let mut takers: Vec<_> = (others.iter_mut())
                .filter(|set| !same_flavor || set.footprint.flavor == lost.footprint.flavor)
                .filter(|set| room(set, totals) > 0)
                .filter_map(|set| Some((worth(set, lost)?, set)))
                .collect();
            if takers.is_empty() {
                break;
            }
            takers.sort_by_key(|(_, set)| set.target);
            let share = missing / takers.len() as f64;
            for (worth, set) in takers {
                let wanted = ((share.min(missing) - NOTHING / 2.0) / worth).ceil().max(1.0) as i64;
                let taken = if missing > NOTHING { wanted.min(room(set, totals)) } else { 0 };
                set.target = set.target.saturating_add(taken);
                totals.add(set.claims(), taken);
                missing -= taken as f64 * worth;
            }
        }
    }
    (missing - NOTHING).ceil().max(0.0) as i64
}

/// How many of the lost Machines one of the set's stands in for, if it can run their pods.
fn worth(set: &ScalingSet, lost: &ScalingSet) -> Option<f64> {
    if set.cluster != lost.cluster || set.purpose != lost.purpose || set.fault.is_some() {
        return None;
    }
    if set.footprint.flavor == lost.footprint.flavor {
        return Some(1.0);
    }
    let [own, other] = [set, lost].map(|it| it.footprint.size.as_ref().ok());
    Some(own.zip(other).map_or(1.0, |(own, other)| own.worth(*other))).filter(|worth| *worth > 0.0)
}
