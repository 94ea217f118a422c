//! The AWS SDK's own sources of credentials and settings: variables, profiles, SSO, processes, containers, instances.

use std::time::Duration;

use aws_config::imds::client::EndpointMode;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{Region, ecs, imds};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_runtime::env_config::EnvConfigValue;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_types::os_shim_internal::{Env, Fs};
use terrane_backend::Settings;

use super::profiles::{Choice, Profiles};
use crate::Result;
use crate::client::{Client, Request, variable};
use crate::token::no_credentials;

pub fn credentials(settings: &Settings, profiles: &Profiles, region: &str, client: &Client) -> Result<Credentials> {
    let client = client.clone();
    let http = http_client_fn(move |limits, _| {
        let timeout = limits.connect_timeout().zip(limits.read_timeout()).map(|(connect, read)| connect + read);
        SharedHttpConnector::new(Connector { client: client.clone(), timeout })
    });
    let config = ProviderConfig::default().with_http_client(http).with_region(Some(Region::new(region.to_owned())));
    // As in the peers, a profile that the block names comes before the environment.
    if profiles.choice != Choice::Block {
        if let Some(keys) = keys_in_environment() {
            return Ok(keys);
        }
        if variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]).is_some() {
            return ask(WebIdentityTokenCredentialsProvider::builder().configure(&config).build());
        }
    }
    // Passing over a mistyped profile would act as someone else.
    if profiles.choice != Choice::Default && !profiles.has_selected() {
        return Err(no_credentials(format!(
            "The shared config and credentials files have no profile {:?}.",
            profiles.selected
        ))
        .help("Correct `profile` or AWS_PROFILE. To list the profiles:\n  aws configure list-profiles"));
    }
    // A profile may hold only settings, and leave the keys to the machine.
    let profile = ProfileFileCredentialsProvider::builder().configure(&config).profile_files(profiles.files());
    let chain = CredentialsProviderChain::first_try("profile", profile.profile_name(&profiles.selected).build());
    if variable(&["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"]).is_some() {
        return ask(chain.or_else("container", ecs::EcsCredentialsProvider::builder().configure(&config).build()));
    }
    let instance =
        ImdsCredentialsProvider::builder().configure(&config).imds_client(metadata_client(settings, &config)?);
    ask(if settings.flag("skip_metadata_api_check") { chain } else { chain.or_else("instance", instance.build()) })
}

fn keys_in_environment() -> Option<Credentials> {
    let id = variable(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"])?;
    let secret = variable(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"])?;
    Some(Credentials::new(id, secret, variable(&["AWS_SESSION_TOKEN"]), None, "environment"))
}

fn ask(source: impl ProvideCredentials) -> Result<Credentials> {
    block_on(source.provide_credentials())?.map_err(|error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let causes: Vec<_> = causes.map(ToString::to_string).collect();
        no_credentials(format!("No AWS credentials were found: {}.", causes.join(": ").trim_end_matches('.'))).help(
            "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. If a session has ended, run `aws sso login` or `aws login`.",
        )
    })
}

/// The settings that the SDK takes from a variable or else from the profile.
pub struct Ambient(Option<ProfileSet>);

impl Ambient {
    pub fn load(profiles: &Profiles) -> Result<Self> {
        let name = Some(profiles.selected.clone().into());
        let loaded = block_on(aws_config::profile::load(&Fs::real(), &Env::real(), &profiles.files(), name))?;
        Ok(Self(loaded.inspect_err(|error| tracing::warn!("the AWS profiles are not read: {error}")).ok()))
    }

    /// By its name in a profile. Its variable is the same in capitals, after `AWS_`.
    pub fn get(&self, name: &str, service: Option<&str>) -> Option<String> {
        let (variable, env) = (format!("AWS_{}", name.to_uppercase()), Env::real());
        let value = EnvConfigValue::new().env(&variable).profile(name);
        let value = service.into_iter().fold(value, EnvConfigValue::service_id);
        value.load(&env, self.0.as_ref()).map(|(text, _)| text.into_owned()).filter(|text| !text.is_empty())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name, None).is_some_and(|text| text.eq_ignore_ascii_case("true") || text == "1")
    }
}

pub fn profile_region(profiles: &Profiles) -> Result<Option<String>> {
    let provider =
        ProfileFileRegionProvider::builder().profile_files(profiles.files()).profile_name(&profiles.selected);
    let region = block_on(aws_config::meta::region::ProvideRegion::region(&provider.build()))?;
    Ok(region.map(|region| region.to_string()))
}

fn metadata_client(settings: &Settings, config: &ProviderConfig) -> Result<imds::Client> {
    let mut builder = imds::Client::builder().configure(config);
    if let Some(mode) = settings.text("ec2_metadata_service_endpoint_mode") {
        let mode: EndpointMode = mode
            .parse()
            .map_err(|_| Settings::invalid("ec2_metadata_service_endpoint_mode", "must be IPv4 or IPv6"))?;
        builder = builder.endpoint_mode(mode);
    }
    if let Some(endpoint) = settings.text("ec2_metadata_service_endpoint") {
        builder = builder
            .endpoint(endpoint)
            .map_err(|_| Settings::invalid("ec2_metadata_service_endpoint", "must be a URL"))?;
    }
    Ok(builder.build())
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime =
        runtime.map_err(|error| no_credentials(format!("The search for credentials could not start: {error}.")))?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    Ok(result)
}

/// Sends the SDK's requests through terrane's client, so that there is one TLS stack and one set of proxy rules.
#[derive(Clone)]
struct Connector {
    client: Client,
    timeout: Option<Duration>,
}

impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Connector")
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Self { client, timeout } = self.clone();
        let send = move || {
            let own = Request {
                body: request.body().bytes().unwrap_or_default(),
                ..Request::new(request.method(), request.uri())
            };
            let reply = client
                .attempt(&own.headers(request.headers()), timeout)
                .map_err(|error| ConnectorError::io(error.into()))?;
            let status = reply.status.try_into().map_err(|error| ConnectorError::other(Box::new(error), None))?;
            let mut response = HttpResponse::new(status, SdkBody::from(reply.body));
            for (name, value) in &reply.headers {
                response.headers_mut().append(name.to_string(), value.to_str().unwrap_or_default().to_owned());
            }
            Ok(response)
        };
        HttpConnectorFuture::new(async move {
            tokio::task::spawn_blocking(send).await.map_err(|error| ConnectorError::other(error.into(), None))?
        })
    }
}
