use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ami-id-malformed",
    action: Action::Deny,
    what: "The AMI's id is not `ami-` and 8 or 17 hexadecimal digits.",
    why: "EC2 refuses the launch, and the Machine goes Failed. See InvalidAMIID.Malformed under \
        \"Error codes\" in the EC2 API Reference.",
    remedy: "Use the image's id, not its name.",
    example: Example {
        bad: "ami: {id: rhcos-4.19}",
        field: "ami.id",
        good: "ami: {id: ami-0a1b2c3d4e5f60718}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpecs(check, check_capa),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    if !spec.has_parameter_ami() {
        check_id(&spec.ami.id, cx);
    }
    Ok(())
}

fn check_capa(spec: &CapaSpec, cx: &mut Context<'_>) {
    if spec.machine.ami.id.is_some()
        && let aws::ImageSource::Id(id) = spec.image().value
    {
        check_id(&id, cx);
    }
}

fn check_id(id: &str, cx: &mut Context<'_>) {
    if !id.is_empty() && !crate::aws::is_ami_id(id) {
        cx.refuse("ami.id", id, "is not ami- and 8 or 17 hexadecimal digits");
    }
}
