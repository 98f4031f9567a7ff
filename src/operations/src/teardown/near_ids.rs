//! What may have been meant by an id that nothing carries. Pure.

use std::collections::BTreeSet;

use machineguard_model::text::near_matches;

/// An infrastructure id ends in a dash and this many random characters.
const SUFFIX_LENGTH: usize = 5;

#[derive(Debug, Default)]
pub struct NearIds {
    pub ids: Vec<String>,
    /// One of them is so near that a typo is likelier than a teardown that has already finished.
    pub is_typo: bool,
}

impl NearIds {
    pub fn new(id: &str, present: &BTreeSet<String>) -> Self {
        let id = id.to_lowercase();
        let (name, suffix) = id.rsplit_once('-').unwrap_or((&id, ""));
        let is_whole = suffix.len() == SUFFIX_LENGTH;
        let is_typo = |other: &&str| {
            let other = other.to_lowercase();
            strsim::osa_distance(&id, &other) <= 1 || (!is_whole && other.starts_with(&id))
        };
        let present = || present.iter().map(String::as_str);
        let mut ids: Vec<&str> = present().filter(is_typo).collect();
        let is_typo = !ids.is_empty();
        if !is_typo {
            ids = near_matches(&id, present());
        }
        if ids.is_empty() {
            ids.extend(present().filter(|other| other.starts_with(name)));
        }
        Self { ids: ids.into_iter().map(str::to_owned).collect(), is_typo }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_is_told_from_a_neighbour() {
        let near = |id, other: &str| {
            let NearIds { ids, is_typo } = NearIds::new(id, &[other.to_owned()].into());
            (ids.len(), is_typo)
        };
        for typo in ["demo-x7k2q", "demo-x7k2", "demo", "DEMO-X7K2P", "demo-7xk2p"] {
            assert_eq!(near(typo, "demo-x7k2p"), (1, true), "{typo}");
        }
        assert_eq!(near("demo-x7k2p", "demo-x7k2p-2"), (1, false));
        assert_eq!(near("demo-x7k2p", "demo-9q4zt"), (1, false));
        assert_eq!(near("demo-x7k2p", "prod-9q4zt"), (0, false));
    }
}
