//! How the rules about shared limits report.

use machineguard_model::Finding;
use machineguard_model::capacity::{Demand, Draw, Limit, Resource};
use machineguard_model::text::counted;

use crate::prelude::*;
use crate::{PlanInput, Undecided};

/// The rule that reports a shortage of `limit`.
pub fn shortage_rule(platform: Platform, limit: &Limit) -> &'static Rule {
    use crate::{aws, openstack};
    match (platform, limit.resource) {
        (Platform::Aws, Resource::Addresses) => &aws::subnet_full::RULE,
        (Platform::Aws, Resource::GroupMembers | Resource::Reservations) => {
            &aws::placement_full::RULE
        }
        (Platform::Aws, _) => &aws::quota_exceeded::RULE,
        (Platform::OpenStack, Resource::Addresses) => &openstack::subnet_full::RULE,
        (Platform::OpenStack, _) => &openstack::quota_exceeded::RULE,
    }
}

/// The limits of one place that have no room for a set's new Machines.
pub struct Shortage {
    machines: i64,
    place: String,
    limits: Vec<String>,
    /// For this set alone.
    room: i64,
    has_quota: bool,
}

impl Shortage {
    pub fn new(machines: i64, place: String) -> Self {
        Self { machines, place, limits: Vec::new(), room: machines, has_quota: false }
    }

    /// `together` is what all sets need, where this one alone would fit.
    pub fn add(&mut self, limit: &Limit, draw: &Draw, together: Option<i64>) {
        let needed = together.unwrap_or_else(|| draw.needed_for(self.machines));
        self.limits.push(limit.shortage(needed, draw.usage));
        self.room = self.room.min(draw.room().unwrap_or(i64::MAX));
        self.has_quota |= !matches!(
            limit.resource,
            Resource::Addresses | Resource::GroupMembers | Resource::Reservations
        );
    }

    pub fn finding(&self, rule: &Rule, field: &str, value: i64) -> Finding {
        rule.finding(field, &value.to_string(), self.message())
    }

    fn message(&self) -> String {
        let more = counted(usize::try_from(self.machines).unwrap_or(usize::MAX), "more Machine");
        let (others, room) = match self.room {
            room if room >= self.machines => (", with those of the other sets,", String::new()),
            0 if self.machines == 1 => ("", String::new()),
            0 => ("", "none fits; ".to_owned()),
            1 => ("", "only 1 fits; ".to_owned()),
            room => ("", format!("only {room} fit; ")),
        };
        let what = if self.has_quota { "the quota of" } else { "a limit in" };
        format!("{more}{others} would pass {what} {}: {room}{}", self.place, self.limits.join("; "))
    }
}

/// Reports the limits that have no room for the Machines that the request adds. `demands` runs
/// only if it adds some, so that other requests ask nothing.
pub(crate) fn report_shortages(
    cx: &mut PlanContext<'_>,
    demands: impl FnOnce(&mut PlanContext<'_>) -> Vec<Demand<Undecided>>,
) -> Checked {
    let PlanInput { added_machines: added, wanted_machines, replicas_field, plan, .. } = cx.input;
    if added == 0 {
        return Ok(());
    }
    let mut by_count = None;
    for Demand { limit, field, draw } in demands(cx) {
        let Some(draw) = draw.ok().filter(|draw| !draw.has_room_for(added)) else { continue };
        let place = cx.place();
        if let Some(name) = &draw.creates {
            let message = format!("creating {} would pass the quota of {place}", quoted(name));
            cx.report(
                &field,
                name,
                format!("{message}: {}", limit.shortage(draw.each, draw.usage)),
            );
        } else if limit.resource == Resource::Addresses {
            let mut shortage = Shortage::new(added, place);
            shortage.add(&limit, &draw, None);
            cx.report(&field, &limit.name, shortage.message());
        } else {
            by_count.get_or_insert_with(|| Shortage::new(added, place)).add(&limit, &draw, None);
        }
    }
    if let Some(shortage) = by_count {
        let fault = cx.report(&plan.flavor().path, wanted_machines, shortage.message());
        if let Some(replicas) = replicas_field {
            replicas.clone_into(&mut fault.finding.field);
            fault.finding.source = None;
        }
    }
    Ok(())
}
