//! Properties of random values, and the bytes of the two stored forms.

mod random;

use fastrand::Rng;
use random::{Extras, any_type, value_of};
use terrane_value::{Defaults, MAX_DEPTH, Marks, Number, Path, Type, Value, convert, json, msgpack, unify};

fn for_random_values(extras: Extras, check: impl Fn(&Value, &Type, &mut Rng)) {
    for seed in 0..1500 {
        let mut random = Rng::with_seed(seed);
        let ty = any_type(&mut random, 3);
        check(&value_of(&mut random, &ty, extras), &ty, &mut random);
    }
}

#[test]
fn values_survive_json() {
    for_random_values(Extras::None, |value, ty, _| {
        for ty in [ty, &Type::Dynamic] {
            assert_eq!(&json::decode(&json::encode(value, ty).unwrap(), ty).unwrap(), value);
        }
        assert_eq!(&serde_json::from_str::<Type>(&serde_json::to_string(ty).unwrap()).unwrap(), ty);
    });
}

#[test]
fn values_and_refinements_survive_msgpack() {
    for_random_values(Extras::Unknowns, |value, ty, _| {
        for ty in [ty, &Type::Dynamic] {
            assert_eq!(&msgpack::decode(&msgpack::encode(value, ty).unwrap(), ty).unwrap(), value);
        }
    });
}

#[test]
fn damaged_msgpack_gives_an_error_or_a_value_of_the_type() {
    for_random_values(Extras::Unknowns, |value, ty, random| {
        let mut bytes = msgpack::encode(value, ty).unwrap();
        let at = random.usize(..bytes.len());
        assert!(msgpack::decode(&bytes[..at], ty).is_err());
        bytes[at] = random.u8(..);
        assert!(msgpack::decode(&bytes, ty).ok().is_none_or(|value| value.ty().conforms_to(ty)));
    });
}

#[test]
fn a_length_that_an_unknown_claims_in_msgpack_allocates_nothing() {
    let exactly_a_million = b"\xc7\x0f\x0c\x83\x01\xc2\x05\xce\x00\x0f\x42\x40\x06\xce\x00\x0f\x42\x40";
    let value = msgpack::decode(exactly_a_million, &Type::list(Type::String)).unwrap();
    assert_eq!(value.as_unknown().unwrap().refinements.min_length, 1_000_000);
}

#[test]
fn marks_come_off_and_go_back() {
    for_random_values(Extras::Marks, |value, ty, _| {
        let (bare, marks) = value.unmark_deep();
        assert!(!bare.has_marks());
        assert_eq!(&bare.mark_paths(&marks), value);
        assert_eq!(json::encode(value, ty).is_err(), value.has_marks());
        assert_eq!(msgpack::encode(value, ty).is_err(), value.has_marks());
    });
}

#[test]
fn a_conversion_gives_the_type_that_was_asked_for() {
    for_random_values(Extras::Unknowns, |value, ty, random| {
        let other = any_type(random, 2);
        for target in [unify([ty, &other]), Some(other)].into_iter().flatten() {
            assert!(
                convert(value, &target).ok().is_none_or(|value| value.ty().conforms_to(&target)),
                "{value:?} to {target}"
            );
        }
    });
}

#[test]
fn a_conversion_error_points_at_the_part_but_not_into_a_secret() {
    let ty = Type::list(Type::map(Type::Number));
    let map = Value::object([("key", Value::from("x"))]);
    let message = |map: Value| convert(&Value::tuple([map]), &ty).unwrap_err().to_string();
    assert_eq!(message(map.clone()), "at [0].key: a number is required");
    assert_eq!(message(map.with_marks(Marks::SENSITIVE)), "at [0]: a number is required");
}

#[test]
fn defaults_fill_in_absent_and_null_attributes() {
    let element =
        Type::object_with_optional([("port", Type::Number), ("note", Type::String)], ["port".into(), "note".into()]);
    let each = Defaults { values: [("port".into(), Value::number(80))].into(), ..Defaults::default() };
    let defaults = Defaults { children: [("".into(), each)].into(), ..Defaults::default() };
    let given = json::decode_plain(r#"[{}, {"port": null}, {"port": "1", "other": 2}]"#).unwrap();
    assert_eq!(
        convert(&defaults.apply(&given), &Type::list(element)).unwrap().to_string(),
        "[{ note = null, port = 80 }, { note = null, port = 80 }, { note = null, port = 1 }]"
    );
}

#[test]
fn the_stored_forms_have_the_bytes_that_peers_and_providers_read() {
    let ty = Type::object([("a", Type::Dynamic), ("n", Type::Number)]);
    let value = Value::object([("a", Value::from("<")), ("n", Value::number("0.1".parse::<Number>().unwrap()))]);
    assert_eq!(json::encode(&value, &ty).unwrap(), r#"{"a":{"value":"\u003c","type":"string"},"n":0.1}"#);
    assert_eq!(msgpack::encode(&value, &ty).unwrap(), b"\x82\xa1a\x92\xc4\x08\"string\"\xa1<\xa1n\xa30.1");
    let unknown = Value::unknown(Type::String);
    assert_eq!(msgpack::encode(&unknown, &Type::String).unwrap(), b"\xd4\0\0");
    assert_eq!(msgpack::encode(&unknown.refine_not_null(), &Type::String).unwrap(), b"\xc7\x03\x0c\x81\x01\xc2");
}

#[test]
fn whatever_is_shallow_enough_to_write_can_be_read() {
    let check = || {
        let deepest = (0..MAX_DEPTH).fold(Value::from(true), |inner, _| Value::tuple([inner]));
        let ty = &Type::Dynamic;
        assert_eq!(json::decode(&json::encode(&deepest, ty).unwrap(), ty).unwrap(), deepest);
        assert_eq!(msgpack::decode(&msgpack::encode(&deepest, ty).unwrap(), ty).unwrap(), deepest);
        let too_deep = Value::tuple([deepest]);
        assert!(json::encode(&too_deep, ty).is_err() && msgpack::encode(&too_deep, ty).is_err());
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn floats_survive_as_numbers_and_round_as_the_processor_does() {
    let mut random = Rng::with_seed(1);
    for _ in 0..300 {
        let any = f64::from_bits(random.u64(..));
        assert!(Number::from_f64(any).is_none_or(|number| number.to_f64() == any), "{any:e}");
        let (a, b) = (random.f64() * 1e3 - 500.0, random.f64() + 1e-3);
        let [x, y] = [a, b].map(|float| Number::from_f64(float).unwrap());
        assert_eq!((x.add(&y).unwrap().to_f64(), x.divide(&y).unwrap().to_f64()), (a + b, a / b));
        assert_eq!(x.to_string().parse(), Ok(a));
    }
}

#[test]
fn marked_parts_are_never_displayed() {
    let value = json::decode_plain(r#"{"a b": [1, "secret"], "for": null}"#).unwrap();
    let marked = value.mark_paths(&[(Path::root().key("a b").index(1), Marks::SENSITIVE)]);
    assert_eq!(marked.to_string(), r#"{ "a b" = [1, (sensitive value)], "for" = null }"#);
}
