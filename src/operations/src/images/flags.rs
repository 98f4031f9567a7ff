//! What is wrong with an image that is in use. Pure.

use std::collections::HashMap;

use jiff::Timestamp;
use machineguard_model::Platform;
use machineguard_model::image_age::why_outdated;
use machineguard_model::openstack::Unlisted;
use machineguard_model::text::{counted, listed};

use super::Image;
use super::listing::{Flag, FlagKind, User};

const MOST_IDS_SHOWN: usize = 3;

/// One account's images that a look-up by name finds.
pub(super) struct Namesakes<'a>(HashMap<String, Vec<&'a Image>>);

impl<'a> Namesakes<'a> {
    pub fn new(images: impl Iterator<Item = &'a Image>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for image in images.filter(|it| it.unlisted.is_none() && !it.name.is_empty()) {
            by_name.entry(folded(image)).or_default().push(image);
        }
        Self(by_name)
    }

    /// The others.
    pub fn of(&self, image: &Image) -> Vec<&'a Image> {
        let all = self.0.get(&folded(image)).filter(|_| image.unlisted.is_none());
        all.into_iter().flatten().filter(|it| it.id != image.id).copied().collect()
    }
}

/// As Glance's database compares names.
fn folded(image: &Image) -> String {
    image.name.trim_end_matches(' ').to_lowercase()
}

pub(super) fn of(
    image: &Image,
    platform: Platform,
    namesakes: &[&Image],
    users: &[User],
    now: Timestamp,
) -> Vec<Flag> {
    let mut flags = Vec::new();
    if users.is_empty() {
        return flags;
    }
    let mut flag = |kind, blocks_launch, message| flags.push(Flag { kind, message, blocks_launch });
    let is_needed_by = |user: &User| user.launches() && !user.is_passed_over;
    let is_needed = users.iter().any(is_needed_by);
    if !image.is_launchable {
        let message = format!("its status is {}, so nothing can boot from it", image.status);
        flag(FlagKind::Deactivated, is_needed, message);
    }
    let by_name = || users.iter().filter(|it| it.role.is_some() && !it.is_exact);
    if let Some(unlisted) = image.unlisted.filter(|_| by_name().next().is_some()) {
        let what = match unlisted {
            Unlisted::Hidden => "it is hidden",
            Unlisted::Community => "it is another project's community image",
            Unlisted::Unaccepted => "the project has not accepted it",
        };
        flag(
            FlagKind::Hidden,
            by_name().any(is_needed_by),
            format!("{what}, so the provider does not find it"),
        );
    }
    if !namesakes.is_empty() {
        let ids = listed(namesakes.iter().take(MOST_IDS_SHOWN).map(|it| &it.id));
        let others = counted(namesakes.len(), "other image");
        // On AWS the provider takes the newest, and on OpenStack it gives up.
        let is_fatal = platform == Platform::OpenStack && by_name().any(User::launches);
        let effect = if is_fatal { ", so the provider cannot choose" } else { "" };
        flag(
            FlagKind::Duplicated,
            is_fatal,
            format!("it shares its name with {others} ({ids}){effect}"),
        );
    }
    if let Some(since) = image.deprecated_at.filter(|at| *at <= now) {
        let since = since.strftime("%F");
        let is_searched = |user: &User| is_needed_by(user) && user.searches;
        let is_fatal = !image.is_own && users.iter().any(is_searched);
        let effect = if is_fatal { "filters no longer find it" } else { "its owner may remove it" };
        let message = format!("it has been deprecated since {since}, so {effect}");
        flag(FlagKind::Deprecated, is_fatal, message);
    }
    // A running worker has long updated itself, and a plain instance may be anything.
    let release = users.iter().filter(|it| is_needed_by(it)).filter_map(|it| it.release).max();
    if let Some(message) =
        release.and_then(|release| why_outdated(&image.name, image.created_at, release))
    {
        flag(FlagKind::Outdated, false, message);
    }
    flags
}
