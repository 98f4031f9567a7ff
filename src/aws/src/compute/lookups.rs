//! Turns a spec's references into ids, as the stock provider does.

use aws_sdk_ec2::types as sdk;
use machineguard_cloud::CreateError;
use machineguard_model::aws::{Filter, Image};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::machine_api::aws::Spec;
use machineguard_model::text::quoted;

use super::request::{Resolved, invalid};
use crate::queries::{ec2 as queries, records};
use crate::session::{Action, Ec2};

/// The result does not depend on the order of EC2's listings, so a repeated launch is the same
/// request, in the same zone. A client token holds only within a zone.
pub(super) async fn resolve(ec2: &Ec2, spec: &Spec) -> Result<Resolved, CreateError> {
    // EC2 reads the parameter itself. Only a block device needs to know the AMI beforehand.
    let (image, root_device) = if spec.has_parameter_ami() {
        (spec.ami.id.clone(), String::new())
    } else {
        image(ec2, spec).await.map(|image| (image.id, image.root_device_name))?
    };
    let security_groups = security_groups(ec2, spec).await?;
    let subnets = queries::subnets(ec2, &spec.subnet_filters()).await?;
    let subnet = (subnets.into_iter().min_by(|a, b| a.id.cmp(&b.id)))
        .ok_or_else(|| invalid("subnet", "matches no subnet"))?;
    Ok(Resolved {
        image,
        root_device,
        security_groups,
        in_wavelength_zone: spec.public_ip.is_some() && is_wavelength(ec2, &subnet.zone).await?,
        subnet: subnet.id,
    })
}

async fn image(ec2: &Ec2, spec: &Spec) -> Result<Image, CreateError> {
    const ACTION: Action = Action::required("ec2:DescribeImages");
    let ami = &spec.ami;
    if !ami.id.is_empty() {
        let absent = || invalid("ami.id", format!("there is no AMI {}", quoted(&ami.id)));
        return queries::image(ec2, &ami.id).await?.ok_or_else(absent);
    }
    if ami.filters.is_empty() {
        return Err(invalid("ami", "needs an id or filters"));
    }
    let request = ec2.client.describe_images().set_filters(queries::sdk_filters(&ami.filters));
    let images = ec2.list(
        ACTION,
        |token| request.clone().set_next_token(token).send(),
        |page| (page.images, page.next_token),
    );
    (images.await?.into_iter().map(records::image))
        .max_by_key(|image| (image.created_at, image.id.clone()))
        .ok_or_else(|| invalid("ami.filters", "match no AMI"))
}

async fn security_groups(ec2: &Ec2, spec: &Spec) -> Result<Vec<String>, CreateError> {
    let mut ids = Vec::new();
    for group in &spec.security_groups {
        if !group.id.is_empty() {
            ids.push(group.id.clone());
        } else if !group.filters.is_empty() {
            let found = queries::security_groups(ec2, &group.filters).await?;
            ids.extend(found.into_iter().map(|group| group.id));
        }
    }
    ids.sort();
    ids.dedup();
    Ok(ids)
}

async fn is_wavelength(ec2: &Ec2, zone: &str) -> Result<bool, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeAvailabilityZones");
    let filters = queries::sdk_filters(&[Filter::exactly("zone-name", zone)]);
    let request = ec2.client.describe_availability_zones().set_filters(filters);
    let zones = ec2.get(ACTION, request.send(), |reply| reply.availability_zones).await?;
    Ok(zones.iter().any(|zone| zone.zone_type() == Some("wavelength-zone")))
}

/// The domain names that DHCP gives out in a VPC. Options that name none give the empty one, which
/// stands for the bare host name.
pub(super) async fn domains(ec2: &Ec2, vpc: &str) -> Result<Vec<String>, Unknown> {
    let options = match dhcp_options(ec2, vpc).await {
        // The credentials of older releases may not ask, and their provider lists no such names.
        Err(refusal) if refusal.cause == Cause::NotPermitted => Vec::new(),
        options => options?,
    };
    let Some(options) = options.first() else { return Ok(Vec::new()) };
    let mut settings = options.dhcp_configurations().iter();
    let names = settings.find(|setting| setting.key() == Some("domain-name"));
    let names = names.and_then(|setting| setting.values().first()?.value());
    Ok(names.unwrap_or_default().split(' ').map(str::to_owned).collect())
}

async fn dhcp_options(ec2: &Ec2, vpc: &str) -> Result<Vec<sdk::DhcpOptions>, Unknown> {
    const VPCS: Action = Action::optional("ec2:DescribeVpcs");
    const OPTIONS: Action = Action::optional("ec2:DescribeDhcpOptions")
        .absent_on(&["InvalidDhcpOptionID.NotFound", "InvalidDhcpOptionsID.NotFound"]);
    let vpcs = ec2.get(VPCS, ec2.client.describe_vpcs().vpc_ids(vpc).send(), |it| it.vpcs).await?;
    // A VPC without options has the id `default`.
    let id = vpcs.first().and_then(sdk::Vpc::dhcp_options_id).filter(|id| *id != "default");
    let Some(id) = id else { return Ok(Vec::new()) };
    let request = ec2.client.describe_dhcp_options().dhcp_options_ids(id);
    Ok(ec2.find(OPTIONS, request.send(), |reply| reply.dhcp_options).await?.unwrap_or_default())
}
