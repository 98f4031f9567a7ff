//! Whole listings, for a snapshot. They are too slow for an admission.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use machineguard_model::aws::{
    CapacityReservation, Image, ImageScope, InstanceType, KmsKey, MAX_LISTED_IMAGES,
};
use machineguard_model::facts::{Cause, Unknown};

use super::{ec2, records};
use crate::session::{Action, Ec2, Session};

/// Unpaged, EC2 takes minutes to answer with every public AMI.
const IMAGES_PER_PAGE: i32 = 1000;

/// `None` as soon as there prove to be too many.
pub(super) async fn images(ec2: &Ec2, scope: &ImageScope) -> Result<Option<Vec<Image>>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeImages");
    let request = ec2.client.describe_images().include_deprecated(true).include_disabled(true);
    let request = match scope {
        ImageScope::Visible => request,
        ImageScope::OwnedBy(owner) => request.owners(owner),
        ImageScope::Shared => request.executable_users("self"),
        ImageScope::Matching(filters) => request.set_filters(ec2::sdk_filters(filters)),
    };
    let seen = AtomicUsize::new(0);
    let images = ec2.list(
        ACTION,
        |token| request.clone().max_results(IMAGES_PER_PAGE).set_next_token(token).send(),
        |page| {
            let count = page.images().len();
            let fits = seen.fetch_add(count, Ordering::Relaxed) + count <= MAX_LISTED_IMAGES;
            (page.images, page.next_token.filter(|_| fits))
        },
    );
    let images = images.await?;
    Ok((images.len() <= MAX_LISTED_IMAGES)
        .then(|| images.into_iter().map(records::image).collect()))
}

pub(super) async fn instance_types(ec2: &Ec2) -> Result<Vec<InstanceType>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeInstanceTypes");
    let types = ec2.list(
        ACTION,
        |token| ec2.client.describe_instance_types().set_next_token(token).send(),
        |page| (page.instance_types, page.next_token),
    );
    Ok(types.await?.into_iter().map(records::instance_type).collect())
}

pub(super) async fn offerings(ec2: &Ec2) -> Result<BTreeMap<String, Vec<String>>, Unknown> {
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for offering in ec2::offerings(ec2, &[]).await? {
        zones.entry(records::text(offering.instance_type)).or_default().extend(offering.location);
    }
    Ok(zones)
}

pub(super) async fn capacity_reservations(ec2: &Ec2) -> Result<Vec<CapacityReservation>, Unknown> {
    const ACTION: Action = Action::optional("ec2:DescribeCapacityReservations");
    let reservations = ec2.list(
        ACTION,
        |token| ec2.client.describe_capacity_reservations().set_next_token(token).send(),
        |page| (page.capacity_reservations, page.next_token),
    );
    Ok(reservations.await?.into_iter().map(records::capacity_reservation).collect())
}

pub(super) async fn instance_profiles(
    Session { iam, .. }: &Session,
) -> Result<Vec<String>, Unknown> {
    const ACTION: Action = Action::optional("iam:ListInstanceProfiles");
    let profiles = iam.list(
        ACTION,
        |marker| iam.client.list_instance_profiles().set_marker(marker).send(),
        |page| (Some(page.instance_profiles), page.marker),
    );
    Ok(profiles.await?.into_iter().map(|profile| profile.instance_profile_name).collect())
}

pub(super) async fn kms_keys(session: &Session) -> Result<Vec<KmsKey>, Unknown> {
    let kms = &session.kms;
    let entries = kms.list(
        Action::optional("kms:ListKeys"),
        |marker| kms.client.list_keys().set_marker(marker).send(),
        |page| (page.keys, page.next_marker),
    );
    let aliases = kms.list(
        Action::optional("kms:ListAliases"),
        |marker| kms.client.list_aliases().set_marker(marker).send(),
        |page| (page.aliases, page.next_marker),
    );
    let (entries, aliases) = (entries.await?, aliases.await?);
    let mut keys = Vec::new();
    for entry in entries {
        let id = records::text(entry.key_id);
        let state = match super::kms_key(session, &id).await {
            Ok(Some(key)) => key.state,
            Ok(None) => continue,
            // A key's own policy may hide its state, though not that it exists.
            Err(refusal) if refusal.cause == Cause::NotPermitted => String::new(),
            Err(unknown) => return Err(unknown),
        };
        let own = aliases.iter().filter(|alias| alias.target_key_id() == Some(&id));
        let mut names: Vec<_> = own
            .flat_map(|alias| [&alias.alias_name, &alias.alias_arn])
            .flatten()
            .cloned()
            .collect();
        names.extend(entry.key_arn.into_iter().chain([id]));
        keys.push(KmsKey { names, state });
    }
    // AWS makes the key behind one of its own aliases on first use.
    for alias in aliases.into_iter().filter(|alias| alias.target_key_id.is_none()) {
        let names = alias.alias_name.into_iter().chain(alias.alias_arn).collect();
        keys.push(KmsKey { names, state: String::new() });
    }
    Ok(keys)
}
