//! Files that hold secrets. No error may repeat one.

use machineguard_cloud::aws_credentials::Identity;
use machineguard_cloud::aws_profiles::{Profiles, identifier, sections};
use machineguard_model::ClusterInfo;
use machineguard_openstack::stock::{self, Reading};
use machineguard_openstack::{Config, own};

use crate::assert_one_line;

/// In every seed, so mutations carry it to every place in a file.
const SECRET: &str = "s3cr3t";

fn assert_no_secret(error: &impl ToString) {
    assert_one_line(error);
    assert!(!error.to_string().contains(SECRET), "{}", error.to_string());
}

/// For our own login, and as the stock provider reads it.
pub fn clouds_yaml(input: &[u8]) -> bool {
    if let Reading::Refused(why) = stock::read(input, "lab", &ClusterInfo::default()) {
        assert_no_secret(&why);
    }
    Config::parse(input, "lab", None).inspect_err(assert_no_secret).is_ok()
}

pub fn clouds_yamls() -> Vec<String> {
    vec![
        format!(
            "clouds:
  lab: &lab
    auth:
      auth_url: https://keystone.test:5000/v3
      username: guard
      password: '{SECRET}' # quoted
      project_name: openshift
      user_domain_name: Default
      project_domain_id: default
    region_name: one
    interface: internal
    verify: true
    cacert: ca.pem
  other:
    <<: *lab
"
        ),
        format!(
            r#"{{"clouds": {{"lab": {{"auth_type": "v3applicationcredential", "auth": {{
  "auth_url": "https://keystone.test",
  "application_credential_id": "1", "application_credential_secret": "{SECRET}"}}}}}}}}"#
        ),
    ]
}

/// The user's own, whose errors may quote a setting or a cloud's name.
pub fn own_clouds_yaml(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().expect("a folder");
    for name in ["clouds.yaml", "secure.yaml", "clouds-public.yaml"] {
        std::fs::write(folder.path().join(name), input).expect("a file");
    }
    let environment = own::Environment::of_folder(folder.path().into());
    own::load(&environment, "lab").inspect_err(assert_one_line).is_ok()
}

pub fn own_clouds_yamls() -> Vec<String> {
    let with_profile = "public-clouds:
  vendor: {auth: {auth_url: 'http://keystone.test/{region_name}'}, identity-api-version: 3}
clouds:
  lab:
    profile: vendor
    regions: [{name: one, values: {interface: internal}}, two]
    compute_endpoint_override: http://nova.test/%(project_id)s
    auth: {username: guard, password: 0123, project_id: p, user_domain_id: default}
";
    vec![with_profile.to_owned(), clouds_yamls().remove(1)]
}

pub fn aws_file(input: &[u8]) -> bool {
    let identity = Identity::from_file(input).inspect_err(assert_no_secret);
    if let Ok(Identity::Keys { id, key, token }) = &identity {
        // They go into HTTP headers.
        [id, key].into_iter().chain(token).for_each(assert_one_line);
    }
    identity.is_ok()
}

pub fn aws_files() -> Vec<String> {
    let keys = format!("aws_access_key_id = id\r\naws_secret_access_key = \"{SECRET}\" ; ours");
    let role = "role_arn: arn:aws:iam::1:role/r\nweb_identity_token_file = /token";
    vec![
        format!("\u{feff}[default]\r\n{keys}\r\naws_session_token={SECRET}"),
        format!("[other]\ncredential_process = {SECRET}\n[profile default] # ours\n{role}\n"),
    ]
}

/// The file that is written for the SDK gives each profile the same keys, and so no other's.
pub fn aws_config(input: &[u8]) -> bool {
    let Ok(Ok(written)) = str::from_utf8(input).map(sections) else { return false };
    let profiles = Profiles::new(written.clone(), written.clone());
    let rendered = sections(&profiles.render()).expect("a file that can be read");
    let reread = Profiles::new(rendered, Vec::new());
    for (name, _) in written.iter().filter(|(name, _)| !name.is_empty()) {
        profiles.fault(name).inspect(assert_one_line);
        for key in ["aws_access_key_id", "aws_secret_access_key", "role_arn"] {
            assert_eq!(reread.get(&identifier(name), key), profiles.get(name, key), "{name}");
        }
    }
    true
}

pub fn aws_configs() -> Vec<String> {
    let file = "[DEFAULT]\nregion: us-east-1\n[my keys] ; ours\n  aws_access_key_id = id\r\n  \
        AWS_Secret_Access_Key: key\n  s3 =\n    [a] = b\n[top]\nrole_arn=r\nsource_profile=my keys\n\
        [profile 'p']\ncredential_process = get 'a #b' \\\" ;c\n d\n[sso-session s]\nsso_region=r\n";
    vec![file.to_owned()]
}
