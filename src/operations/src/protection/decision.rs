//! What becomes of one image's protection. Pure.

use std::collections::BTreeSet;

use machineguard_cloud::{ProtectionChange, ProtectionState};
use serde::Serialize;

/// What a run knows of the use of one image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// The marks of the holders that use it.
    pub wanted: BTreeSet<String>,
    /// The marks of the holders that are known not to.
    pub released: BTreeSet<String>,
    /// Whether anything else uses it, such as an instance of no cluster.
    pub has_other_users: bool,
    /// The object whose controller deletes the image when the object goes.
    pub deleted_with: Option<String>,
}

/// How an image stands once the change is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Protected,
    /// By somebody else, who may lift it at any time.
    ProtectedByOthers,
    /// Not protected, since an uninstall has to be able to delete it.
    DeletedByUninstall,
    /// An uninstall has to be able to delete it, but it is protected.
    BlocksUninstall,
    /// Not protected, and only another project or account could change that.
    OtherOwner,
    /// Not protected, since no holder asks for it or the change failed.
    Unprotected,
}

impl Standing {
    pub const ALL: [Self; 6] = [
        Self::Protected,
        Self::ProtectedByOthers,
        Self::DeletedByUninstall,
        Self::BlocksUninstall,
        Self::OtherOwner,
        Self::Unprotected,
    ];

    pub fn is_protected(self) -> bool {
        matches!(self, Self::Protected | Self::ProtectedByOthers | Self::BlocksUninstall)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Protected => "protected",
            Self::ProtectedByOthers => "protected-by-others",
            Self::DeletedByUninstall => "deleted-by-uninstall",
            Self::BlocksUninstall => "blocks-uninstall",
            Self::OtherOwner => "other-owner",
            Self::Unprotected => "unprotected",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub standing: Standing,
    pub change: ProtectionChange,
    /// Those that the image has after the change.
    pub marks: BTreeSet<String>,
}

impl Decision {
    pub fn new(image: &ProtectionState, demand: &Demand) -> Self {
        let is_foreign = image.protected && (image.marks.is_empty() || image.has_cooldown);
        let must_stay_deletable = !image.uninstall_tags.is_empty() || demand.deleted_with.is_some();
        let none = BTreeSet::new;
        let (standing, protected, marks) = match (image.is_own, is_foreign, must_stay_deletable) {
            (false, ..) if image.protected => {
                (Standing::ProtectedByOthers, true, image.marks.clone())
            }
            (false, ..) => (Standing::OtherOwner, false, image.marks.clone()),
            (true, true, true) => (Standing::BlocksUninstall, true, none()),
            (true, true, false) => (Standing::ProtectedByOthers, true, none()),
            // Other clusters' marks go too. Their reconcilers may be off, and would do the same.
            (true, false, true) => (Standing::DeletedByUninstall, false, none()),
            (true, false, false) => {
                let mut marks = &(&image.marks - &demand.released) | &demand.wanted;
                if marks.is_empty() && image.protected && demand.has_other_users {
                    marks.clone_from(&image.marks);
                }
                // A flag that somebody cleared is set again only for a use that we have seen.
                if !demand.wanted.is_empty() || (image.protected && !marks.is_empty()) {
                    (Standing::Protected, true, marks)
                } else {
                    (Standing::Unprotected, false, marks)
                }
            }
        };
        let change = ProtectionChange {
            protected: (protected != image.protected).then_some(protected),
            add_marks: &marks - &image.marks,
            remove_marks: &image.marks - &marks,
        };
        Self { standing, change, marks }
    }

    pub fn action(&self) -> Action {
        match &self.change {
            ProtectionChange { protected: Some(true), .. } => Action::Protect,
            ProtectionChange { protected: Some(false), .. } => Action::Lift,
            change if !change.add_marks.is_empty() => Action::Mark,
            change if !change.remove_marks.is_empty() => Action::Unmark,
            _ => Action::None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Protect,
    /// One more holder of a protection that we set.
    Mark,
    Unmark,
    Lift,
    None,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(letters: &str) -> BTreeSet<String> {
        letters.chars().map(String::from).collect()
    }

    fn image(protected: bool, marked: &str) -> ProtectionState {
        ProtectionState { is_own: true, protected, marks: marks(marked), ..<_>::default() }
    }

    fn demand(wanted: &str, released: &str) -> Demand {
        Demand { wanted: marks(wanted), released: marks(released), ..Demand::default() }
    }

    #[test]
    fn a_flag_is_held_by_its_marks() {
        use {Action as A, Standing as S};
        let booted = Demand { has_other_users: true, ..demand("", "a") };
        for (before, demand, action, standing, after) in [
            (image(false, ""), demand("a", ""), A::Protect, S::Protected, "a"),
            (image(true, "b"), demand("a", ""), A::Mark, S::Protected, "ab"),
            (image(true, "ab"), demand("", "a"), A::Unmark, S::Protected, "b"),
            (image(true, "a"), demand("", "a"), A::Lift, S::Unprotected, ""),
            (image(true, "a"), demand("", ""), A::None, S::Protected, "a"),
            (image(true, "a"), booted, A::None, S::Protected, "a"),
            (image(true, ""), demand("a", ""), A::None, S::ProtectedByOthers, ""),
            (image(true, ""), demand("", "a"), A::None, S::ProtectedByOthers, ""),
            // Cleared by hand, or a run was cut off between two calls.
            (image(false, "a"), demand("a", ""), A::Protect, S::Protected, "a"),
            (image(false, "ab"), demand("", "a"), A::Unmark, S::Unprotected, "b"),
        ] {
            let decision = Decision::new(&before, &demand);
            let found = (decision.action(), decision.standing, decision.marks);
            assert_eq!(found, (action, standing, marks(after)), "{before:?} {demand:?}");
        }
    }

    #[test]
    fn in_every_state_the_promises_hold_and_a_second_run_changes_nothing() {
        for bits in 0..1 << 10 {
            let bit = |index: u32| bits >> index & 1 == 1;
            let some = |index, letter| if bit(index) { letter } else { "" };
            let before = ProtectionState {
                is_own: bit(0),
                has_cooldown: bit(1) && bit(2),
                uninstall_tags: Vec::from_iter(marks(some(3, "t"))),
                ..image(bit(1), &[some(4, "a"), some(5, "b")].concat())
            };
            let demand = Demand {
                has_other_users: bit(8),
                deleted_with: bit(9).then(String::new),
                ..demand(some(6, "a"), if bit(6) { "" } else { some(7, "a") })
            };
            let Decision { change, marks, .. } = Decision::new(&before, &demand);
            let protected = change.protected.unwrap_or(before.protected);
            let case = format!("{before:?} {demand:?}");

            let is_foreign = before.protected && (before.marks.is_empty() || before.has_cooldown);
            if !before.is_own {
                assert_eq!(change, ProtectionChange::default(), "{case}");
            } else if is_foreign {
                assert!(protected && marks.is_empty(), "{case}");
            } else if bit(3) || bit(9) {
                assert!(!protected && marks.is_empty(), "{case}");
            } else {
                assert!(!protected || !marks.is_empty(), "{case}");
                let may_lift = bit(7) && !bit(5) && !bit(6) && !bit(8);
                assert_eq!(protected, bit(6) || (before.protected && !may_lift), "{case}");
            }
            let after = ProtectionState { protected, marks, ..before };
            assert_eq!(Decision::new(&after, &demand).action(), Action::None, "{case}");
        }
    }
}
