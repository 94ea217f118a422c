//! Work grows with the instances, and no faster.

use terrane_engine::{Engine, Rounds};
use terrane_provider::testing::Method;
use terrane_state::file;

use crate::world::World;

/// Each local and key calls the provider's `echo`, so its calls count evaluations.
fn work(instances: usize) -> (usize, usize, usize) {
    let mut world = World::new(&format!(
        r#"terraform {{
          required_providers {{
            test = {{ source = "hashicorp/test" }}
          }}
        }}
        locals {{ keys = join(",", range({instances})) }}
        resource "test_thing" "a" {{ for_each = toset(split(",", provider::test::echo(local.keys))) }}
        resource "test_thing" "b" {{
          for_each = toset(split(",", provider::test::echo(local.keys)))
          value    = test_thing.a[each.key].id
        }}"#
    ));
    world.run(Rounds::All);
    let calls = world.cloud.take_calls();
    (calls.iter().filter(|call| call.method == Method::Function).count(), calls.len(), world.records.len())
}

#[test]
fn keys_are_evaluated_once_a_walk_and_calls_and_records_are_linear() {
    let (small, middle, large) = (work(10), work(20), work(200));
    assert_eq!(small.0, large.0);
    assert_eq!(large.1 - small.1, 19 * (middle.1 - small.1));
    assert_eq!(large.2 - small.2, 19 * (middle.2 - small.2));
}

/// The bytes allocated by a plan, its apply, and a second plan from the state's file; and that file's size.
fn allocated(mut world: World) -> ([u64; 3], u64) {
    // With no other thread, this one's count is the whole.
    let engine = Engine { parallelism: 1, ..world.engine() };
    let bytes = |work: &mut dyn FnMut()| allocation_counter::measure(work).bytes_total;
    let (mut plan, mut stored) = (None, Vec::new());
    let planning = bytes(&mut || plan = engine.plan(&world.state, &world.options).plan.into_sound().ok());
    let applying = bytes(&mut || {
        let run = world.run_with(&engine, plan.as_ref().unwrap(), Rounds::All, usize::MAX);
        assert!(!run.diagnostics.has_errors(), "{}", run.diagnostics);
        stored = file::encode(&world.state).unwrap();
    });
    let replanning = bytes(&mut || {
        let plan = engine.plan(&file::decode(&stored, "the state").unwrap(), &world.options).plan;
        assert!(!plan.has_failed() && !plan.has_changes());
    });
    ([planning, applying, replanning], stored.len() as u64)
}

/// Eight times the instances may cost twelve times the bytes, since buffers grow by doubling. A square would be 64.
#[track_caller]
fn assert_linear(shape: impl Fn(usize) -> World) {
    let [(small, _), (large, _)] = [100, 800].map(|size| allocated(shape(size)));
    assert!(small.iter().zip(large).all(|(small, large)| large < 12 * small), "{small:?} grew to {large:?}");
}

fn keys(count: usize) -> String {
    format!("toset([for index in range({count}) : \"k${{index}}\"])")
}

#[test]
fn count_and_for_each_are_linear() {
    assert_linear(|size| World::new(&format!("resource \"test_thing\" \"a\" {{ count = {size} }}")));
    assert_linear(|size| World::new(&format!("resource \"test_thing\" \"a\" {{ for_each = {} }}", keys(size))));
}

#[test]
fn references_to_whole_blocks_are_linear() {
    assert_linear(|size| {
        World::new(&format!(
            r#"resource "test_thing" "a" {{ for_each = {0} }}
            resource "test_thing" "b" {{
              for_each = {0}
              value    = test_thing.a[each.key].id
            }}
            locals {{ all = [for b in test_thing.b : b.id] }}
            resource "test_thing" "c" {{
              count = {size}
              value = "${{element(local.all, count.index)}} of ${{length(local.all)}}"
            }}"#,
            keys(size)
        ))
    });
}

#[test]
fn what_each_instance_makes_of_a_large_list_is_worked_out_once() {
    for pick in [
        "element(test_thing.a[*].id, count.index)",
        "test_thing.a.*.id[count.index]",
        "element(concat(test_thing.a[*].id, [\"\"]), count.index)",
        "flatten([test_thing.a[*].id, []])[count.index]",
        "tolist(local.names)[count.index]",
        "md5(join(\",\", test_thing.a[*].id))",
        "md5(jsonencode(local.names))",
        "{ for at, it in test_thing.a : \"k${at}\" => it.id }[\"k${count.index}\"]",
        "[for group in [count.index % 3] : [for at, it in test_thing.a : it.id if at % 3 == group]][0][0]",
        "(count.index >= 0 ? test_thing.a : [])[count.index].id",
        "split(\",\", \"%{for name in local.names}${name},%{endfor}\")[count.index]",
        "split(\",\", provider::test::echo(join(\",\", local.names)))[count.index]",
        "try([for name in local.names : name.wrong][0], \"none\")",
        "[element(test_thing.a[*].id, count.index), [for at in range(40) : contains(local.names, \"k${at}\")]][0]",
    ] {
        assert_linear(|size| {
            World::new(&format!(
                r#"terraform {{
                  required_providers {{
                    test = {{ source = "hashicorp/test" }}
                  }}
                }}
                locals {{ names = {} }}
                resource "test_thing" "a" {{ count = {size} }}
                resource "test_thing" "b" {{
                  count = {size}
                  value = {pick}
                }}"#,
                keys(size)
            ))
        });
    }
}

