//! Seeded configurations that mix every reason to wait. However a run is cut into commands, and whatever fails on the
//! way, it ends, does nothing twice, and replaces nothing that did not have to be.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;
use terrane_base::Code;
use terrane_engine::{Acceptance, Action, Cause, Ending, HazardCode, Rounds};
use terrane_provider::testing::{Failure, Method};
use terrane_state::Record;

use crate::properties::{Seed, seeds};
use crate::world::{World, summary};

/// How a block depends on an earlier one.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Tie {
    /// Its provider's region is not known while the other changes, and is always the same.
    Settings,
    /// It looks the other up by name.
    Lookup,
    /// A read behind `depends_on`, which always gives the same, would replace it.
    DelayedRead,
    /// So would a file, whose path comes from the other.
    File,
    /// An update for the other's result turns out to be a replacement.
    Sudden,
    /// Its keys come from the other.
    Keys,
}

const TIES: [Tie; 6] = [Tie::Settings, Tie::Lookup, Tie::DelayedRead, Tie::File, Tie::Sudden, Tie::Keys];

struct Block {
    tie: Option<(Tie, usize)>,
    value: usize,
    generation: usize,
}

fn configuration(blocks: &[Block], file: &Path) -> String {
    let mut text = String::new();
    for (number, Block { tie, value, generation }) in blocks.iter().enumerate() {
        let (mut extra, mut value, mut forcing) = (String::new(), value.to_string(), String::new());
        if let Some((tie, other)) = *tie {
            let other = format!("test_thing.r{other}");
            let output = format!("{other}[0].output");
            let data = format!("data \"test_lookup\" \"d{number}\"");
            match tie {
                Tie::Settings => {
                    let region = format!("{output} == \"\" ? \"east\" : \"west\"");
                    _ = writeln!(
                        text,
                        "provider \"test\" {{\nalias = \"p{number}\"\ntoken = \"guess\"\nregion = {region}\n}}"
                    );
                    extra = format!("provider = test.p{number}\n");
                }
                Tie::Lookup => {
                    _ = writeln!(text, "locals {{ n{number} = {other}[0].name }}");
                    _ = writeln!(text, "{data} {{\nname = local.n{number}\ninput = \"required\"\n}}");
                    value += &format!("${{data.test_lookup.d{number}.name}}");
                }
                Tie::DelayedRead => {
                    _ = writeln!(text, "{data} {{\ninput = \"same\"\ndepends_on = [{other}]\n}}");
                    forcing = format!("${{data.test_lookup.d{number}.output}}");
                }
                Tie::File => forcing = format!("${{filemd5({other}[0].tags.path)}}"),
                Tie::Sudden => value = format!("!{value}${{{output}}}"),
                Tie::Keys => extra = format!("count = {output} == \"\" ? 0 : 1\n"),
            }
        }
        if !extra.starts_with("count") {
            extra += "count = 1\n";
        }
        _ = writeln!(
            text,
            "resource \"test_thing\" \"r{number}\" {{\n{extra}name = \"r{number}\"\nvalue = \"{value}\"\n\
             force_new = \"{generation}{forcing}\"\ntags = {{ path = {file:?} }}\n}}"
        );
    }
    text
}

