//! The fixes that move objects: `fix moves`, `fix for-each` and `fix keys`.

use terrane_base::addr::Target;
use terrane_base::{Diagnostics, Name};
use terrane_unstick::fix::{self, Placing, Proposal, Workbench};

use super::{Changes, Saving};
use crate::cli::{Command, Context, Flag, Handler, Outcome, declare_flags, flags};
use crate::commands::state::address;
use crate::run::options;

pub const MOVES: Command = Command {
    name: "fix moves",
    summary: "Write moved blocks for objects that were renamed, re-keyed or moved into a module",
    operands: "",
    about: "Pairs what the plan destroys with what it creates, through chains of dependents, and writes the moves to \
            moved.tf. It never guesses between equal candidates, and writes nothing that could harm another workspace.",
    example: "terrane fix moves -write",
    run: &Handler::<Flags>(|cx, flags| run(cx, flags, fix::moves)),
};

pub const FOR_EACH: Command = Command {
    name: "fix for-each",
    summary: "Turn count into for_each, and keep the objects",
    operands: "ADDRESS",
    about: "Keys the instances of a resource or module call by the elements of the list that it counts, rewrites the \
            references to it, and writes moves from what the state holds at each index.",
    example: "terrane fix for-each -write aws_s3_bucket.this",
    run: &Handler::<Flags>(|cx, flags| run(cx, flags, |bench, placing| fix::for_each(bench, &target(cx)?, placing))),
};

pub const KEYS: Command = Command {
    name: "fix keys",
    summary: "Key a block by what a first plan knows, and keep the objects",
    operands: "ADDRESS",
    about: "Re-keys a for_each or count that only an apply can know by the upstream block's own keys, or by a known \
            attribute of each element, and writes the moves. Old and new keys must pair one to one.",
    example: "terrane fix keys -write module.cert.aws_route53_record.validation",
    run: &Handler::<Flags>(|cx, flags| run(cx, flags, |bench, placing| fix::keys(bench, &target(cx)?, placing))),
};

declare_flags! {
    struct Flags {
        saving: Saving,
        in_state: bool = Flag::switch(
            "in-state",
            "Make the moves in this state, and write no `moved` block: for code that several states share.",
        ),
        variables: flags::Variables,
        walk: options::Walk,
        locking: flags::Locking,
    }
}

pub(super) fn target(cx: &Context) -> Result<Target, Diagnostics> {
    Ok(address(&cx.args.operands[0])?)
}

fn run(
    cx: &Context,
    flags: &Flags,
    propose: impl FnOnce(&Workbench<'_>, Placing<'_>) -> Result<Proposal, Diagnostics>,
) -> Outcome {
    let Flags { saving, in_state, variables, walk, locking } = flags.clone();
    let changes = if in_state { Changes::FilesAndState } else { Changes::Files };
    super::run(cx, &super::Flags { saving, variables, walk, locking }, changes, |bench, backend| {
        let others = || {
            let names = backend.workspaces()?.into_iter().filter(|name| *name != backend.description.workspace);
            let read = |name: String| Ok(backend.workspace(&name)?.read()?.map(|state| (Name::from(name), state)));
            names.map(read).filter_map(Result::transpose).collect()
        };
        propose(bench, if in_state { Placing::InState } else { Placing::Blocks(&others) })
    })
}
