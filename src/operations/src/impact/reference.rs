//! What is asked about, and whether one field of a plan refers to it. Pure.

use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::openstack::{is_uuid, same_name};
use machineguard_model::{Field, Platform};
use serde::Serialize;

/// One word serves both clouds, so that asking in the other's terms never reads as "unused".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Category {
    Image,
    Flavor,
    Subnet,
    Network,
    SecurityGroup,
    KeyPair,
    /// Or a placement group.
    ServerGroup,
    Zone,
}

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub category: Category,
    pub name_or_id: &'a str,
}

/// Something in the cloud, or as much as a spec says of it: either part may be missing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    pub ids: Vec<String>,
    pub names: Vec<String>,
}

impl Identity {
    /// An empty text says nothing.
    pub fn new<'a>(id: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        let names = names.into_iter().filter(|name| !name.is_empty()).map(str::to_owned).collect();
        Self { ids: Vec::from_iter((!id.is_empty()).then(|| id.to_owned())), names }
    }

    /// Regardless of case, as most of OpenStack has it. Elsewhere that errs towards "in use".
    pub fn is(&self, name_or_id: &str) -> bool {
        self.labels().any(|label| same_name(label, name_or_id))
    }

    fn labels(&self) -> impl Iterator<Item = &String> {
        self.ids.iter().chain(&self.names)
    }
}

pub(super) fn identities(records: impl IntoIterator<Item: Into<Identity>>) -> Vec<Identity> {
    records.into_iter().map(Into::into).collect()
}

/// Things that have only a name.
pub(super) fn named<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<Identity> {
    names.into_iter().map(|name| Identity::new("", [name.as_str()])).collect()
}

/// What the cloud has by the target's name or id. `None` where that was not looked up.
pub(crate) type Existing = Option<Vec<Identity>>;

#[derive(PartialEq, Eq)]
pub(crate) struct Reference {
    /// Relative to the providerSpec.
    pub field: String,
    pub written: Identity,
    /// What the provider's look-up finds today. Empty for a field that is only ever a name.
    pub found: Result<Vec<Identity>, Unknown>,
    /// The provider launches even if this finds nothing, as long as one of these is left.
    pub alternatives: Vec<Identity>,
    pub choice: Choice,
}

/// What the provider makes of what a reference finds.
#[derive(Default, PartialEq, Eq)]
pub(crate) enum Choice {
    #[default]
    Plain,
    /// It creates what it does not find.
    Created,
    /// It takes the newest AMI, which has this id.
    Newest(String),
    /// HyperShift has uploaded, or will upload, one of these for the pool's release.
    Uploaded,
    /// The AMI of a release, of which it is only known that the account does not own it.
    Release { own: Vec<Identity> },
}

/// What a launch does without the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fallback {
    None,
    OtherMatches,
    Recreated,
    OlderImage,
    NewerImage,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Depends(Fallback),
    Unrelated,
    Undetermined(String),
}

impl Reference {
    pub fn new(field: &str, written: Identity, found: Result<Vec<Identity>, Unknown>) -> Self {
        Self {
            field: field.to_owned(),
            written,
            found,
            alternatives: Vec::new(),
            choice: Choice::Plain,
        }
    }

    /// A name that needs no look-up. Nothing if it is empty.
    pub fn plain(Field { path, value: name }: &Field) -> Option<Self> {
        (!name.is_empty())
            .then(|| Self::new(path, Identity::new("", [name.as_str()]), Ok(Vec::new())))
    }