/// Applies until a command says that the run is finished. Gives how often each object was created or updated.
fn converge(world: &mut World, rng: &mut Rng, met: &mut BTreeSet<&'static str>) -> BTreeMap<String, usize> {
    let mut writes = BTreeMap::new();
    for _ in 0..60 {
        let mut planned = world.try_plan();
        if planned.diagnostics.iter().any(|found| found.is_error() && found.code == Code::RiskyReplacement) {
            let replaced = planned.plan.changes.iter().filter(|change| change.action == Action::DeleteThenCreate);
            world.options.replace = replaced.map(|change| change.addr.instance.clone()).collect();
            planned = world.try_plan();
            world.options.replace.clear();
        }
        assert!(!planned.plan.has_failed(), "{}", planned.diagnostics);
        met.extend(planned.plan.deferred.iter().filter_map(|deferred| match deferred.cause {
            Cause::Settings { .. } => Some("settings"),
            Cause::Error { .. } => Some("error"),
            Cause::Read { ref waits_for, .. } if waits_for[0].contains("filemd5") => Some("file"),
            Cause::Read { .. } => Some("read"),
            _ => None,
        }));
        if rng.u8(..4) == 0 {
            let method = [Method::Create, Method::Update, Method::Delete][rng.usize(..3)];
            world.cloud.fail(method, &format!("r{}", rng.usize(..6)), Failure::Error);
        }
        let plan = planned.plan.into_sound().unwrap();
        let mut objects = world.cloud.objects();
        let run = world.run_with(&world.engine(), &plan, Rounds::All, rng.usize(..3));
        world.cloud.heal();
        for found in run.diagnostics.iter() {
            let is_expected = found.code == Code::RiskyReplacement || found.detail.contains("as the test asked");
            assert!(!found.is_error() || is_expected, "{found}");
        }
        if run.rounds == 1 && run.ending == Ending::Declined && plan.deferred.is_empty() {
            met.insert("postponed");
        }
        for record in &world.records {
            let Record::Set { addr, object, .. } = record else { continue };
            let (Some(id), true) = (object.id(), addr.instance.resource.is_managed()) else { continue };
            let now = world.cloud.objects().remove(&id);
            if objects.remove(&id) != now || now.is_none() {
                *writes.entry(addr.instance.resource.name.to_string()).or_default() += 1;
            }
        }
        let managed = world.state.objects().filter(|(addr, _)| addr.instance.resource.is_managed());
        let stored: BTreeSet<_> = managed.filter_map(|(_, object)| object.id()).collect();
        assert_eq!(stored, world.cloud.objects().into_keys().collect(), "the state and the cloud differ");
        world.state = serde_json::from_str(&serde_json::to_string(&world.state).unwrap()).unwrap();
        if run.ending == Ending::Finished {
            return writes;
        }
    }
    panic!("the run does not end");
}

#[test]
fn a_run_ends_and_does_nothing_twice_whatever_it_waits_for() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut met = BTreeSet::new();
    for seed in seeds().map(Seed) {
        let mut rng = Rng::with_seed(seed.0 + (5 << 32));
        let mut blocks = vec![Block { tie: None, value: 0, generation: 0 }];
        let mut world = World::default();
        world.options.accept = vec![Acceptance { code: HazardCode::Unverified, within: None }];
        for _ in 0..4 {
            let before = world.cloud.objects();
            let mut may_be_replaced = BTreeSet::new();
            for _ in 0..rng.usize(1..3) {
                let number = rng.usize(..blocks.len());
                if rng.bool() {
                    blocks[number].value += 1;
                } else {
                    blocks[number].generation += 1;
                    may_be_replaced.insert(number);
                }
                let tie = Some((TIES[rng.usize(..TIES.len())], rng.usize(..blocks.len())));
                blocks.push(Block { tie, value: 0, generation: 0 });
            }
            world.write("main.tf", &configuration(&blocks, file.path()));
            let writes = converge(&mut world, &mut rng, &mut met);
            assert!(writes.values().all(|count| *count <= 1), "done twice: {writes:?}");
            assert_eq!(world.cloud.names().len(), blocks.len());
            assert!(!world.plan().has_changes(), "{:?}", summary(&world.plan()));
            for id in before.keys().filter(|id| !world.cloud.objects().contains_key(*id)) {
                let number: usize = id[1..id.find('-').unwrap()].parse().unwrap();
                let is_sudden = matches!(blocks[number].tie, Some((Tie::Sudden, _)));
                assert!(may_be_replaced.contains(&number) || is_sudden, "{id} was replaced for nothing");
            }
        }
    }
    assert_eq!(met, ["error", "file", "postponed", "read", "settings"].into());
}
