//! Answers from AWS. `session` reaches the services as one identity in one region, `queries`
//! asks them the model's questions, `owned` lists and removes what a cluster owns, `compute`
//! runs one Machine's instance, and `protection` keeps AMIs from being deregistered.

mod compute;
mod login;
mod owned;
mod protection;
mod provider;
mod queries;
mod read_only;
mod session;

pub use provider::AwsProvider;