    /// `existing` is what the spec's account has by the target's name or id, and `known` what any
    /// account has.
    pub fn relation(
        &self,
        target: Target<'_>,
        platform: Platform,
        existing: &Result<Existing, Unknown>,
        known: &[Identity],
    ) -> Relation {
        let is_target = |thing: &Identity| thing.is(target.name_or_id);
        let found = self.found.as_deref().unwrap_or_default();
        let others = found.iter().filter(|_| found.len() > 1).chain(&self.alternatives);
        let is_chosen = |id| found.iter().any(|it| it.ids.contains(id) && is_target(it));
        let depends = Relation::Depends(match (&self.choice, others.into_iter().all(is_target)) {
            (Choice::Release { own }, _) if own.iter().any(is_target) => {
                return Relation::Unrelated;
            }
            (Choice::Created, true) => Fallback::Recreated,
            (Choice::Uploaded, _) | (_, true) => Fallback::None,
            (Choice::Newest(id), _) if is_chosen(id) => Fallback::OlderImage,
            (Choice::Newest(_), _) => Fallback::NewerImage,
            (_, false) => Fallback::OtherMatches,
        });
        let names_one_of = |things: &[Identity]| {
            things.iter().flat_map(Identity::labels).any(|label| self.written.is(label))
        };
        if is_target(&self.written) || found.iter().any(is_target) {
            return depends;
        }
        if let Some(reason) = incomparable(target, platform) {
            return Relation::Undetermined(reason.to_owned());
        }
        // What is left is a field that finds nothing, or a cloud that did not answer.
        let existing = match (&self.found, existing) {
            (Ok(_), _) if !found.is_empty() => return Relation::Unrelated,
            (Err(unknown), _) if unknown.cause == Cause::Offline && names_one_of(known) => {
                return depends;
            }
            (Err(unknown), _) if unknown.cause == Cause::Offline => {
                return match self.spells_out_another(target, platform) {
                    true => Relation::Unrelated,
                    false => {
                        Relation::Undetermined(format!("only the cloud can tell, and {unknown}"))
                    }
                };
            }
            (Err(unknown), _) | (_, Err(unknown)) => {
                return Relation::Undetermined(unknown.to_string());
            }
            (_, Ok(existing)) => existing.as_deref().unwrap_or_default(),
        };
        if names_one_of(existing) {
            return depends;
        }
        let comparable = if looks_like_id(target, platform) {
            !self.written.ids.is_empty()
        } else {
            !self.written.names.is_empty()
        };
        if comparable || !known.is_empty() {
            return Relation::Unrelated;
        }
        Relation::Undetermined(
            "neither this nor what you asked about is found any more, so they may be the same"
                .to_owned(),
        )
    }

    /// Two ids are two things, and so are two names where a thing has only one.
    fn spells_out_another(&self, target: Target<'_>, platform: Platform) -> bool {
        let Identity { ids, names } = &self.written;
        if looks_like_id(target, platform) {
            return !ids.is_empty();
        }
        // These have a name and a Name tag.
        let has_two = platform == Platform::Aws
            && matches!(target.category, Category::Image | Category::SecurityGroup);
        // Glance takes what precedes a colon as an operator.
        let is_plain = |name: &String| {
            !name.contains(':') && !looks_like_id(Target { name_or_id: name, ..target }, platform)
        };
        !has_two && !names.is_empty() && names.iter().all(is_plain)
    }
}

