//! `imported-and-replaced`: an object is imported in order to keep it, and the same plan destroys it.

use terrane_engine::{Change, Engine, Hazard, HazardCode, Plan};
use terrane_value::arguments_of;

use super::{hazard, place_of};

pub(super) fn hazards(engine: &Engine, plan: &Plan) -> Vec<Hazard> {
    let replaced = plan.changes.iter().filter(|change| change.importing.is_some() && change.action.destroys());
    replaced.map(|change| explain(engine, change)).collect()
}

fn explain(engine: &Engine, change: &Change) -> Hazard {
    let addr = &change.addr.instance;
    let forcing = arguments_of(&change.replace_paths);
    let (cause, remedy);
    if forcing.is_empty() {
        cause = "-replace or a trigger asks for that".to_owned();
        remedy = "To keep it, import it in a run that replaces nothing.".to_owned();
    } else {
        let names = forcing.join(", ");
        cause = format!("the configuration differs from it in {names}");
        remedy = format!(
            "To keep it, make the arguments match the object, or add to its block:\n  lifecycle {{ ignore_changes = [{names}] }}"
        );
    }
    let explanation = format!("{addr} would be imported and then replaced, because {cause}.");
    let wrong_object = "If the `import` block is meant for another environment, remove it or limit it with `for_each`.";
    Hazard {
        ways_out: vec![remedy, wrong_object.to_owned()],
        ..hazard(HazardCode::ImportedAndReplaced, addr, explanation, place_of(engine, addr))
    }
}
