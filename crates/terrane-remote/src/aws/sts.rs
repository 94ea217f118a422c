//! Assuming the roles that the settings name, and checking the account.

use aws_credential_types::Credentials;
use serde_json::Map;
use terrane_backend::Settings;
use terrane_base::{Code, Diagnostic};

use super::account::Account;
use super::arguments::S3_ARGUMENTS;
use crate::client::{FORM, Request, form, read_text};
use crate::token::{no_credentials, time};
use crate::{Result, xml};

type Fields = Vec<(String, String)>;

impl Account {
    /// The role's credentials, or `own` if no role is configured.
    pub(super) fn assume_role(&self, own: Credentials) -> Result<Credentials> {
        let Some(role) =
            self.settings.object("assume_role").map_or_else(|| older_role(&self.settings), |role| Ok(Some(role)))?
        else {
            return Ok(own);
        };
        let mut fields = role_fields(&role, &[], &[])?;
        for (argument, field) in [("external_id", "ExternalId"), ("source_identity", "SourceIdentity")] {
            fields.extend(role.text(argument).map(|value| (field.into(), value.into())));
        }
        for ((key, value), number) in role.map("tags").into_iter().zip(1..) {
            fields.push((format!("Tags.member.{number}.Key"), key.into()));
            fields.push((format!("Tags.member.{number}.Value"), value.into()));
        }
        let transitive = role.list("transitive_tag_keys").into_iter().zip(1..);
        fields.extend(transitive.map(|(key, number)| (format!("TransitiveTagKeys.member.{number}"), key.into())));
        credentials_in(&self.sts("AssumeRole", fields, Some(&own))?)
    }

    pub(super) fn assume_with_web_identity(&self, role: &Settings) -> Result<Credentials> {
        let mut fields = role_fields(role, &["AWS_ROLE_ARN"], &["AWS_ROLE_SESSION_NAME"])?;
        let token = match role.text_or_env("web_identity_token", &["AWS_WEB_IDENTITY_TOKEN"]) {
            Some(token) => token,
            None => read_text(&role.required("web_identity_token_file", &["AWS_WEB_IDENTITY_TOKEN_FILE"])?)?,
        };
        fields.push(("WebIdentityToken".into(), token));
        credentials_in(&self.sts("AssumeRoleWithWebIdentity", fields, None)?)
    }

    pub(super) fn check_account(&self, credentials: &Credentials) -> Result<()> {
        let (allowed, forbidden) =
            (self.settings.list("allowed_account_ids"), self.settings.list("forbidden_account_ids"));
        if allowed.is_empty() && forbidden.is_empty() {
            return Ok(());
        }
        let reply = self.sts("GetCallerIdentity", Vec::new(), Some(credentials))?;
        let reply = xml::parse(&reply)?;
        match xml::text(reply.root(), "Account") {
            Some(id) if !forbidden.contains(&id) && (allowed.is_empty() || allowed.contains(&id)) => Ok(()),
            id => Err(Diagnostic::error(Code::AwsAccount, "Invalid account ID")
                .detail(format!(
                    "The credentials belong to the account {}, which the backend's settings rule out.",
                    id.unwrap_or("(unknown)")
                ))
                .help("Check AWS_PROFILE, `allowed_account_ids` and `forbidden_account_ids`.")
                .into()),
        }
    }

    fn sts(&self, action: &str, mut fields: Fields, signer: Option<&Credentials>) -> Result<Vec<u8>> {
        fields.extend([("Action".into(), action.into()), ("Version".into(), "2011-06-15".into())]);
        let body = form(fields);
        let request = Request::new("POST", format!("{}/", self.endpoint("sts"))).body(FORM, body.as_bytes());
        let sign = |request: &mut Request<'_>| signer.map_or(Ok(()), |signer| self.sign("sts", request, signer));
        let response = self.client.send_signed(&request, sign)?;
        match response.is_success() {
            true => Ok(response.body),
            false => Err(no_credentials(response.refusal(action, &xml::error(&response.body).message).into_detail())
                .help("Check the role's ARN and its trust policy.")),
        }
    }
}

fn role_fields(role: &Settings, arn_variables: &[&str], name_variables: &[&str]) -> Result<Fields> {
    let name = role.text_or_env("session_name", name_variables);
    let name = name.unwrap_or_else(|| format!("terrane-{}", jiff::Timestamp::now().as_millisecond()));
    let mut fields =
        vec![("RoleArn".into(), role.required("role_arn", arn_variables)?), ("RoleSessionName".into(), name)];
    if let Some(duration) = role.text("duration") {
        let duration: jiff::SignedDuration =
            duration.parse().map_err(|_| Settings::invalid("duration", "must be a duration such as 1h30m"))?;
        fields.push(("DurationSeconds".into(), duration.as_secs().to_string()));
    }
    fields.extend(role.text("policy").map(|policy| ("Policy".into(), policy.trim().into())));
    let policies = role.list("policy_arns").into_iter().zip(1..);
    fields.extend(policies.map(|(arn, number)| (format!("PolicyArns.member.{number}.arn"), arn.into())));
    Ok(fields)
}

/// The `assume_role` object that the older top-level arguments spell.
fn older_role(settings: &Settings) -> Result<Option<Settings>> {
    if settings.text("role_arn").is_none() {
        return Ok(None);
    }
    let mut role = Map::new();
    for (name, value) in settings.json() {
        match name.strip_prefix("assume_role_") {
            Some("duration_seconds") => role.insert("duration".into(), format!("{value}s").into()),
            Some("with_web_identity") => None,
            Some(name) => role.insert(name.into(), value.clone()),
            None if matches!(name.as_str(), "role_arn" | "session_name" | "external_id") => {
                role.insert(name.clone(), value.clone())
            }
            None => None,
        };
    }
    let mut wrapped = Settings::default();
    wrapped.set(S3_ARGUMENTS, "assume_role", &role.into())?;
    Ok(wrapped.object("assume_role"))
}

fn credentials_in(reply: &[u8]) -> Result<Credentials> {
    let reply = xml::parse(reply)?;
    let text = |name| xml::text(reply.root(), name).map(|text| text.trim().to_owned());
    let keys = text("AccessKeyId").zip(text("SecretAccessKey"));
    let (id, secret) = keys.ok_or_else(|| no_credentials("The reply of STS holds no keys."))?;
    Ok(Credentials::new(id, secret, text("SessionToken"), text("Expiration").as_deref().and_then(time), "assumed role"))
}
