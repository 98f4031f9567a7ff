//! Answers from OpenStack.
//!
//! `config` reads credentials and trust, `session` logs in and sends requests, and `queries` turns
//! the rules' questions into those requests. `owned` lists and removes what a cluster owns,
//! `compute` creates and deletes one Machine's server, and `protection` keeps images from deletion.
//! `stock_login` tells whether the stock provider could log in as we do.

mod compute;
mod config;
mod in_flight;
mod owned;
mod protection;
mod provider;
mod queries;
mod session;
mod stock_login;

pub use config::{Config, ConfigError, own, stock};
pub use provider::OpenStackProvider;