#[test]
fn module_instances_are_linear() {
    assert_linear(|size| {
        let mut world = World::new(&format!(
            r#"module "m" {{
              source   = "./m"
              for_each = {}
              name     = each.key
            }}
            output "all" {{ value = {{ for name, it in module.m : name => it.id }} }}"#,
            keys(size)
        ));
        let module = r#"variable "name" {}
            resource "test_thing" "a" { value = var.name }
            resource "test_thing" "b" { value = test_thing.a.id }
            output "id" { value = test_thing.b.id }"#;
        world.write("m/main.tf", module);
        world
    });
}

#[test]
fn a_map_given_to_every_instance_of_a_module_is_converted_checked_and_used_once() {
    assert_linear(|size| {
        let mut world = World::new(&format!(
            r#"locals {{ all = {{ for key in {} : key => {{ name = key }} }} }}
            module "m" {{
              source   = "./m"
              for_each = local.all
              all      = local.all
              own      = {{ key = each.key, all = local.all }}
            }}"#,
            keys(size)
        ));
        let module = r#"variable "all" {
              type = map(object({ name = string, zone = optional(string, "z") }))
              validation {
                condition     = alltrue([for it in var.all : it.zone == "z"])
                error_message = "Wrong zone."
              }
            }
            variable "own" { type = object({ key = string, all = map(object({ name = string, n = optional(number, 1) })) }) }
            locals { zones = { for it in var.all : it.name => it.zone } }
            resource "test_thing" "a" { value = "${local.zones[var.own.key]}${var.own.all[var.own.key].n}" }
            output "names" { value = keys(local.zones) }"#;
        world.write("m/main.tf", module);
        world
    });
}

#[test]
fn a_file_in_an_argument_is_decoded_once() {
    let directory = tempfile::tempdir().unwrap();
    let path = |size| directory.path().join(format!("{size}.json"));
    let template = directory.path().join("names.tftpl");
    std::fs::write(&template, "${[for name in all : upper(name)][at]}").unwrap();
    for size in [100, 800] {
        let names: Vec<_> = (0..size).map(|at| format!("name-{at}")).collect();
        std::fs::write(path(size), format!("{names:?}")).unwrap();
    }
    // An apply does not share a file that has only just been written.
    std::thread::sleep(std::time::Duration::from_millis(40));
    assert_linear(|size| {
        World::new(&format!(
            r#"resource "test_thing" "a" {{
              count = {size}
              value = templatefile({template:?}, {{ all = jsondecode(file({:?})), at = count.index }})
            }}"#,
            path(size)
        ))
    });
}

#[test]
fn thousands_of_errors_are_linear() {
    let wrong_keys = |size| {
        format!(
            r#"locals {{ all = {{ for key in {} : key => key }} }}
            resource "test_thing" "a" {{
              for_each = local.all
              value    = local.all["no${{each.key}}"]
            }}"#,
            keys(size)
        )
    };
    let wrong_reference = |at| format!("resource \"test_thing\" \"r{at}\" {{ value = test_thing.x{at}.id }}\n");
    let wrong_references = |size| (0..size).map(wrong_reference).collect();
    for shape in [&wrong_keys as &dyn Fn(usize) -> String, &wrong_references] {
        let [small, large] = [200, 800].map(|size| {
            let world = World::new(&shape(size));
            let engine = Engine { parallelism: 1, ..world.engine() };
            let plan = || assert!(engine.plan(&world.state, &world.options).diagnostics.len() >= size);
            allocation_counter::measure(plan).bytes_total
        });
        assert!(large < 6 * small, "{small} grew to {large}");
    }
}

#[test]
fn rounds_are_linear() {
    assert_linear(|size| {
        World::new(&format!(
            r#"resource "test_thing" "a" {{ count = {size} }}
            resource "test_thing" "b" {{ for_each = toset(test_thing.a[*].id) }}"#
        ))
    });
}

/// Each object lists all the blocks before it, so the state of a chain grows with the square of its length.
#[test]
fn blocks_cost_no_more_than_the_state_that_they_make() {
    let link = |at: usize| format!("resource \"test_thing\" \"r{}\" {{ value = test_thing.r{at}.id }}\n", at + 1);
    let chain = |size| format!("resource \"test_thing\" \"r0\" {{}}\n{}", (0..size).map(link).collect::<String>());
    let [(small, small_state), (large, large_state)] = [50, 400].map(|size| allocated(World::new(&chain(size))));
    let is_within = |(small, large): (&u64, u64)| large * small_state <= small * large_state;
    assert!(small.iter().zip(large).all(is_within), "{small:?} for {small_state} grew to {large:?} for {large_state}");
}

#[test]
fn a_chain_of_locals_cannot_nest_a_value_without_bound() {
    let chain: String = (1..600).map(|level| format!("l{level} = [local.l{}]\n", level - 1)).collect();
    assert_eq!(World::new(&format!("locals {{\nl0 = 0\n{chain}}}")).refusal()[0].code.as_str(), "value-too-deep");
}