/// Why no spec can be compared with the target, as it was given.
fn incomparable(target: Target<'_>, platform: Platform) -> Option<&'static str> {
    match (platform, target.category, looks_like_id(target, platform)) {
        (Platform::Aws, Category::Network, false) => Some("a VPC is known here only by its id"),
        (Platform::Aws, Category::ServerGroup, true) => {
            Some("a placement group is known here only by its name")
        }
        (Platform::Aws, Category::Zone, true) => Some("a zone is known here only by its name"),
        _ => None,
    }
}

pub(super) fn looks_like_id(target: Target<'_>, platform: Platform) -> bool {
    let text = target.name_or_id;
    let hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let uuid = is_uuid(text);
    match (platform, target.category) {
        // Such as `use1-az2`.
        (Platform::Aws, Category::Zone) => {
            text.rsplit_once("-az").is_some_and(|(_, number)| number.parse::<u8>().is_ok())
        }
        (Platform::Aws, _) => text.split_once('-').is_some_and(|(prefix, number)| {
            ["ami", "subnet", "vpc", "sg", "key", "pg"].contains(&prefix)
                && matches!(number.len(), 8 | 17)
                && hex(number)
        }),
        (Platform::OpenStack, Category::KeyPair | Category::Zone) => false,
        (Platform::OpenStack, Category::Flavor) => uuid || text.parse::<u64>().is_ok(),
        (Platform::OpenStack, _) => uuid,
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::facts::Cause;

    use super::*;

    const ID: &str = "0a0a0a0a-0000-4000-8000-000000000001";
    const DEPENDS: Relation = Relation::Depends(Fallback::None);

    fn image() -> Identity {
        Identity::new(ID, ["rhcos"])
    }

    /// Of a field that names `rhcos`.
    fn relation(
        asked: &str,
        found: Result<Vec<Identity>, Unknown>,
        existing: Vec<Identity>,
    ) -> Relation {
        let target = Target { category: Category::Image, name_or_id: asked };
        let reference = Reference::new("image", Identity::new("", ["rhcos"]), found);
        reference.relation(target, Platform::OpenStack, &Ok(Some(existing.clone())), &existing)
    }

    #[test]
    fn an_id_is_followed_to_the_name_but_not_to_a_namesake() {
        assert_eq!(relation(ID, Ok(vec![image()]), vec![image()]), DEPENDS);
        assert_eq!(relation(ID, Ok(vec![]), vec![image()]), DEPENDS, "hidden");
        let namesake = Identity::new("other", ["rhcos"]);
        assert_eq!(relation(ID, Ok(vec![namesake.clone()]), vec![image()]), Relation::Unrelated);
        let both = relation(ID, Ok(vec![image(), namesake]), vec![image()]);
        assert_eq!(both, Relation::Depends(Fallback::OtherMatches));
    }

    #[test]
    fn what_is_gone_is_known_by_what_the_spec_calls_it() {
        assert_eq!(relation("rhcos", Ok(vec![]), vec![]), DEPENDS);
        assert_eq!(relation("fedora", Ok(vec![]), vec![]), Relation::Unrelated);
        assert!(matches!(relation(ID, Ok(vec![]), vec![]), Relation::Undetermined(_)));
    }

    #[test]
    fn offline_a_name_is_told_from_a_name_but_not_from_an_id() {
        let offline = || Err(Unknown::new(Cause::Offline, "it is not asked"));
        assert_eq!(relation("rhcos", offline(), vec![]), DEPENDS);
        assert_eq!(relation("fedora", offline(), vec![]), Relation::Unrelated);
        assert!(matches!(relation(ID, offline(), vec![]), Relation::Undetermined(_)));
    }

    #[test]
    fn a_look_up_falls_back_from_its_newest_ami_and_a_release_has_none_of_the_accounts() {
        let [new, old] = ["ami-0000000a", "ami-0000000b"].map(|id| Identity::new(id, []));
        let relation = |choice, found, name_or_id| {
            let reference = Reference { choice, ..Reference::new("", Identity::default(), found) };
            let target = Target { category: Category::Image, name_or_id };
            reference.relation(target, Platform::Aws, &Ok(None), &[])
        };
        for (found, asked, fallback) in [
            (vec![old.clone(), new.clone()], "ami-0000000a", Fallback::OlderImage),
            (vec![old.clone(), new.clone()], "ami-0000000b", Fallback::NewerImage),
            (vec![new], "ami-0000000a", Fallback::None),
        ] {
            let newest = Choice::Newest("ami-0000000a".into());
            assert_eq!(relation(newest, Ok(found), asked), Relation::Depends(fallback));
        }
        let of_release = |asked| {
            let unnamed = Err(Unknown::new(Cause::Unsupported, "unnamed"));
            relation(Choice::Release { own: vec![old.clone()] }, unnamed, asked)
        };
        assert_eq!(of_release("ami-0000000b"), Relation::Unrelated);
        assert_eq!(of_release("ami-0000000a"), Relation::Undetermined("unnamed".into()));
    }

    #[test]
    fn a_failed_look_up_is_never_unrelated() {
        let failed = || Err(Unknown::new(Cause::Timeout, "no answer"));
        assert_eq!(relation(ID, failed(), vec![]), Relation::Undetermined("no answer".into()));
        assert_eq!(relation("rhcos", failed(), vec![]), DEPENDS);
    }
}
