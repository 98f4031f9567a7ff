//! Protects the images that are in use from deletion, and lifts only protection that we set.
//!
//! `docs/explanation/image-protection.md` has the reasons.

mod decision;
mod execute;
mod holder;
mod managed;
mod plan;
mod words;

pub use self::decision::{Action, Standing};
pub use self::holder::is_infra_id;
pub use self::managed::{ManagedImages, managed_images};
pub use self::plan::{Plan, Reach, Step};
