//! Deletions. A port or trunk that is in use is refused here, since Neutron would delete it.

use machineguard_cloud::Removal;
use machineguard_model::facts::Unknown;
use machineguard_model::resource::ResourceKind;
use machineguard_model::text::one_line;
use reqwest::StatusCode;

use super::read::{one, server_behind};
use super::records::{Device, Group, Port, Record, Server, Trunk, Volume};
use crate::session::{Reply, Request, Service, Session};

pub async fn remove(session: &Session, kind: ResourceKind, id: &str) -> Result<Removal, Unknown> {
    match kind {
        ResourceKind::Instance => outcome(&session.send(&deletion::<Server>(id)).await?),
        ResourceKind::Trunk => trunk(session, id).await,
        ResourceKind::Interface => port(session, id).await,
        ResourceKind::Volume => volume(session, id).await,
        ResourceKind::SecurityGroup => outcome(&session.send(&deletion::<Group>(id)).await?),
    }
}

pub async fn revoke_references(
    session: &Session,
    group: &str,
    others: &[String],
) -> Result<(), Unknown> {
    let Some(group) = one::<Group>(session, group).await? else { return Ok(()) };
    for rule in &group.security_group_rules {
        if rule.remote_group_id.as_ref().is_some_and(|remote| others.contains(remote)) {
            let request = Request::delete(Service::Neutron, &["security-group-rules", &rule.id]);
            gone(&session.send(&request).await?)?;
        }
    }
    Ok(())
}

async fn port(session: &Session, id: &str) -> Result<Removal, Unknown> {
    let Some(port) = one::<Port>(session, id).await? else { return Ok(Removal::Accepted) };
    if let Some(user) = user_of(session, &port).await? {
        return Ok(Removal::InUse(format!("it is attached to {user}")));
    }
    // With the revision, Neutron refuses if the port was attached since we looked.
    let request = port.revision_number.into_iter().fold(deletion::<Port>(id), Request::at_revision);
    outcome(&session.send(&request).await?)
}

async fn trunk(session: &Session, id: &str) -> Result<Removal, Unknown> {
    let Some(trunk) = one::<Trunk>(session, id).await? else { return Ok(Removal::Accepted) };
    if let Some(parent) = one::<Port>(session, &trunk.port_id).await?
        && let Some(user) = user_of(session, &parent).await?
    {
        return Ok(Removal::InUse(format!("its parent port is attached to {user}")));
    }
    outcome(&session.send(&deletion::<Trunk>(id)).await?)
}

async fn volume(session: &Session, id: &str) -> Result<Removal, Unknown> {
    let reply = session.send(&deletion::<Volume>(id)).await?;
    if reply.status() == StatusCode::BAD_REQUEST {
        let reason = "Cinder says that it is attached, is busy or has snapshots (HTTP 400)";
        return Ok(Removal::InUse(reason.into()));
    }
    outcome(&reply)
}

/// Neutron would delete a port from under a running server or a load balancer.
async fn user_of(session: &Session, port: &Port) -> Result<Option<String>, Unknown> {
    let user = match port.device() {
        Device::None | Device::Pod => None,
        Device::Server(id) => server_behind(session, port).await?.map(|_| format!("server {id}")),
        Device::LoadBalancer | Device::Service => {
            Some(format!("{} {}", port.device_owner, port.device_id))
        }
    };
    Ok(user.map(|user| one_line(user.trim_end()).into_owned()))
}

fn deletion<T: Record>(id: &str) -> Request {
    Request::delete(T::SERVICE, &[T::PATH, id])
}

fn outcome(reply: &Reply) -> Result<Removal, Unknown> {
    match reply.status() {
        StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED => {
            Ok(Removal::InUse(reply.summary()))
        }
        _ => gone(reply).map(|()| Removal::Accepted),
    }
}

fn gone(reply: &Reply) -> Result<(), Unknown> {
    if reply.is_not_found() { Ok(()) } else { reply.success() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_success_or_the_services_own_404_is_accepted() {
        let neutron = |status, kind| {
            outcome(&Reply::of(status, format!(r#"{{"NeutronError": {{"type": "{kind}"}}}}"#)))
        };
        assert_eq!(outcome(&Reply::of(204, "")), Ok(Removal::Accepted));
        assert_eq!(neutron(404, "PortNotFound"), Ok(Removal::Accepted));
        assert!(neutron(404, "HTTPNotFound").is_err());
        assert!(neutron(403, "PolicyNotAuthorized").is_err());
        assert!(matches!(
            neutron(409, "SecurityGroupInUse"),
            Ok(Removal::InUse(words)) if words.ends_with("SecurityGroupInUse (HTTP 409)")
        ));
    }
}
