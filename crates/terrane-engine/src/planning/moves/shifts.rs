//! Instances that change places with each other, which no `moved` block can express.

use terrane_base::addr::{InstanceAddr, InstanceKey};
use terrane_state::State;

use super::Moves;

impl Moves<'_> {
    /// Makes all the moves at once. Each must lead to an address that is free, or that another of them leaves.
    pub fn shift(&mut self, state: &mut State, shifts: &[(InstanceAddr, InstanceAddr)]) {
        let mut under_way = Vec::new();
        for (number, (from, to)) in (1..).zip(shifts) {
            // No configuration and no state file has a negative index.
            let aside = InstanceAddr { key: InstanceKey::Int(-number), ..from.clone() };
            if state.move_instance(from, &aside) {
                under_way.push((self.origins.remove(from).unwrap_or_else(|| from.clone()), aside, to));
            }
        }
        for (origin, aside, to) in under_way {
            if state.move_instance(&aside, to) && origin != *to {
                self.origins.insert(to.clone(), origin);
            }
        }
    }
}
