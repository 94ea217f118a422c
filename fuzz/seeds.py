"""First inputs for each target, taken from the conformance cases and the fixtures."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STATE_FIXTURES = ROOT / "crates/terrane-state/tests/it/fixtures"

# A decoder's name, and the input for it.
Seeds = Iterator[tuple[str, str | bytes]]


def case_files() -> Iterator[tuple[str, str]]:
    for case in sorted((ROOT / "conformance/cases").rglob("*.case")):
        yield from re.findall(r"^--- file (\S+)\n(.*?)(?=^--- |\Z)", case.read_text(), re.M | re.S)


def recorded_expressions() -> Iterator[dict[str, object]]:
    for path in sorted((ROOT / "conformance/expressions").glob("*.jsonl")):
        for line in path.read_text().split("\n"):
            if line:
                record = json.loads(line)
                yield {"expr": record["expr"], **record["accept"][0]}


def files() -> Seeds:
    for name, text in case_files():
        if name.endswith((".tf", ".tofu", ".hcl")):
            yield "fmt", text
        for kind in ("tf", "tf.json", "tfvars", "tfvars.json"):
            if name.endswith(f".{kind}"):
                yield kind, text
    thing = 'resource "test_thing" "a" {\n  name = "a"\n  rule { port = 1 }\n}\n'
    dynamic = 'dynamic "member" {\n    for_each = ["x"]\n    content { name = member.value }\n  }'
    override = thing.replace("rule { port = 1 }", dynamic)
    call = 'module "m" {\n  source = "./m"\n  v = test_thing.a.id\n}\n'
    yield "tf", f'{thing}{call}\f{override}\fvariable "v" {{}}\noutput "o" {{ value = var.v }}\n'
    yield "tf.json", '{"resource": {"test_thing": {"a": {"name": "${1}", "rule": [{"port": 1}]}}}}'
    yield "lock", 'provider "a.io/b/c" {\n  version = "1.0.0"\n  constraints = "~> 1.0"\n  hashes = ["h1:a="]\n}\n'
    yield "lock", '# "tofu init"\n'
    yield "tfrc", 'credentials "a.io" { token = "t" }\nhost "a.io" { services = { "modules.v1" = "/m" } }\n'
    yield "tfrc", 'provider_installation {\n  dev_overrides { "a/b" = "/c" }\n  direct { exclude = ["a.io/*/*"] }\n}\n'
    yield "tfrc", '{"plugin_cache_dir": "/a", "credentials_helper": {"h": {"args": ["x"]}}}'


def expressions() -> Seeds:
    string = r'"(?:[^"\\]|\\["\\nt])*"'
    for record in recorded_expressions():
        text = str(record["expr"])
        yield "expression", text + "\n"
        if text.startswith('"'):
            yield "template", text[1:-1]
        for name, arguments in re.findall(rf"(\w+)\(((?:{string}(?:, )?)+)\)", text):
            yield "call", "\f".join([name, *(json.loads(it, strict=False) for it in re.findall(string, arguments))])
    yield "expression", 'convert({}, object({a = optional(list(string), ["b"]), c = optional(map(any))}))'


def stored() -> Seeds:
    for path in sorted(STATE_FIXTURES.glob("*.json")):
        yield "envelope" if "encrypted" in path.name else "state", json.dumps(json.loads(path.read_text()))
    for name, text in case_files():
        if name.endswith(".tfstate"):
            yield "state", text
    journal = (STATE_FIXTURES / "journal-v1.jsonl").read_text()
    yield "journal", journal
    yield "records", "\n".join(journal.splitlines()[1::2])
    yield "records", '[{"remove":{"addr":{"instance":"a.b","deposed":"0000000a"}}},{"last_changes":{"a.b":"c"}}]'
    plan = (ROOT / "crates/terrane-engine/src/planfile/fixtures/v1.plan").read_bytes()
    yield "plan", plan
    yield "plan-body", plan.split(b"\n", 1)[1]


def wire() -> Seeds:
    for record in recorded_expressions():
        if "type" in record and "value" in record:
            yield "json", f"{json.dumps(record['type'])}\n{json.dumps(record['value'])}"
            yield "plain-json", json.dumps(record["value"])
    yield "json", '"dynamic"\n{"value": [1], "type": ["set", "number"]}'
    for type_, value in [
        ('["object",{"a":"string","b":["list","number"]}]', b"\x82\xa1a\xa1x\xa1b\x93\x01\xa31.5\xd4\x00\x00"),
        ('["map",["set","bool"]]', b"\x81\xa1k\x92\xc2\xc3"),
        ('"dynamic"', b'\x92\xc4\x08"number"\xcb\x3f\xf8\x00\x00\x00\x00\x00\x00'),
        ('"string"', b"\xc7\x06\x0c\x82\x01\xc2\x02\xa1p"),
        ('"number"', b"\xc7\x09\x0c\x82\x03\x92\x01\xc3\x04\x92\x05\xc2"),
        ('["list","string"]', b"\xc7\x07\x0c\x83\x01\xc2\x05\x01\x06\x03"),
    ]:
        yield "msgpack", type_.encode() + b"\n" + value
    entry = (ROOT / "crates/terrane-provider/tests/fixtures/schema-cache.v1").read_bytes()
    yield "schema", entry.split(b"\n", 1)[1][4:]
    samples = {
        "number": ["-1.5e300", "0.1", "Inf"],
        "output": ["1|5|unix|/a|grpc|", '{"@level":"warn","@message":"a","b":1}', "2026/01/02 [INFO] a", "panic: a"],
        "address": ['module.a["b\\n"].data.c.d[0]', 'module.a.provider["a.io:1/b/c"].d["e"]', "a.io/b/c", "a.b"],
        "version": [">= 1.2, < 2.0.0-rc.1, != 1.5, ~> 1\nv1.2.3-a.1+b"],
        "module": [
            "../a",
            "a.io/b/c/d//e",
            "github.com/a/b//c?ref=d",
            "git@a.io:b/c.git",
            "s3::https://u:p@a.io/b.zip//c?d=e",
            "a.s3.amazonaws.com/b",
        ],
    }
    yield from ((decoder, text) for decoder, texts in samples.items() for text in texts)


TARGETS = {"files": files, "expressions": expressions, "stored": stored, "wire": wire}
