//! The calls that answer each question.

pub(crate) mod ec2;
mod listings;
pub(crate) mod records;

use aws_sdk_ec2::types::InstanceType;
use machineguard_model::aws::{KmsKey, LoadBalancer, Query};
use machineguard_model::facts::{Answer, Question, Unknown};

use crate::session::{Action, Session};

pub(crate) async fn answer(session: &Session, query: &Query) -> Result<Answer, Unknown> {
    let ec2 = &session.ec2;
    Ok(match query {
        Query::ImageById(asked) => asked.maybe(ec2::image(ec2, &asked.0).await?),
        Query::InstanceTypeNamed(asked) => asked.maybe(ec2::instance_type(ec2, &asked.0).await?),
        // The region's own list is a dozen slow pages, too much for a suggestion.
        Query::InstanceTypeNames(asked) => {
            asked.found(InstanceType::values().iter().map(ToString::to_string).collect())
        }
        Query::ZonesOffering(asked) => asked.found(ec2::zones_offering(ec2, &asked.0).await?),
        Query::Zones(asked) => asked.found(ec2::zones(ec2).await?),
        Query::Subnets(asked) => asked.found(ec2::subnets(ec2, &asked.0).await?),
        Query::SecurityGroups(asked) => asked.found(ec2::security_groups(ec2, &asked.0).await?),
        Query::SecurityGroupsForVpc(asked) => {
            asked.found(ec2::security_groups_for_vpc(ec2, &asked.0).await?)
        }
        Query::VpcUsesSecurityGroup(asked) => {
            asked.found(ec2::vpc_uses_security_group(ec2, &asked.0, &asked.1).await?)
        }
        Query::KeyPairs(asked) => asked.found(ec2::key_pairs(ec2).await?),
        Query::PlacementGroups(asked) => asked.found(ec2::placement_groups(ec2).await?),
        Query::CapacityReservationById(asked) => {
            asked.maybe(ec2::capacity_reservation(ec2, &asked.0).await?)
        }
        Query::InstanceById(asked) => asked.maybe(ec2::instance(ec2, &asked.0).await?),
        Query::InstanceProfileNamed(asked) => {
            asked.maybe(instance_profile(session, &asked.0).await?)
        }
        Query::KmsKeyById(asked) => asked.maybe(kms_key(session, &asked.0).await?),
        Query::LoadBalancers(asked) => asked.found(load_balancers(session).await?),
        Query::RegionName(asked) => asked.found(session.region().to_string()),
        Query::ImagesIn(asked) => asked.maybe(listings::images(ec2, &asked.0).await?),
        Query::InstanceTypes(asked) => asked.found(listings::instance_types(ec2).await?),
        Query::Offerings(asked) => asked.found(listings::offerings(ec2).await?),
        Query::CapacityReservations(asked) => {
            asked.found(listings::capacity_reservations(ec2).await?)
        }
        Query::InstanceProfiles(asked) => asked.found(listings::instance_profiles(session).await?),
        Query::KmsKeys(asked) => asked.found(listings::kms_keys(session).await?),
        Query::KeyPairNameById(asked) => asked.maybe(ec2::key_pair_name(ec2, &asked.0).await?),
    })
}

async fn instance_profile(
    Session { iam, .. }: &Session,
    name: &str,
) -> Result<Option<()>, Unknown> {
    // The name is the only parameter, so ValidationError says that no profile can have it: an ARN, say.
    const ACTION: Action =
        Action::optional("iam:GetInstanceProfile").absent_on(&["NoSuchEntity", "ValidationError"]);
    let request = iam.client.get_instance_profile().instance_profile_name(name);
    iam.find(ACTION, request.send(), |reply| reply.instance_profile.map(drop)).await
}

async fn kms_key(Session { kms, .. }: &Session, name: &str) -> Result<Option<KmsKey>, Unknown> {
    const ACTION: Action = Action::optional("kms:DescribeKey").absent_on(&["NotFoundException"]);
    let request = kms.client.describe_key().key_id(name);
    kms.find(ACTION, request.send(), |reply| reply.key_metadata.map(records::kms_key)).await
}

async fn load_balancers(
    Session { elb, elb_v2, .. }: &Session,
) -> Result<Vec<LoadBalancer>, Unknown> {
    // The stock credentials have it, but a user's profile need not.
    const ACTION: Action = Action::optional("elasticloadbalancing:DescribeLoadBalancers");
    let classic = elb.list(
        ACTION,
        |marker| elb.client.describe_load_balancers().set_marker(marker).send(),
        |page| (page.load_balancer_descriptions, page.next_marker),
    );
    let others = elb_v2.list(
        ACTION,
        |marker| elb_v2.client.describe_load_balancers().set_marker(marker).send(),
        |page| (page.load_balancers, page.next_marker),
    );
    let classic = classic.await?.into_iter().map(|found| (found.load_balancer_name, "classic"));
    let others = others.await?.into_iter().map(|found| (found.load_balancer_name, "network"));
    let record =
        |(name, kind): (_, &str)| LoadBalancer { name: records::text(name), kind: kind.to_owned() };
    Ok(classic.chain(others).map(record).collect())
}
