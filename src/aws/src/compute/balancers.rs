//! An instance's membership of load balancers.

use aws_sdk_ec2::types::Instance;
use aws_sdk_elasticloadbalancing::types as classic;
use aws_sdk_elasticloadbalancingv2::types::{
    TargetDescription, TargetGroup, TargetHealthStateEnum, TargetTypeEnum,
};
use machineguard_model::aws::LoadBalancer;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::quoted;

use crate::session::{Action, Session, list_pages};

/// The name is the only parameter, so ValidationError says that no load balancer can have it.
const DESCRIBE: Action = Action::required("elasticloadbalancing:DescribeLoadBalancers")
    .absent_on(&["LoadBalancerNotFound", "ValidationError"]);

/// One load balancer's failure does not keep the instance out of the others.
pub(super) async fn register(
    session: &Session,
    balancers: &[LoadBalancer],
    instance: &Instance,
) -> Result<(), Unknown> {
    let mut outcome = Ok(());
    for LoadBalancer { name, kind } in balancers {
        let registered = match kind.as_str() {
            "classic" => join_classic(session, name, instance).await,
            "network" => join_network(session, name, instance).await,
            _ => Ok(()),
        };
        outcome = outcome.and(registered);
    }
    outcome
}

/// A classic load balancer drops a terminated instance by itself, and the stock credentials may
/// not ask it to.
pub(super) async fn deregister(
    session: &Session,
    balancers: &[LoadBalancer],
    instance: &Instance,
) -> Result<(), Unknown> {
    for balancer in balancers.iter().filter(|balancer| balancer.kind == "network") {
        for group in target_groups(session, &balancer.name).await?.unwrap_or_default() {
            if let Some(id) = target_id(&group, instance) {
                leave_group(session, &group, id).await?;
            }
        }
    }
    Ok(())
}

async fn leave_group(session: &Session, group: &TargetGroup, id: &str) -> Result<(), Unknown> {
    const NAME: &str = "elasticloadbalancing:DeregisterTargets";
    let elb = &session.elb_v2;
    let remove = async |action: Action, target| {
        let request = elb.client.deregister_targets().targets(target);
        let request = request.set_target_group_arn(group.target_group_arn.clone());
        let action = action.absent_on(&["InvalidTarget", "TargetGroupNotFound"]);
        elb.find(action, request.send(), Some).await
    };
    let Some(targets) = registrations(session, group, id).await? else {
        // Before OpenShift 4.8 the stock credentials may not do this either.
        let removed = remove(Action::optional(NAME), TargetDescription::builder().id(id).build());
        return if_permitted(removed.await).map(drop);
    };
    for target in targets {
        remove(Action::required(NAME), target).await?;
    }
    Ok(())
}

async fn join_classic(session: &Session, name: &str, instance: &Instance) -> Result<(), Unknown> {
    const ACTION: Action =
        Action::required("elasticloadbalancing:RegisterInstancesWithLoadBalancer");
    let elb = &session.elb;
    let request = elb.client.describe_load_balancers().load_balancer_names(name);
    let found = elb.find(DESCRIBE, request.send(), |reply| reply.load_balancer_descriptions?.pop());
    let balancer = found.await?.ok_or_else(|| absent("classic", name))?;
    let member = classic::Instance::builder().set_instance_id(instance.instance_id.clone()).build();
    if !balancer.instances().contains(&member) {
        let request = elb.client.register_instances_with_load_balancer().load_balancer_name(name);
        elb.get(ACTION, request.instances(member).send(), Some).await?;
    }
    Ok(())
}

async fn join_network(session: &Session, name: &str, instance: &Instance) -> Result<(), Unknown> {
    const ACTION: Action = Action::required("elasticloadbalancing:RegisterTargets");
    let elb = &session.elb_v2;
    for group in target_groups(session, name).await?.ok_or_else(|| absent("network", name))? {
        let Some(id) = target_id(&group, instance) else { continue };
        if registrations(session, &group, id).await?.unwrap_or_default().is_empty() {
            let target = TargetDescription::builder().id(id).build();
            let request = elb.client.register_targets().targets(target);
            let request = request.set_target_group_arn(group.target_group_arn.clone());
            elb.get(ACTION, request.send(), Some).await?;
        }
    }
    Ok(())
}

/// `None` if there is no such load balancer.
async fn target_groups(session: &Session, name: &str) -> Result<Option<Vec<TargetGroup>>, Unknown> {
    const ACTION: Action = Action::required("elasticloadbalancing:DescribeTargetGroups");
    let elb = &session.elb_v2;
    let request = elb.client.describe_load_balancers().names(name);
    let arn =
        elb.find(DESCRIBE, request.send(), |reply| reply.load_balancers?.pop()?.load_balancer_arn);
    let Some(arn) = arn.await? else { return Ok(None) };
    let request = elb.client.describe_target_groups().load_balancer_arn(arn);
    list_pages!(elb, ACTION, request, target_groups, set_marker, next_marker).map(Some)
}

fn target_id<'a>(group: &TargetGroup, instance: &'a Instance) -> Option<&'a str> {
    match group.target_type()? {
        TargetTypeEnum::Instance => instance.instance_id(),
        TargetTypeEnum::Ip => instance.private_ip_address(),
        _ => None,
    }
}

/// The group's targets with this id, but for those that are already on their way out.
/// `None` if the credentials may not ask, as the stock ones before OpenShift 4.9.
async fn registrations(
    session: &Session,
    group: &TargetGroup,
    id: &str,
) -> Result<Option<Vec<TargetDescription>>, Unknown> {
    const ACTION: Action = Action::optional("elasticloadbalancing:DescribeTargetHealth");
    let elb = &session.elb_v2;
    let request =
        elb.client.describe_target_health().set_target_group_arn(group.target_group_arn.clone());
    let members = elb.get(ACTION, request.send(), |reply| reply.target_health_descriptions).await;
    let Some(members) = if_permitted(members)? else { return Ok(None) };
    let staying = members.into_iter().filter(|member| {
        !matches!(
            member.target_health().and_then(|health| health.state()),
            Some(TargetHealthStateEnum::Draining | TargetHealthStateEnum::UnhealthyDraining)
        )
    });
    Ok(Some(staying.filter_map(|member| member.target).filter(|it| it.id() == Some(id)).collect()))
}

fn if_permitted<T>(outcome: Result<T, Unknown>) -> Result<Option<T>, Unknown> {
    match outcome {
        Err(Unknown { cause: Cause::NotPermitted, .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn absent(kind: &str, name: &str) -> Unknown {
    Unknown::new(Cause::BadResponse, format!("there is no {kind} load balancer {}", quoted(name)))
}
