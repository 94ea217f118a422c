//! Harm that a plan is known to do, as plain data, and the user's consent to it.
//!
//! The engine finds no hazard itself. It only keeps the rule that a plan is not applied while one is not accepted.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use terrane_base::Diagnostic;
use terrane_base::addr::{InstanceAddr, Target};

use super::{Place, Plan};

/// It names addresses and ids, and never a sensitive value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hazard {
    pub code: HazardCode,
    pub address: InstanceAddr,
    pub explanation: String,
    /// How to avoid the harm. A command goes on a line of its own, indented by two spaces.
    pub ways_out: Vec<String>,
    pub at: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HazardCode {
    Remade,
    InDoubt,
    Guarded,
    SameObject,
    ImportedAndReplaced,
}

impl HazardCode {
    pub const ALL: [Self; 5] =
        [Self::Remade, Self::InDoubt, Self::Guarded, Self::SameObject, Self::ImportedAndReplaced];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Remade => "remade",
            Self::InDoubt => "in-doubt",
            Self::Guarded => "guarded",
            Self::SameObject => "same-object",
            Self::ImportedAndReplaced => "imported-and-replaced",
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Remade => "An object would be destroyed, and its equal made at another address",
            Self::InDoubt => "An object may exist already, and would be made again",
            Self::Guarded => "An object that had prevent_destroy would be destroyed",
            Self::SameObject => "An object that is to stay would be destroyed",
            Self::ImportedAndReplaced => "An object would be imported, and then destroyed",
        }
    }
}

impl fmt::Display for HazardCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Consent to the hazards of one code: `CODE`, or `CODE:ADDRESS` for those within a module, resource or instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Acceptance {
    pub code: HazardCode,
    pub within: Option<Target>,
}

impl FromStr for Acceptance {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let invalid = |detail: String| {
            Diagnostic::error("invalid-accept", format!("Invalid -accept {text:?}"))
                .detail(detail)
                .help("Give CODE or CODE:ADDRESS, as the plan shows them under each hazard.")
        };
        let (name, address) = match text.split_once(':') {
            Some((name, address)) => (name, Some(address)),
            None => (text, None),
        };
        let Some(code) = HazardCode::ALL.into_iter().find(|code| code.as_str() == name) else {
            let codes = HazardCode::ALL.map(HazardCode::as_str);
            return Err(invalid(format!("The codes of hazards are {}.", codes.join(", "))).suggest(name, codes));
        };
        let within = address.map(str::parse::<Target>).transpose();
        let within =
            within.map_err(|error| invalid(format!("What follows the code is no address: {}.", error.reason)))?;
        Ok(Self { code, within })
    }
}

impl Hazard {
    /// The flag that accepts this hazard alone, quoted for a shell.
    pub fn flag(&self) -> String {
        let word = format!("{}:{}", self.code, self.address);
        if word.contains('[') {
            return format!("-accept='{}'", word.replace('\'', "'\\''"));
        }
        format!("-accept={word}")
    }

    pub fn is_covered_by(&self, acceptances: &[Acceptance]) -> bool {
        acceptances.iter().any(|acceptance| {
            acceptance.code == self.code && acceptance.within.as_ref().is_none_or(|it| it.contains(&self.address))
        })
    }
}

impl Plan {
    pub fn unaccepted_hazards(&self) -> impl Iterator<Item = &Hazard> {
        self.hazards.iter().filter(|hazard| !hazard.is_covered_by(&self.accepted))
    }

    /// For a person who has seen the hazards and said yes.
    pub fn accept_all_hazards(&mut self) {
        self.accepted = HazardCode::ALL.map(|code| Acceptance { code, within: None }).into();
    }

    /// One error for each code that has a hazard which nobody has accepted.
    pub(crate) fn refusals_for_hazards(&self) -> impl Iterator<Item = Diagnostic> {
        const NAMED: usize = 10;
        HazardCode::ALL.into_iter().filter_map(|code| {
            let hazards: Vec<_> = self.unaccepted_hazards().filter(|hazard| hazard.code == code).collect();
            let first = hazards.first()?;
            let mut list = String::new();
            for hazard in hazards.iter().take(NAMED) {
                let place = hazard.at.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
                list += &format!("\n  {}{place}", hazard.address);
            }
            if hazards.len() > NAMED {
                list += &format!("\n  ... and {} more", hazards.len() - NAMED);
            }
            let mut error = Diagnostic::error("hazard", code.summary())
                .detail(format!("Nothing of this plan was applied, because of the hazard `{code}` at:{list}"))
                .about(&first.address);
            error.help.clone_from(&first.ways_out);
            Some(error.help(format!(
                "If it is meant, give the plan or the apply {}, or -accept={code} for all.",
                first.flag()
            )))
        })
    }
}
