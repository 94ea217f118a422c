"""Checks of one backend each: stores that misbehave, ways to sign in, and encryption."""

import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qs, unquote

from .directory import HELD, Directory, started_by, until
from .servers import AZURE_KEY, Store, aws
from .web import Reply, Request, StateServer, json_reply, serve

DENIED = Reply(403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")


def vanishes(store: Store, key: str) -> None:
    """What is done while the store is gone is kept locally, and the next run stores it."""
    assert store.relay
    ours = Directory("terrane", store, key).init()
    run = ours.hold(2)
    with store.relay.answering(lambda _: None):
        ours.release()
        ours.finish(run, 1, "errored.tfstate")
    ours.run("plan -detailed-exitcode", None, "errored.tfstate")
    assert len(ours.instances("item")) == 2 and not (ours.path / "errored.tfstate").exists()


def silent(store: Store, key: str) -> None:
    """A silent store is named, and two interrupts end the run with nothing lost."""
    assert store.relay
    ours, back = Directory("terrane", store, key).init(), threading.Event()
    run = ours.hold(2)
    assert run.stdout

    def never(_: Request) -> None:
        back.wait()

    with store.relay.answering(never):
        ours.release()
        assert any("Still waiting for" in line and "s3://states" in line for line in run.stdout)
        run.send_signal(signal.SIGINT)
        run.send_signal(signal.SIGTERM)
        ours.finish(run, 1, "errored.tfstate")
        back.set()
    ours.run("state push errored.tfstate")
    assert len(ours.instances("item")) == 2 and ours.instances("last")


def silent_at_init(store: Store, key: str) -> None:
    """`init` says that it waits for the store, and goes on when that answers."""
    relay, back = store.relay, threading.Event()
    assert relay
    ours = Directory("terrane", store, key)
    with relay.answering(lambda request: relay.forward(request) if back.wait() else None):
        run = ours.start("init")
        assert run.stdout and any("Still waiting for the workspaces" in line for line in run.stdout)
        back.set()
        ours.finish(run)


def frozen_provider(store: Store, key: str) -> None:
    """A provider that stops answering is named, and two interrupts end both it and the run, with nothing lost."""
    ours = Directory("terrane", store, key, HELD + AFTER_THE_HOLD).init()
    run = ours.hold(2)
    assert run.stdout
    until(lambda: "first" in ours.run("state list"), "the provider's first object")
    for process in started_by(run):
        with suppress(OSError):
            if "terraform-provider" in os.readlink(f"/proc/{process}/exe"):
                os.kill(process, signal.SIGSTOP)
    ours.release()
    assert any("Still waiting for" in line and "hashicorp/random to answer" in line for line in run.stdout)
    run.send_signal(signal.SIGINT)
    assert any("Interrupt again" in line for line in run.stdout)
    run.send_signal(signal.SIGINT)
    ours.finish(run, 1)
    until(lambda: not started_by(run), "the provider to end", 20)
    ours.run("apply -auto-approve -var n=2", says="1 added, 0 changed, 0 destroyed")


AFTER_THE_HOLD = """
resource "random_pet" "first" {}
resource "random_pet" "later" { prefix = terraform_data.last.id }
"""


def late_digest(store: Store, key: str) -> None:
    """A holder that sleeps between a state and its digest does not spoil its successor's."""
    relay, asleep, wake = store.relay, threading.Event(), threading.Event()
    assert relay
    sleeper, successor = Directory("terrane", store, key).init(), Directory("terrane", store, key).init()

    def delayed(request: Request) -> Reply:
        if b'"Digest"' in request.body and not asleep.is_set():
            run.send_signal(signal.SIGSTOP)
            asleep.set()
            wake.wait()
        return relay.forward(request)

    with relay.answering(delayed):
        run = sleeper.start("apply -auto-approve")
        try:
            assert asleep.wait(120)
            successor.run("apply -auto-approve -var n=4", says="Took over the lock")
        finally:
            wake.set()
            run.send_signal(signal.SIGCONT)
        sleeper.finish(run, 1, "lock was lost")
    successor.agrees(4)
    Directory("terraform", store, key).init().agrees(4)


def lost_replies(store: Store, key: str) -> None:
    """Every write lands, and the first reply to each is lost."""
    relay, seen = store.relay, set()
    assert relay

    def forgetful(request: Request) -> Reply | None:
        reply, mark = relay.forward(request), (request.method, request.target, request.body)
        first = mark not in seen and request.method != "GET"
        seen.add(mark)
        return None if first else reply

    ours = Directory("terrane", store, key).init()
    ours.env["TERRANE_LOCK_LEASE"] = "30"
    with relay.answering(forgetful):
        ours.apply(2)
    assert "Took over" not in ours.run("plan -detailed-exitcode -var n=2")


def policy_for_one_key(store: Store, key: str) -> None:
    """The journal is local, with one warning, and the next run in that directory recovers from it."""
    relay = store.relay
    assert relay

    def strict(request: Request) -> Reply:
        return relay.forward(request) if request.target.endswith((".tfstate", ".tflock")) else DENIED

    with relay.answering(strict):
        ours = Directory("terrane", store, key).init()
        run = ours.hold(3)
        run.kill()
        ours.release()
        assert ours.finish(run, None).count("journal is kept on this machine") == 1
        ours.run("apply -auto-approve -var n=3", says="1 added")


def policy_without_delete(store: Store, key: str) -> None:
    """No journal is put where it could not be removed."""
    relay = store.relay
    assert relay

    def strict(request: Request) -> Reply:
        return DENIED if request.method == "DELETE" or "?delete" in request.target else relay.forward(request)

    with relay.answering(strict):
        ours = Directory("terrane", store, key).init()
        assert ours.apply(2).count("journal is kept on this machine") == 1
        assert "Warning" not in ours.run("plan -detailed-exitcode -var n=2")
    assert aws(store, "s3").list_objects_v2(Bucket="states", Prefix=f"{key}/")["KeyCount"] == 1


def gitlab_loses_replies(store: Store, key: str) -> None:
    """A write lands and its reply is a gateway's error, so that the retry has a serial which is taken."""
    server = StateServer()

    def gateway(request: Request) -> Reply:
        reply = server(request)
        return Reply(502) if request.method == "POST" and reply.status == 200 else reply

    with serve(gateway) as port:
        ours = Directory("terrane", store, key, address=f"http://127.0.0.1:{port}", retry_wait_min=0).init()
        ours.apply(1)
        ours.agrees(1)


def addresses_that_differ_in_their_query(store: Store, key: str) -> None:
    """They are two places, so a migration copies the state from one to the other."""
    server = StateServer()
    with serve(lambda request: server(replace(request, target=request.target.replace("?name=", "/")))) as port:
        for engine in ("tofu", "terrane"):
            directory = Directory(engine, store, key)
            for name in "ab":
                address = f"http://127.0.0.1:{port}/{engine}?name={name}"
                directory.use(store, key, address=address, lock_address=None, unlock_address=None)
                directory.run("init -force-copy")
                directory.run("apply -auto-approve", says="3 added" if name == "a" else "0 added")


def workspaces_left_behind(store: Store, key: str) -> None:
    """A migration to a backend without workspaces names those that it does not copy."""
    ours = Directory("terrane", store, key)
    (ours.path / "backend.tf.json").unlink()
    ours.run("workspace new staging")
    ours.apply(1)
    ours.run("workspace select default")
    ours.apply(1)
    ours.use(store, key)
    ours.run("init -force-copy", says='stay where they are: "staging"')


def retry_after(store: Store, key: str) -> None:
    """A server that asks for a pause, and refuses whatever comes sooner, gets it."""
    server, until_then = StateServer(), [0.0]

    def limited(request: Request) -> Reply:
        until_then[0] = until_then[0] or time.monotonic() + 1
        return Reply(429, b"", {"retry-after": "1"}) if time.monotonic() < until_then[0] else server(request)

    with serve(limited) as port:
        for engine in ("tofu", "terrane"):
            until_then[0] = 0
            directory = Directory(engine, store, key, address=f"http://127.0.0.1:{port}", retry_wait_min=0, retry_max=1)
            directory.init().run("plan")


def grouped(store: Store, key: str) -> None:
    """The journal takes far fewer requests than there are operations, with a store as far away as a real one."""
    relay = store.relay
    assert relay

    def distant(request: Request) -> Reply:
        time.sleep(0.03)
        return relay.forward(request)

    for main, count in [(HELD, 2000), (RANDOM, 300)]:
        ours = Directory("terrane", store, f"{key}{count}", main).init()
        relay.seen.clear()
        with relay.answering(distant):
            ours.apply(count)
        puts = sum(request.method == "PUT" and "/journal." in request.target for request in relay.seen)
        print(f"  {count} creates: {puts} journal requests")
        assert 0 < puts < count / 2


RANDOM = 'variable "n" {}\nresource "random_id" "item" {\ncount = var.n\nbyte_length = 4\n}'


def aws_identities(store: Store, key: str) -> None:
    """Profiles, credential processes and assumed roles sign the requests, and a forbidden account is refused."""
    relay, role = store.relay, "arn:aws:iam::123456789012:role/states"
    assert relay
    process = json.dumps({"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "s"})
    profiles = f"[profile keys]\naws_access_key_id=PROFILE\naws_secret_access_key=s\n[profile role]\nrole_arn={role}\n"
    profiles += f"source_profile=keys\n[profile process]\ncredential_process=echo '{process}'\n"
    cases: list[tuple[dict[str, object], str]] = [
        ({"profile": "keys"}, "PROFILE"),
        ({"profile": "process"}, "PROCESS"),
        ({"profile": "role"}, "ASIA"),
        ({"assume_role": {"role_arn": role, "duration": "1h", "tags": {"a": "b&c"}}}, "ASIA"),
        ({"assume_role_with_web_identity": {"role_arn": role, "web_identity_token": "token"}}, "ASIA"),
    ]
    for arguments, signer in cases:
        ours = Directory("terrane", store, key, HELD, shared_config_files=["profiles"], **arguments)
        (ours.path / "profiles").write_text(profiles)
        ours.init()
        assert f"Credential={signer}" in relay.seen[-1].headers["authorization"], arguments
    Directory("terrane", store, key, forbidden_account_ids=["123456789012"]).run("init", 1, "Invalid account ID")
    Directory("terrane", store, key, profile="absent", skip_metadata_api_check=True).run("init", 1, "absent")
    Directory("terrane", store, key, bucket="absent").run("init", 1, "Create the bucket")


def endpoints_in_profiles(store: Store, key: str) -> None:
    """A profile's endpoint, for all services or for one, is used as in the peers."""
    url = store.env["AWS_ENDPOINT_URL"]
    for profile in f"endpoint_url = {url}", f"services = own\n[services own]\ns3 =\n  endpoint_url = {url}":
        ours = Directory("terrane", store, key, shared_config_files=["profiles"])
        (ours.path / "profiles").write_text(f"[default]\n{profile}\n")
        del ours.env["AWS_ENDPOINT_URL"]
        ours.init().apply(1)
        assert aws(store, "s3").head_object(Bucket="states", Key=f"{key}/app.tfstate")


def both_locks(store: Store, key: str) -> None:
    """With a lock file and a table, either kind alone keeps a peer out, and a dead holder loses both."""
    ours = Directory("terrane", store, key, use_lockfile=True).init()
    peers = [Directory("tofu", store, key), Directory("tofu", store, key, use_lockfile=True, dynamodb_table=None)]
    peers = [peer.init() for peer in peers]
    run = ours.hold(1)
    for peer in peers:
        peer.run("plan", 1, "Error acquiring the state lock")
    run.kill()
    ours.release()
    ours.finish(run, None)
    ours.apply(1)
    for peer in peers:
        peer.agrees(1)
    aws(store, "s3").delete_object(Bucket="states", Key=f"{key}/app.tfstate")
    ours.run("plan", 1, "does not have the expected content")


def encrypted(store: Store, key: str) -> None:
    """OpenTofu and terrane open each other's encrypted state, and nothing is stored in the clear."""
    assert store.relay
    kms_key = aws(store, "kms").create_key()["KeyMetadata"]["KeyId"]
    providers = {
        "pbkdf2": 'passphrase = "a long enough passphrase"\niterations = 200000',
        "aws_kms": f'kms_key_id = "{kms_key}"\nkey_spec = "AES_256"\nregion = "us-east-1"',
    }
    for kind, body in providers.items():
        ours, theirs = (Directory(engine, store, key + kind) for engine in ("terrane", "tofu"))
        store.relay.seen.clear()
        for directory in (ours, theirs):
            keys = (
                f'key_provider "{kind}" "k" {{\n{body}\n}}\nmethod "aes_gcm" "m" {{ keys = key_provider.{kind}.k }}\n'
            )
            directory.env["TF_ENCRYPTION"] = keys + "state { method = method.aes_gcm.m }"
            directory.init()
        for n, (writer, reader) in enumerate([(ours, theirs), (theirs, ours)], 1):
            writer.apply(n)
            reader.agrees(n)
        assert not any(b"terraform_data" in request.body for request in store.relay.seen)


def google_identities(store: Store, key: str) -> None:
    """Each kind of credentials file, and the metadata server, gives the token that is sent."""
    relay, url = store.relay, "http://" + store.env["GCE_METADATA_HOST"]
    assert relay

    def issuer(request: Request) -> Reply:
        if request.target == "/token":
            return json_reply({"access_token": parse_qs(request.body.decode())["grant_type"][0], "expires_in": 3600})
        if request.target == "/impersonate":
            return json_reply({"accessToken": "as-another", "expireTime": "2999-01-01T00:00:00Z"})
        if request.target.startswith("/computeMetadata/"):
            return json_reply({"access_token": "machine", "expires_in": 3600})
        return relay.forward(request)

    rsa = subprocess.run(["openssl", "genpkey", "-algorithm", "RSA"], check=True, capture_output=True, text=True).stdout
    older = subprocess.run(
        ["openssl", "rsa", "-traditional"], input=rsa, check=True, capture_output=True, text=True
    ).stdout
    federated = {"type": "external_account", "audience": "a", "subject_token_type": "t"}
    federated_file = federated | {"credential_source": {"file": "main.tf"}}
    files: dict[str, Mapping[str, object] | None] = {
        "jwt-bearer": {"type": "service_account", "client_email": "a@example.test", "private_key": rsa},
        "grant-type:jwt-bearer": {"type": "service_account", "client_email": "a@example.test", "private_key": older},
        "refresh_token": {"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"},
        "token-exchange": federated_file,
        "as-another": federated_file | {"service_account_impersonation_url": f"{url}/impersonate"},
        "machine": None,
    }
    with relay.answering(issuer):
        for token, file in files.items():
            ours = Directory("terrane", store, key)
            del ours.env["GOOGLE_OAUTH_ACCESS_TOKEN"]
            ours.env["GOOGLE_CREDENTIALS"] = json.dumps({"token_uri": f"{url}/token", **file}) if file else ""
            ours.init()
            assert relay.seen[-1].headers["authorization"].endswith(token)


def azure_identities(store: Store, key: str) -> None:
    """A client secret, an OIDC token and a managed identity each get the account's key from Resource Manager."""
    relay = store.relay
    assert relay

    def issuer(request: Request) -> Reply:
        if request.headers["host"] != "cloud.test":
            return relay.forward(request)
        if "/listKeys" in request.target and request.headers["authorization"] == "Bearer issued":
            return json_reply({"keys": [{"value": AZURE_KEY}]})
        proved = "proof" in unquote(request.target + request.body.decode())
        return json_reply({"access_token": "issued", "expires_in": "3600"}) if proved else Reply(401)

    methods: list[dict[str, object]] = [
        {"client_secret": "proof"},
        {"use_oidc": True, "oidc_token": "proof"},
        {"use_msi": True, "msi_endpoint": "https://cloud.test/proof"},
    ]
    account = {"resource_group_name": "g", "subscription_id": "s", "tenant_id": "t", "client_id": "c"}
    with relay.answering(issuer):
        for method in methods:
            ours = Directory("terrane", store, key, HELD, **account, **method)
            del ours.env["ARM_ACCESS_KEY"]
            ours.init()


CHECKS: dict[str, list[Callable[[Store, str], None]]] = {
    "local": [frozen_provider],
    "s3": [
        *(vanishes, silent, silent_at_init, lost_replies, policy_for_one_key),
        *(grouped, aws_identities, endpoints_in_profiles, encrypted),
    ],
    "dynamodb": [lost_replies, both_locks, late_digest, policy_without_delete],
    "http": [workspaces_left_behind],
    "gcs": [lost_replies, google_identities],
    "azurerm": [lost_replies, azure_identities],
}
