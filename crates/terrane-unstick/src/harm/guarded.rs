//! `guarded`: a block that had `prevent_destroy` is gone, and its guard with it.

use terrane_base::addr::{BlockAddr, ModulePath};
use terrane_config::Config;
use terrane_engine::{Action, Change, Hazard, HazardCode, Plan};
use terrane_state::State;

use super::hazard;

pub(super) fn hazards(config: &Config, plan: &Plan) -> Vec<Hazard> {
    let destroys = plan.changes.iter().filter(|it| it.action == Action::Delete && it.addr.deposed.is_none());
    destroys.filter(|it| has_lost_guard(config, &plan.prior_state, &it.addr.instance.block())).map(explain).collect()
}

pub(crate) fn has_lost_guard(config: &Config, state: &State, block: &BlockAddr) -> bool {
    state.notes.guarded.contains(block) && config.resource(block).is_none() && !is_removed(config, block)
}

/// Whether a `removed` block says what is to become of it.
fn is_removed(config: &Config, block: &BlockAddr) -> bool {
    let calls = block.module.calls();
    (0..=calls.len()).any(|depth| {
        let holder: ModulePath = calls[..depth].iter().cloned().collect();
        let within = BlockAddr { module: calls[depth..].iter().cloned().collect(), resource: block.resource.clone() };
        config.module(&holder).is_some_and(|module| module.removed.iter().any(|it| it.from.value.touches(&within)))
    })
}

fn explain(change: &Change) -> Hazard {
    let addr = &change.addr.instance;
    let block = change.addr.instance.block();
    let explanation = format!(
        "{block} had `prevent_destroy` when it was last applied. Its block is now gone, so {addr} would be destroyed."
    );
    let ways_out = vec![
        "If it was deleted by mistake, put the block back. If it was renamed:\n  terrane fix moves".to_owned(),
        format!(
            "To say what is to become of it, add this to the root module, with `true` to destroy it:\n  removed {{\n    \
             from = {block}\n    lifecycle {{\n      destroy = false\n    }}\n  }}"
        ),
    ];
    Hazard { ways_out, ..hazard(HazardCode::Guarded, addr, explanation, None) }
}
