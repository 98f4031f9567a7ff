//! The calls that answer each question.

pub(crate) mod ec2;
mod iam_kms_elb;
mod listings;
pub(crate) mod quotas;
pub(crate) mod records;
mod settings;
mod spot_prices;
pub(crate) mod statuses;

use aws_sdk_ec2::types::InstanceType;
use machineguard_model::aws::Query;
use machineguard_model::facts::{Answer, Cause, Question, Unknown};

use crate::session::Session;

pub(crate) async fn answer(session: &Session, query: &Query) -> Result<Answer, Unknown> {
    let ec2 = &session.ec2;
    Ok(match query {
        Query::ImageById(q) => q.maybe(ec2::image(ec2, &q.0).await?),
        Query::NewestImage(q) => q.maybe(listings::newest_image(ec2, &q.0).await?),
        Query::InstanceTypeNamed(q) => q.maybe(ec2::instance_type(ec2, &q.0).await?),
        // The region's own list is a dozen slow pages, too much for a suggestion.
        Query::InstanceTypeNames(q) => {
            q.found(InstanceType::values().iter().map(ToString::to_string).collect())
        }
        Query::ZonesOffering(q) => q.found(ec2::zones_offering(ec2, &q.0).await?),
        Query::Zones(q) => q.found(ec2::zones(ec2).await?),
        Query::Subnets(q) => q.found(ec2::subnets(ec2, &q.0).await?),
        Query::SecurityGroups(q) => q.found(ec2::security_groups(ec2, &q.0).await?),
        Query::SecurityGroupsForVpc(q) => q.found(ec2::security_groups_for_vpc(ec2, &q.0).await?),
        Query::VpcUsesSecurityGroup(q) => {
            q.found(ec2::vpc_uses_security_group(ec2, &q.0, &q.1).await?)
        }
        Query::KeyPairs(q) => q.found(ec2::key_pairs(ec2).await?),
        Query::PlacementGroups(q) => q.found(ec2::placement_groups(ec2).await?),
        Query::CapacityReservationById(q) => q.maybe(ec2::capacity_reservation(ec2, &q.0).await?),
        Query::InstanceById(q) => q.maybe(ec2::instance(ec2, &q.0).await?),
        Query::InstanceProfileNamed(q) => {
            q.maybe(iam_kms_elb::instance_profile(session, &q.0).await?)
        }
        Query::KmsKeyById(q) => q.maybe(iam_kms_elb::kms_key(session, &q.0).await?),
        Query::LoadBalancers(q) => q.found(iam_kms_elb::load_balancers(session).await?),
        Query::RouteTables(q) => q.found(ec2::route_tables(ec2).await?),
        Query::DedicatedHosts(q) => q.found(ec2::dedicated_hosts(ec2).await?),
        Query::SpotPricesOf(q) => q.found(spot_prices::of_type(ec2, &q.0).await?),
        Query::AccountMetadataDefaults(q) => q.found(settings::metadata_defaults(ec2).await?),
        Query::EbsEncryptionByDefault(q) => {
            q.found(settings::ebs_encryption_by_default(ec2).await?)
        }
        Query::DefaultEbsKey(q) => q.found(settings::default_ebs_key(ec2).await?),
        Query::AllowedImages(q) => q.found(settings::allowed_images(ec2).await?),
        Query::GroupMembers(q) => {
            q.found(quotas::group_members(&session.ec2_for_sums, &q.0).await?)
        }
        Query::UsageOfQuota(_) | Query::Quotas(_) => {
            return Err(Unknown::new(Cause::NotCovered, "a quota takes more than one session"));
        }
        Query::DryRun(_) => return Err(Unknown::new(Cause::NotCovered, "a dry run is no look-up")),
        Query::RegionName(q) => q.found(session.region().to_string()),
        Query::ImagesIn(q) => q.maybe(listings::images(ec2, &q.0).await?),
        Query::InstanceTypes(q) => q.found(listings::instance_types(ec2).await?),
        Query::Offerings(q) => q.found(listings::offerings(ec2).await?),
        Query::AllSpotPrices(q) => q.found(spot_prices::by_type(ec2, None).await?),
        Query::CapacityReservations(q) => q.found(listings::capacity_reservations(ec2).await?),
        Query::InstanceProfiles(q) => q.found(iam_kms_elb::instance_profiles(session).await?),
        Query::KmsKeys(q) => q.found(iam_kms_elb::kms_keys(session).await?),
        Query::KeyPairNameById(q) => q.maybe(ec2::key_pair_name(ec2, &q.0).await?),
    })
}
