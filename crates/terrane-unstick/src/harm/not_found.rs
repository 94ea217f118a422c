//! `not-found`: an object was read as gone, by a provider that may have looked in another account or region.

use terrane_engine::{Engine, Hazard, HazardCode, NotFound, Plan};

use super::{hazard, place_of};
use crate::shell;

pub(super) fn hazards(engine: &Engine, plan: &Plan) -> Vec<Hazard> {
    plan.evaluated.not_found.iter().map(|lost| explain(engine, lost)).collect()
}

fn explain(engine: &Engine, NotFound { addr, stand_in }: &NotFound) -> Hazard {
    let (explanation, remedy) = match stand_in {
        Some(stand_in) => (
            format!("{addr} was made through {}, and {} cannot find it.", stand_in.absent, stand_in.present),
            "Name a configuration for the account and region that it was made in, or put its provider block back.",
        ),
        None => (
            format!("{addr} was not found, but its provider's settings are not known, so it fell back on defaults."),
            "Apply what those settings wait for first, or give them known values.",
        ),
    };
    let forget =
        format!("If it is gone, or is to be left running:\n  terrane state rm {}", shell::word(addr.to_string()));
    Hazard {
        ways_out: vec![remedy.to_owned(), forget],
        ..hazard(HazardCode::NotFound, addr, explanation, place_of(engine, addr))
    }
}
