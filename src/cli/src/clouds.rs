//! The clouds that this build supports. A new one is registered here.

use std::sync::Arc;

use machineguard_cloud::Provider;
use machineguard_process::flags::CloudArgs;

#[cfg_attr(not(feature = "aws"), expect(unused_variables))]
pub fn providers(args: &CloudArgs) -> Vec<Arc<dyn Provider>> {
    vec![
        #[cfg(feature = "aws")]
        Arc::new(machineguard_aws::AwsProvider {
            web_identity_token_file: args.aws_web_identity_token_file.clone(),
            read_only_credentials: args.aws_read_only_credentials.clone(),
        }),
        #[cfg(feature = "openstack")]
        Arc::new(machineguard_openstack::OpenStackProvider::default()),
    ]
}
