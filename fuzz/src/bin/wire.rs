//! What providers, registries and command lines send: values, schemas, the handshake, addresses and versions.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use terrane_base::addr::{
    BlockAddr, InstanceAddr, ModuleInstance, ModulePath, OPENTOFU_REGISTRY, ProviderConfigAddr, ProviderSource,
    ResourceAddr, Target,
};
use terrane_config::{Constraints, Version};
use terrane_fuzz::Decoder::{Bytes, Text};
use terrane_fuzz::{dispatch, reads_back, split_line};
use terrane_provider::plugin::fuzzing;
use terrane_value::{Number, Type, Value, json, msgpack};

fuzz_target!(|input: &[u8]| -> Corpus {
    dispatch(
        input,
        &[
            ("msgpack", Bytes(|bytes| typed(bytes, |bytes, ty| msgpack::decode(bytes, ty).ok()))),
            ("json", Bytes(|bytes| typed(bytes, |bytes, ty| json::decode(str::from_utf8(bytes).ok()?, ty).ok()))),
            ("plain-json", Text(|text| json::decode_plain(text).iter().for_each(|it| written_back(it, it.ty())))),
            ("number", Text(|text| _ = text.parse::<Number>().map(|number| number.to_string()))),
            ("schema", Bytes(fuzzing::schema)),
            ("output", Text(fuzzing::printed_line)),
            ("address", Text(address)),
            ("version", Text(version)),
            ("module", Text(terrane_install::fuzzing::module_source)),
        ],
    )
});

/// A line with a type, then a value of it.
fn typed(bytes: &[u8], decode: fn(&[u8], &Type) -> Option<Value>) {
    let (ty, rest) = split_line(bytes);
    let Some(ty) = str::from_utf8(ty).ok().and_then(|text| json::decode_type(text).ok()) else { return };
    if let Some(value) = decode(rest, &ty) {
        written_back(&value, &ty);
    }
}

fn written_back(value: &Value, ty: &Type) {
    if let Ok(bytes) = msgpack::encode(value, ty) {
        msgpack::decode(&bytes, ty).expect("its own msgpack");
    }
    if let Ok(text) = json::encode(value, ty) {
        json::decode(&text, ty).expect("its own JSON");
    }
}

fn address(text: &str) {
    reads_back::<Target>(text);
    reads_back::<ModulePath>(text);
    reads_back::<ModuleInstance>(text);
    reads_back::<BlockAddr>(text);
    reads_back::<ResourceAddr>(text);
    reads_back::<InstanceAddr>(text);
    reads_back::<ProviderSource>(text);
    reads_back::<ProviderConfigAddr>(text);
    _ = ProviderConfigAddr::parse_instance(text);
    _ = ProviderSource::parse(text, OPENTOFU_REGISTRY);
}

fn version(text: &str) {
    let (constraints, version) = text.split_once('\n').unwrap_or((text, text));
    _ = Constraints::parse_for_module(constraints);
    if let (Some(constraints), Some(version)) = (reads_back::<Constraints>(constraints), reads_back::<Version>(version))
    {
        constraints.allows(&version);
    }
}
