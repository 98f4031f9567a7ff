//! Rules about what could not be checked.

pub(crate) mod check_not_permitted;
pub(crate) mod fact_unknown;
pub(crate) mod findings;
