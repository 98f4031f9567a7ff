use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-region-malformed",
    action: Action::Deny,
    what: "The region does not have the form of a region's name. If it is the \
        cluster's own region, as it always is under Cluster API, this only warns.",
    why: "The provider finds no EC2 endpoint for it, and launches nothing. See \"Regions and \
        Zones\" in the EC2 User Guide.",
    remedy: "Set it to the cluster's region.",
    example: Example {
        bad: "placement: {region: us-east1, availabilityZone: null}",
        field: "placement.region",
        good: "placement: {region: us-east-1, availabilityZone: null}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpecs(check, check_capa),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    let (region, own) = (&spec.placement.region, cx.input.cluster.region.as_deref());
    if !region.is_empty() && !aws::is_region_name(region) {
        // A private cloud with EC2's API names its region as it likes.
        let is_own = own == Some(region);
        let message = format!(
            "{} is not the name of an AWS region{}",
            quoted(region),
            did_you_mean(region, own.filter(|_| !is_own))
        );
        cx.report("placement.region", region, message).certain_if(!is_own);
    }
    Ok(())
}

fn check_capa(spec: &CapaSpec, cx: &mut Context<'_>) {
    let region = spec.cluster.as_ref().map_or("", |cluster| &cluster.region);
    if !region.is_empty() && !aws::is_region_name(region) {
        cx.refuse("cluster.spec.region", region, "is not the name of an AWS region")
            .certain_if(false)
            .remedy("Name an AWS region, such as us-east-1.");
    }
}
