//! For whom an image is protected, and the tag that records it. The tag is a stored format.

use std::fmt;

use machineguard_cloud::MARK_PREFIX;

/// Each has a mark of its own, so that a run takes back only what it could have seen a use for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    /// The objects and instances of the cluster with this infra ID.
    Cluster(String),
    /// Files that are meant for that cluster.
    Manifests(String),
}

/// Whether both clouds take the id in a tag. An unrendered template's is none.
pub fn is_infra_id(id: &str) -> bool {
    (1..=63).contains(&id.len())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

impl Holder {
    pub fn mark(&self) -> String {
        match self {
            Self::Cluster(id) => format!("{MARK_PREFIX}cluster:{id}"),
            Self::Manifests(id) => format!("{MARK_PREFIX}manifests:{id}"),
        }
    }

    /// `None` for a kind of mark that this release does not write.
    pub fn of_mark(mark: &str) -> Option<Self> {
        match mark.strip_prefix(MARK_PREFIX)?.split_once(':')? {
            ("cluster", id) => Some(Self::Cluster(id.to_owned())),
            ("manifests", id) => Some(Self::Manifests(id.to_owned())),
            _ => None,
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(id) => write!(f, "cluster {id}"),
            Self::Manifests(id) => write!(f, "the manifests of {id}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These are on users' images. Add to them, and never change one.
    #[test]
    fn stored_marks_are_read_and_written_alike() {
        let id = || "demo-x7k2p".to_owned();
        for (mark, holder) in [
            ("machineguard-protected-for-cluster:demo-x7k2p", Holder::Cluster(id())),
            ("machineguard-protected-for-manifests:demo-x7k2p", Holder::Manifests(id())),
        ] {
            assert_eq!(holder.mark(), mark);
            assert_eq!(Holder::of_mark(mark), Some(holder));
        }
    }
}
