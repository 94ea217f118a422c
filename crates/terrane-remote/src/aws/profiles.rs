//! The shared config and credentials files, read as the peers' SDK reads them.
//!
//! Rust's SDK refuses a whole file for one line that Go's passes over, and picks another source of credentials where a
//! profile has several. So the files are parsed here, and the SDK is given one tidy file that means to it what they
//! mean to the peers.

use std::collections::BTreeMap;
use std::fmt::Write;

use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use terrane_backend::Settings;

use crate::client::{read_text, variable};

pub struct Profiles {
    /// By their names in a config file: `profile NAME`, `sso-session NAME` or `services NAME`.
    sections: BTreeMap<String, Section>,
    pub selected: String,
    pub choice: Choice,
}

/// What selects the profile.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Block,
    Variable,
    Default,
}

/// A nested value has one line for each of its settings.
type Section = BTreeMap<String, String>;

impl Profiles {
    pub fn load(settings: &Settings) -> Self {
        let (selected, choice) = match (settings.text("profile"), variable(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])) {
            (Some(name), _) => (name.to_owned(), Choice::Block),
            (None, Some(name)) => (name, Choice::Variable),
            (None, None) => ("default".to_owned(), Choice::Default),
        };
        let texts = |given: Vec<&str>, variables: &[&str], default: &str| -> Vec<String> {
            let fallback = variable(variables).unwrap_or_else(|| default.into());
            let paths = if given.is_empty() { vec![fallback.as_str()] } else { given };
            // As in the peers, a list may name files that only some machines have.
            paths.into_iter().filter_map(|path| read_text(path).ok()).collect()
        };
        let configs = settings.list("shared_config_files");
        let mut credentials = settings.list("shared_credentials_files");
        credentials.extend(settings.text("shared_credentials_file"));
        let sections = merged(
            &texts(configs, &["AWS_SHARED_CONFIG_FILE", "AWS_CONFIG_FILE"], "~/.aws/config"),
            &texts(credentials, &["AWS_SHARED_CREDENTIALS_FILE"], "~/.aws/credentials"),
        );
        Self { sections, selected, choice }
    }

    pub fn has_selected(&self) -> bool {
        self.sections.contains_key(&format!("profile {}", self.selected))
    }

    pub fn files(&self) -> EnvConfigFiles {
        EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, text_of(&self.sections)).build()
    }
}

fn merged(configs: &[String], credentials: &[String]) -> BTreeMap<String, Section> {
    let mut sections = BTreeMap::<String, Section>::new();
    for (name, section) in configs.iter().flat_map(|text| parse(text)) {
        let name = if name == "default" { "profile default".into() } else { name };
        sections.entry(name).or_default().extend(section);
    }
    for (name, section) in credentials.iter().flat_map(|text| parse(text)) {
        sections.entry(format!("profile {name}")).or_default().extend(section);
    }
    for (name, section) in &mut sections {
        section.retain(|_, value| !value.is_empty());
        if let Some(name) = name.strip_prefix("profile ") {
            leave_one_source(name, section);
        }
    }
    sections
}

/// Keys come first in the peers. Tools that export an SSO session leave them in that session's profile.
fn leave_one_source(name: &str, profile: &mut Section) {
    if profile.contains_key("aws_access_key_id") {
        let others = ["credential_process", "credential_source", "login_session", "web_identity_token_file"];
        profile.retain(|key, _| !key.starts_with("sso_") && !others.contains(&key.as_str()));
        if profile.contains_key("role_arn") {
            profile.entry("source_profile".into()).or_insert_with(|| name.into());
        }
    }
    // The session has these two, and the peers let a profile repeat them.
    if profile.contains_key("sso_session") {
        profile.retain(|key, _| key != "sso_start_url" && key != "sso_region");
    }
}

fn parse(text: &str) -> Vec<(String, Section)> {
    let mut sections: Vec<(String, Section)> = Vec::new();
    // The last key, if it had no value of its own, so that indented lines belong to it.
    let mut parent: Option<String> = None;
    for line in text.lines() {
        let content = line.trim();
        if content.starts_with(['#', ';']) {
            continue;
        }
        let header = content.split(['#', ';']).next().unwrap_or_default().trim_end();
        if let Some(name) = header.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sections.push((name.split_whitespace().collect::<Vec<_>>().join(" "), Section::new()));
            parent = None;
            continue;
        }
        let (Some((_, section)), Some((key, value))) = (sections.last_mut(), setting(content)) else { continue };
        if line.starts_with([' ', '\t'])
            && let Some(nested) = parent.as_ref().and_then(|key| section.get_mut(key))
        {
            _ = write!(nested, "\n  {key} = {value}");
            continue;
        }
        parent = if value.is_empty() { Some(key.clone()) } else { None };
        section.insert(key, value.into());
    }
    sections
}

fn setting(line: &str) -> Option<(String, &str)> {
    let end = [" #", " ;", "\t#", "\t;"].iter().filter_map(|comment| line.find(comment)).min();
    let (key, value) = line[..end.unwrap_or(line.len())].split_once(['=', ':'])?;
    let (key, value) = (key.trim().to_lowercase(), value.trim());
    let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    if key.is_empty() || key.starts_with('[') {
        return None;
    }
    Some((key, unquoted.unwrap_or(value)))
}

fn text_of(sections: &BTreeMap<String, Section>) -> String {
    let mut text = String::new();
    for (name, section) in sections {
        _ = writeln!(text, "[{name}]");
        section.iter().for_each(|(key, value)| _ = writeln!(text, "{key} = {value}"));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tidied(config: &str, credentials: &str) -> String {
        text_of(&merged(&[config.into()], &[credentials.into()]))
    }

    #[test]
    fn untidy_lines_mean_what_they_do_to_the_peers() {
        let config = "stray\r\n [default] # ours\r\n  Region: 'eu-west-1' ; near\r\n  output=\r\n[services s]\ns3 =\n\tendpoint_url = http://a#b\n[oops";
        let tidy = "[profile default]\nregion = eu-west-1\n[services s]\ns3 = \n  endpoint_url = http://a#b\n";
        assert_eq!(tidied(config, ""), tidy);
    }

    #[test]
    fn keys_come_before_a_profiles_other_sources() {
        let config = "[profile a]\nsso_session = s\ncredential_process = p\nrole_arn = r";
        let tidy = "[profile a]\naws_access_key_id = k\nrole_arn = r\nsource_profile = a\n";
        assert_eq!(tidied(config, "[a]\naws_access_key_id = k"), tidy);
    }
}
