//! Finding the credentials for a host. Each is returned as the value of an `Authorization` header.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use terrane_base::{Code, Diagnostic};

use crate::dirs::{env_path, names_in};
use crate::progress::Once;
use crate::settings::{OciLogin, Secret, host_key, plugin_dirs};
use crate::{Platform, Settings};

pub(super) struct Credentials<'a> {
    settings: &'a Settings,
    /// The helper's answer for each host.
    helped: Once<String, Option<String>>,
}

impl<'a> Credentials<'a> {
    pub(super) fn new(settings: &'a Settings) -> Self {
        Self { settings, helped: Once::new() }
    }

    /// From `TF_TOKEN_host`, a `credentials` block or the credentials helper, in that order.
    pub(super) fn token(&self, host: &str) -> Result<Option<Secret>, Diagnostic> {
        let mut variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let from_env =
            variables.find(|(name, value)| !value.is_empty() && variable_host(name).as_deref() == Some(host));
        let known = from_env.map(|(_, token)| token).or_else(|| Some(self.settings.tokens.get(host)?.0.clone()));
        let token = match (known, &self.settings.credentials_helper) {
            (None, Some((name, arguments))) => {
                self.helped.get(&host.to_owned(), || ask_helper(name, arguments, host))?
            }
            (known, _) => known,
        };
        Ok(token.map(|token| bearer(token.trim())))
    }

    /// From the most specific `oci_credentials` block, or else the container tools' own files.
    pub(super) fn oci_login(&self, host: &str, repository: &str) -> Result<Option<Secret>, Diagnostic> {
        let address = format!("{host}/{repository}/");
        match self.settings.oci_logins.iter().rfind(|(prefix, _)| address.starts_with(&format!("{prefix}/"))) {
            Some((_, OciLogin::Password { username, password })) => Ok(Some(basic(username, &password.0))),
            Some((_, OciLogin::Token(token))) => Ok(Some(bearer(&token.0))),
            None => container_login(host),
        }
    }
}

/// The host that a `TF_TOKEN_` variable is for: `_` stands for a dot and `__` for a dash.
fn variable_host(name: &str) -> Option<String> {
    Some(host_key(&name.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".")))
}

pub(super) fn bearer(token: &str) -> Secret {
    Secret(format!("Bearer {token}"))
}

pub(super) fn basic(username: &str, password: &str) -> Secret {
    Secret(format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))
}

fn ask_helper(name: &str, arguments: &[String], host: &str) -> Result<Option<String>, Diagnostic> {
    let program = format!("terraform-credentials-{name}");
    let dirs = plugin_dirs().into_iter().flat_map(|dir| [dir.join(Platform::current().to_string()), dir]);
    let fits =
        |file: &String| file.strip_prefix(&program).is_some_and(|rest| rest.is_empty() || rest.starts_with("_v"));
    let found = dirs.filter_map(|dir| Some(dir.join(names_in(&dir).into_iter().rfind(fits)?))).next();
    let path = found.ok_or_else(|| helper_failed(&program, "it is not in ~/.terraform.d/plugins"))?;
    let answer = run_helper(Command::new(path).args(arguments).args(["get", host]), "");
    Ok(answer.map_err(|cause| helper_failed(&program, &cause))?["token"].as_str().map(str::to_owned))
}

/// A helper's standard output holds the secret, so an error repeats only its standard error.
fn run_helper(command: &mut Command, input: &str) -> Result<Value, String> {
    let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let output = started.and_then(|mut child| {
        // A helper that has no use for its input may have closed it already.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    });
    match output.map_err(|error| error.to_string())? {
        output if output.status.success() => {
            serde_json::from_slice(&output.stdout).map_err(|_| "it printed no JSON".to_owned())
        }
        output => Err(format!("it said {:?}", String::from_utf8_lossy(&output.stderr).trim())),
    }
}

fn helper_failed(program: &str, cause: &str) -> Diagnostic {
    Diagnostic::error(Code::CredentialsHelper, "The credentials helper failed")
        .detail(format!("{program} gave no credentials: {cause}."))
        .help("Mend the helper, or set the host's token in a TF_TOKEN_ variable.")
}

fn container_login(host: &str) -> Result<Option<Secret>, Diagnostic> {
    let docker = env_path("DOCKER_CONFIG").or_else(|| Some(env::home_dir()?.join(".docker")));
    let podman = env_path("XDG_RUNTIME_DIR").map(|dir| dir.join("containers/auth.json"));
    for path in podman.into_iter().chain(docker.map(|dir| dir.join("config.json"))) {
        let file: Value = fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        if let Some(encoded) = file["auths"][host]["auth"].as_str() {
            return Ok(Some(Secret(format!("Basic {encoded}"))));
        }
        // The general store is asked only about hosts that were logged in to.
        let store = || if file["auths"][host].is_object() { file["credsStore"].as_str() } else { None };
        if let Some(name) = file["credHelpers"][host].as_str().or_else(store) {
            let program = format!("docker-credential-{name}");
            let answer =
                run_helper(Command::new(&program).arg("get"), host).map_err(|cause| helper_failed(&program, &cause))?;
            return Ok(answer["Username"]
                .as_str()
                .zip(answer["Secret"].as_str())
                .map(|(name, secret)| basic(name, secret)));
        }
    }
    Ok(None)
}

/// The login of the `machine` entry for a host. A `default` entry is not used, since it would go to any host.
pub(super) fn netrc_login(host: &str) -> Option<Secret> {
    let path: PathBuf = env_path("NETRC").or_else(|| Some(env::home_dir()?.join(".netrc")))?;
    login_in(&fs::read_to_string(path).ok()?, host)
}

fn login_in(netrc: &str, host: &str) -> Option<Secret> {
    let words: Vec<_> =
        netrc.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace).collect();
    let start = words.windows(2).position(|pair| pair == ["machine", host])?;
    let entry =
        words[start + 2..].chunks_exact(2).take_while(|pair| matches!(pair[0], "login" | "password" | "account"));
    let field = |name| entry.clone().find(|pair| pair[0] == name).map(|pair| pair[1]);
    Some(basic(field("login")?, field("password").unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_only_for_its_own_host() {
        assert_eq!(variable_host("TF_TOKEN_my__org_Example_test").as_deref(), Some("my-org.example.test"));
        let netrc =
            "machine a.test login me\nmachine b.test\n password two login you\ndefault login any password three";
        assert_eq!(login_in(netrc, "a.test"), Some(basic("me", "")));
        assert_eq!(login_in(netrc, "b.test"), Some(basic("you", "two")));
        assert_eq!(login_in(netrc, "c.test"), None);
    }
}
