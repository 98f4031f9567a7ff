//! What one new Machine takes of its cloud.

use std::sync::Arc;

use machineguard_engine::{CachedFacts, Engine, WaitLimit};
use machineguard_model::capacity::{Claim, Demand, PlacedLimit, Size};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Account, Object, Plan};

#[derive(Clone)]
pub(super) struct Footprint {
    pub claims: Vec<Claim>,
    pub flavor: String,
    pub size: Result<Size, Unknown>,
    pub zone: Option<String>,
    pub account: Arc<Account>,
    /// Of its claims on the cloud.
    pub place: String,
    /// The account's project or id, once it has been asked for.
    pub location: Option<String>,
}

impl Footprint {
    /// One for each of the object's launches.
    pub async fn read(engine: &Engine, object: &Object, wait_limit: WaitLimit) -> Vec<Self> {
        let mut footprints = Vec::new();
        for (launch, plan) in object.launches.iter().zip(object.plans(&engine.view().info())) {
            let read = |facts: &mut CachedFacts<'_>| Self::of(&plan, &launch.account, facts);
            footprints.push(engine.look_up(&launch.account, wait_limit, read).await);
        }
        footprints
    }

    pub fn move_to(&mut self, place: &str) {
        let of_claims = self.claims.iter_mut().flat_map(|claim| &mut claim.of.place);
        of_claims.chain([&mut self.place]).for_each(|own| place.clone_into(own));
    }

    fn of(plan: &Plan, account: &Arc<Account>, facts: &mut CachedFacts<'_>) -> Self {
        let place = facts.place();
        let claim = |Demand { limit, draw, .. }| Claim {
            of: PlacedLimit { place: Some(place.clone()), limit },
            draw,
            exempt: 0,
        };
        let absent = || Unknown::new(Cause::NotCovered, "a flavor or instance type does not exist");
        Self {
            claims: plan.demands(facts).into_iter().map(claim).collect(),
            flavor: plan.flavor().value.clone(),
            size: plan.find_size(facts).and_then(|size| size.ok_or_else(absent)),
            zone: plan.find_zone(facts),
            account: Arc::clone(account),
            place,
            location: None,
        }
    }
}
