//! The groups of `graph -split`, for people and as JSON.

use serde_json::{Value as Json, json};
use terrane_analysis::{Crossing, Split, StateGroup};
use terrane_base::plural;

use super::diagnostics::range;
use super::style::{Ink, Palette, inert_line, put};

pub fn render(Split { groups, crossings }: &Split, palette: Palette) -> String {
    let mut out = match groups.len() {
        0 => return "The configuration has no resources.\n".to_owned(),
        1 => "These resources are too closely tied to be worth splitting.\n".to_owned(),
        count => format!(
            "{count} groups could live in separate states, with {} between them. Each needs only groups above it.\n",
            plural(crossings.len(), "reference")
        ),
    };
    for (position, group) in groups.iter().enumerate() {
        let (blocks, stored) = (plural(group.blocks.len(), "resource"), plural(instances(group), "instance"));
        put!(
            out,
            "\n{} {blocks}, {stored} in the state\n",
            palette.paint(Ink::Bold, format_args!("Group {}:", position + 1))
        );
        for (block, count) in &group.blocks {
            put!(out, "  {block}{}\n", if *count > 1 { format!(" ({count})") } else { String::new() });
        }
        let [start, end] = [position, position + 1].map(|group| crossings.partition_point(|it| it.from < group));
        for needs in crossings[start..end].chunk_by(|a, b| a.to == b.to) {
            put!(out, "  {}\n", palette.paint(Ink::Cyan, format_args!("Needs of group {}:", needs[0].to + 1)));
            for Crossing { needed, user, is_order, span, .. } in needs {
                let place = span.as_ref().map(|span| format!(" ({span})")).unwrap_or_default();
                let line = format!("{needed}, {} {user}{place}", if *is_order { "to come before" } else { "for" });
                put!(out, "    {}\n", inert_line(&line));
            }
        }
    }
    out
}

pub fn to_json(split: &Split) -> Json {
    let group = |group: &StateGroup| {
        let resources = group.blocks.iter().map(|(block, count)| json!({"address": block, "instances": count}));
        json!({"resources": resources.collect::<Json>(), "instances": instances(group)})
    };
    let crossing = |it: &Crossing| {
        json!({
            "from_group": it.from,
            "to_group": it.to,
            "user": it.user,
            "needs": it.needed,
            "kind": if it.is_order { "order" } else { "value" },
            "range": it.span.as_ref().map(range),
        })
    };
    json!({
        "format_version": "1.0",
        "groups": split.groups.iter().map(group).collect::<Json>(),
        "references": split.crossings.iter().map(crossing).collect::<Json>(),
    })
}

fn instances(group: &StateGroup) -> usize {
    group.blocks.iter().map(|(_, count)| count).sum()
}
