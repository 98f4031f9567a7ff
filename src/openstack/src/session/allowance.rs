//! Bounds the memory that the replies of tenants' endpoints take.

use std::sync::Arc;

use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::tenancy::{FairBudget, FairShare};

const REPLY_BYTES: usize = 32 << 20;
const LOGIN_BYTES: usize = 24 << 20;
/// Of parsed JSON: the first node of a map, and the place of one value.
const OBJECT_BYTES: usize = 640;
const VALUE_BYTES: usize = 64;
/// Of the record that is made of an object.
const RECORD_BYTES: usize = 256;

/// What all tenants share.
#[derive(Clone)]
pub struct Allowances {
    replies: FairBudget,
    /// Apart, since a catalog is kept for as long as its token.
    logins: FairBudget,
}

impl Default for Allowances {
    fn default() -> Self {
        Self { replies: FairBudget::new(REPLY_BYTES), logins: FairBudget::new(LOGIN_BYTES) }
    }
}

/// Those of one tenant.
#[derive(Clone)]
pub struct Allowance {
    pub all: Allowances,
    pub tenant: String,
}

/// What one reply holds of an allowance.
pub(super) struct Held {
    _parsed: FairShare,
    /// For what is made of the reply, and may outlive it.
    pub kept: Arc<FairShare>,
}

impl Allowance {
    /// For bytes that are being received.
    pub(super) fn take(&self, service: &str, bytes: usize) -> Result<FairShare, Unknown> {
        self.all.replies.take(&self.tenant, bytes).ok_or_else(|| exceeded(service))
    }

    /// Before `body` is parsed, which can take a hundred times its length.
    pub(super) fn hold(&self, service: &str, body: &[u8], is_login: bool) -> Result<Held, Unknown> {
        let count = |marks: &[u8]| body.iter().filter(|byte| marks.contains(byte)).count();
        let (objects, values) = (count(b"{"), count(b",[") + count(b"["));
        let parsed =
            self.take(service, body.len() + objects * OBJECT_BYTES + values * VALUE_BYTES)?;
        let budget = if is_login { &self.all.logins } else { &self.all.replies };
        let kept = budget.take(&self.tenant, body.len() + objects * RECORD_BYTES);
        Ok(Held { _parsed: parsed, kept: kept.ok_or_else(|| exceeded(service))?.into() })
    }
}

fn exceeded(service: &str) -> Unknown {
    let detail = format!("{service}'s replies take more memory than one tenant may have");
    Unknown::new(Cause::BadResponse, detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_reply_that_parses_into_much_is_refused_and_costs_others_nothing() {
        let all = Allowances::default();
        let of = |tenant: &str| Allowance { all: all.clone(), tenant: tenant.to_owned() };
        let objects = |count| br#"{"a":1},"#.repeat(count);
        assert!(of("a").hold("Nova", &objects(100_000), false).is_err());
        let page = objects(1000);
        let flood = Vec::from_iter(std::iter::from_fn(|| of("a").hold("Nova", &page, false).ok()));
        assert!((10..30).contains(&flood.len()), "{}", flood.len());
        assert!(of("b").hold("Nova", &page, false).is_ok());
    }
}
