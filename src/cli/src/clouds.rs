//! The clouds that this build supports, and as whom they are asked. A new one is registered here.

use std::sync::Arc;

use machineguard_cloud::Provider;
use machineguard_engine::Ambient;
use machineguard_process::flags::CloudArgs;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cloud")]
pub struct CredentialArgs {
    /// Ask the cloud with your own AWS profile or clouds.yaml, not with the cluster's Secrets
    #[arg(long, env = "MACHINEGUARD_AMBIENT_CREDENTIALS")]
    pub ambient_credentials: bool,
}

impl CredentialArgs {
    /// For a command that has a cluster.
    pub fn ambient(&self) -> Ambient {
        if self.ambient_credentials { Ambient::Always } else { Ambient::Never }
    }
}

#[cfg_attr(not(feature = "aws"), expect(unused_variables))]
pub fn providers(args: &CloudArgs) -> Vec<Arc<dyn Provider>> {
    vec![
        #[cfg(feature = "aws")]
        Arc::new(machineguard_aws::AwsProvider::new(machineguard_aws::Options {
            web_identity_token_file: args
                .aws_web_identity_token_file
                .clone()
                .unwrap_or_else(|| machineguard_aws::DEFAULT_WEB_IDENTITY_TOKEN_FILE.into()),
            read_only_credentials: args.aws_read_only_credentials.clone(),
        })),
        #[cfg(feature = "openstack")]
        Arc::new(machineguard_openstack::OpenStackProvider::default()),
    ]
}
