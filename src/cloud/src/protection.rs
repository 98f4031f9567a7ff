//! Protecting an image from deletion, and recording on it who asked. Nothing here is cached.

use std::collections::BTreeSet;

use async_trait::async_trait;
use machineguard_model::facts::Unknown;
use machineguard_model::{aws, openstack};

/// Every mark starts with this, also those that a later release may write.
pub const MARK_PREFIX: &str = "machineguard-protected-for-";

/// What bears on protecting one image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProtectionState {
    /// Whether it belongs to the project or account that is asking.
    pub is_own: bool,
    pub protected: bool,
    /// EC2's protection with a cooldown, which we never set.
    pub has_cooldown: bool,
    /// Our tags on it, each of which holds the protection.
    pub marks: BTreeSet<String>,
    /// All of them, since Glance replaces the list whole.
    pub glance_tags: Vec<String>,
    /// The tags by which `openshift-install destroy cluster` selects it.
    pub uninstall_tags: Vec<String>,
}

impl ProtectionState {
    pub fn of_glance(is_own: bool, protected: bool, tags: &[String]) -> Self {
        // The installer has Glance filter by the tag, and Glance's database may ignore case.
        let selects = |tag: &&String| {
            let key = tag.split_once('=').map(|(key, _)| key);
            key.is_some_and(|key| key.eq_ignore_ascii_case(openstack::INSTALLER_KEY))
        };
        Self {
            is_own,
            protected,
            has_cooldown: false,
            marks: tags.iter().filter(|tag| tag.starts_with(MARK_PREFIX)).cloned().collect(),
            glance_tags: tags.to_vec(),
            uninstall_tags: tags.iter().filter(selects).cloned().collect(),
        }
    }

    pub fn of_ami(is_own: bool, image: &aws::Image) -> Self {
        let aws::Image { id, tags, .. } = image;
        let selects = |(key, value): &(&String, &String)| {
            *key == openstack::INSTALLER_KEY
                || (*value == "owned"
                    && aws::CLUSTER_TAG_PREFIXES.iter().any(|it| key.starts_with(it)))
        };
        // A copy of an AMI may take its tags along, but never its protection.
        let marks = tags.iter().filter(|(key, value)| key.starts_with(MARK_PREFIX) && *value == id);
        let written = |(key, value)| format!("{key}={value}");
        Self {
            is_own,
            protected: image.is_protected(),
            has_cooldown: image.deregistration_protection == "enabled-with-cooldown",
            marks: marks.map(|(key, _)| key.clone()).collect(),
            glance_tags: Vec::new(),
            uninstall_tags: tags.iter().filter(selects).map(written).collect(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProtectionChange {
    /// What the flag becomes, if it changes.
    pub protected: Option<bool>,
    pub add_marks: BTreeSet<String>,
    pub remove_marks: BTreeSet<String>,
}

#[async_trait]
pub trait ImageProtection: Send + Sync {
    /// The image as it is now. One that is gone is an error.
    async fn read(&self, image: &str) -> Result<ProtectionState, Unknown>;

    /// `now` has just been read. Wherever this is cut off, a flag that we set has a mark.
    async fn write(
        &self,
        image: &str,
        now: &ProtectionState,
        change: &ProtectionChange,
    ) -> Result<(), Unknown>;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ami(key: &str, value: &str) -> ProtectionState {
        let tags = [(key.to_owned(), value.to_owned())].into();
        ProtectionState::of_ami(true, &aws::Image { id: "ami-1".into(), tags, ..<_>::default() })
    }

    #[test]
    fn the_installer_selects_an_ami_by_any_clusters_owning_tag() {
        for (key, value, selected) in [
            ("kubernetes.io/cluster/other", "owned", true),
            ("sigs.k8s.io/cluster-api-provider-aws/cluster/other", "owned", true),
            ("openshiftClusterID", "0b0e6a2c-7d31-4f0b-9a55-3c1d2e4f5a6b", true),
            ("kubernetes.io/cluster/other", "shared", false),
            ("machineguard-protected-for-cluster:other", "ami-1", false),
        ] {
            assert_eq!(!ami(key, value).uninstall_tags.is_empty(), selected, "{key}={value}");
        }
    }

    #[test]
    fn the_installer_selects_a_glance_image_by_its_tag_in_any_case() {
        for (tag, selected) in [
            ("openshiftClusterID=other", true),
            ("openshiftclusterid=other", true),
            ("openshiftClusterID", false),
            ("machineguard-protected-for-cluster:other", false),
        ] {
            let image = ProtectionState::of_glance(true, false, &[tag.to_owned()]);
            assert_eq!(!image.uninstall_tags.is_empty(), selected, "{tag}");
        }
    }

    #[test]
    fn a_mark_that_was_copied_from_another_ami_claims_nothing() {
        let mark = "machineguard-protected-for-cluster:demo";
        assert_eq!(ami(mark, "ami-1").marks, [mark.to_owned()].into());
        assert_eq!(ami(mark, "ami-0").marks, [].into());
    }
}
