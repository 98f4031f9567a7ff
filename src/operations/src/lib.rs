//! Work that both binaries do beyond admission. Each job is a pure plan, and then an apply.

pub mod audit;
pub mod impact;
mod inquiry;
pub mod leaks;
pub mod replace;
pub mod snapshot;
pub mod teardown;

pub mod diagnosis;
