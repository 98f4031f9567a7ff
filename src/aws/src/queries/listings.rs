//! Listings of EC2. The whole ones are for a snapshot, and too slow for an admission.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use machineguard_model::aws::{
    CapacityReservation, Filter, Image, ImageScope, InstanceType, MAX_LISTED_IMAGES,
};
use machineguard_model::facts::{Cause, Unknown};

use super::{ec2, records};
use crate::session::{Action, Ec2, list_pages};

/// Unpaged, EC2 takes minutes to answer with every public AMI.
const IMAGES_PER_PAGE: i32 = 1000;

/// `None` as soon as there prove to be too many.
pub(super) async fn images(ec2: &Ec2, scope: &ImageScope) -> Result<Option<Vec<Image>>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeImages");
    let any = ec2.client.describe_images().include_deprecated(true).include_disabled(true);
    let request = match scope {
        ImageScope::Visible => any,
        ImageScope::OwnedBy(owner) => any.owners(owner),
        ImageScope::Shared => any.executable_users("self"),
        ImageScope::Matching(filters) => any.set_filters(ec2::sdk_filters(filters)),
        ImageScope::Launchable(filters) => {
            ec2.client.describe_images().set_filters(ec2::sdk_filters(filters))
        }
    };
    let most =
        if matches!(scope, ImageScope::Launchable(_)) { usize::MAX } else { MAX_LISTED_IMAGES };
    let seen = AtomicUsize::new(0);
    let images = ec2.list(
        ACTION,
        |token| request.clone().max_results(IMAGES_PER_PAGE).set_next_token(token).send(),
        |page| {
            let count = page.images().len();
            let fits = seen.fetch_add(count, Ordering::Relaxed) + count <= most;
            (page.images, page.next_token.filter(|_| fits))
        },
    );
    let images = images.await?;
    Ok((images.len() <= most).then(|| images.into_iter().map(records::image).collect()))
}

/// Keeps one AMI of each page, and gives up where the filters are too wide.
pub(super) async fn newest_image(ec2: &Ec2, filters: &[Filter]) -> Result<Option<Image>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeImages");
    let newest =
        |images: Vec<Image>| images.into_iter().max_by(|a, b| a.age_order().cmp(&b.age_order()));
    // With only a filter for the owner, EC2 pages through every public AMI.
    let is_account = |id: &String| id.len() == 12 && id.bytes().all(|it| it.is_ascii_digit());
    let owners =
        filters.iter().find(|it| it.name == "owner-id" && it.values.iter().all(is_account));
    let request = ec2.client.describe_images().set_owners(owners.map(|it| it.values.clone()));
    let request = request.set_filters(ec2::sdk_filters(filters)).max_results(IMAGES_PER_PAGE);
    let seen = AtomicUsize::new(0);
    let of_pages = ec2.list(
        ACTION,
        |token| request.clone().set_next_token(token).send(),
        |page| {
            let count = page.images().len();
            let fits = seen.fetch_add(count, Ordering::Relaxed) + count <= MAX_LISTED_IMAGES;
            let images = page.images.map(|all| all.into_iter().map(records::image).collect());
            (images.map(newest).map(Vec::from_iter), page.next_token.filter(|_| fits))
        },
    );
    let of_pages = of_pages.await?;
    if seen.load(Ordering::Relaxed) > MAX_LISTED_IMAGES {
        let detail = format!("more than {MAX_LISTED_IMAGES} AMIs match");
        return Err(Unknown::new(Cause::NotCovered, detail));
    }
    Ok(newest(of_pages))
}

pub(super) async fn instance_types(ec2: &Ec2) -> Result<Vec<InstanceType>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeInstanceTypes");
    let request = ec2.client.describe_instance_types();
    let types = list_pages!(ec2, ACTION, request, instance_types)?;
    Ok(types.into_iter().map(records::instance_type).collect())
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
    let request = ec2.client.describe_capacity_reservations();
    let reservations = list_pages!(ec2, ACTION, request, capacity_reservations)?;
    Ok(reservations.into_iter().map(records::capacity_reservation).collect())
}
