"""Sources of credentials that the peers take. Each endpoint is a mock on loopback, and so is each fallback."""

import hashlib
import json
import subprocess
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from .directory import HELD, Directory
from .servers import AZURE_KEY, Store
from .web import Reply, Request, json_reply, serve

NEVER = "2099-01-01T00:00:00Z"
SESSION = "arn:aws:iam::123456789012:user/someone"
KEYS = "aws_access_key_id = PROFILE\naws_secret_access_key = s\n"


@dataclass
class Source:
    """One way to have AWS credentials, and the access key that it gives."""

    signer: str
    config: str = ""
    credentials: str = ""
    env: dict[str, str] = field(default_factory=dict)
    arguments: dict[str, object] = field(default_factory=dict)
    peer: str = "tofu"


def aws_sources(container: dict[str, str]) -> dict[str, Source]:
    region = "[profile work]\nregion = us-east-1\n"
    sso = "[default]\nsso_start_url = https://sso.test\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = r\n"
    return {
        "a profile of settings, in the block": Source("CONTAINER", region, "", container, {"profile": "work"}),
        "the same, in a variable": Source("CONTAINER", region, "", container | {"AWS_PROFILE": "work"}),
        "indented keys": Source("PROFILE", "", "[default]\n  " + KEYS.replace("\na", "\n\ta")),
        "stray lines": Source("PROFILE", "stray\n[profile other]\nregion\n", f"[other]\noops\n[default]\n{KEYS}"),
        "quotes, colons and CRLF": Source(
            "PROFILE", "", "[default]\r\naws_access_key_id: \"PROFILE\" # ours\r\naws_secret_access_key='s'\r\n"
        ),
        "keys beside SSO": Source("PROFILE", sso, f"[default]\n{KEYS}"),
        "keys beside a process": Source("PROFILE", "[default]\ncredential_process = false\n", f"[default]\n{KEYS}"),
        "empty variables": Source(
            "PROFILE", "", f"[default]\n{KEYS}", dict.fromkeys(["AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"], "")
        ),
        "an older name for the profile": Source("PROFILE", "", f"[old]\n{KEYS}", {"AWS_DEFAULT_PROFILE": "old"}),
        "older names for keys": Source("OLDER", env={"AWS_ACCESS_KEY": "OLDER", "AWS_SECRET_KEY": "s"}),
        "aws login": Source("LOGIN", f"[default]\nlogin_session = {SESSION}\n", peer="terraform"),
    }


def with_source(engine: str, store: Store, key: str, source: Source) -> Directory:
    quick = {"skip_credentials_validation": True, "skip_requesting_account_id": True}
    directory = Directory(engine, store, key, HELD, **quick, **source.arguments)
    del directory.env["AWS_ACCESS_KEY_ID"], directory.env["AWS_SECRET_ACCESS_KEY"]
    directory.env |= source.env
    cache = directory.path / ".aws/login/cache"
    cache.mkdir(parents=True)
    (directory.path / ".aws/config").write_text(source.config)
    (directory.path / ".aws/credentials").write_text(source.credentials)
    if "login_session" in source.config:
        token = {"accessKeyId": "LOGIN", "secretAccessKey": "s", "sessionToken": "t", "accountId": "123456789012"}
        session = {"accessToken": token | {"expiresAt": NEVER}, "tokenType": "aws_sigv4", "refreshToken": "r"}
        proof = subprocess.check_output(["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout"], text=True)
        session |= {"idToken": "i", "clientId": "arn:aws:signin:::devtools/same-device", "dpopKey": proof}
        (cache / f"{hashlib.sha256(SESSION.encode()).hexdigest()}.json").write_text(json.dumps(session))
    return directory


def aws_profiles(store: Store, key: str) -> None:
    """terrane signs with the key that a peer signs with, and neither passes over a mistyped profile."""
    assert store.relay
    role = {"AccessKeyId": "CONTAINER", "SecretAccessKey": "s", "Token": "t", "Expiration": NEVER}
    with serve(lambda _: json_reply(role)) as port:
        container = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"http://127.0.0.1:{port}/role"}
        for name, source in aws_sources(container).items():
            for engine in (source.peer, "terrane"):
                with_source(engine, store, key, source).init()
                signature = store.relay.seen[-1].headers["authorization"]
                assert f"Credential={source.signer}/" in signature, (name, engine, signature)
        mistyped = Source("", "[profile work]\nregion = us-east-1\n", env=container | {"AWS_PROFILE": "wrok"})
        for engine in ("tofu", "terrane"):
            with_source(engine, store, key, mistyped).run("init", 1, "wrok")


def managed_identities(store: Store, key: str) -> None:
    """Each kind of Azure host is asked for a token in its own dialect."""
    relay = store.relay
    assert relay

    def host(request: Request) -> Reply:
        url = urlsplit(request.target)
        fields = {name: values[0] for name, values in parse_qs(f"{url.query}&{request.body.decode()}").items()}
        asked = (request.method, fields.get("api-version"))
        is_proved = {
            "/app": asked == ("GET", "2019-08-01") and request.headers.get("x-identity-header") == "proof",
            "/learning": asked == ("GET", "2017-09-01") and request.headers.get("secret") == "proof",
            "/shell": request.method == "POST" and request.headers.get("metadata") == "true",
        }[url.path]
        token = {"access_token": "issued", "expires_on": "4070908800", "token_type": "Bearer"}
        return json_reply(token) if is_proved and "resource" in fields else Reply(401)

    def manager(request: Request) -> Reply:
        if request.headers["host"] != "cloud.test":
            return relay.forward(request)
        is_proved = request.headers["authorization"] == "Bearer issued"
        return json_reply({"keys": [{"value": AZURE_KEY, "permissions": "Full"}]}) if is_proved else Reply(401)

    account = {"resource_group_name": "g", "subscription_id": "s", "tenant_id": "t", "use_msi": True}
    with serve(host) as port, relay.answering(manager):
        for path, variable, secret in [
            ("app", "IDENTITY_ENDPOINT", {"IDENTITY_HEADER": "proof"}),
            ("learning", "MSI_ENDPOINT", {"MSI_SECRET": "proof", "DEFAULT_IDENTITY_CLIENT_ID": "c"}),
            ("shell", "MSI_ENDPOINT", {}),
        ]:
            url = f"http://127.0.0.1:{port}/{path}"
            for engine in ("tofu", "terrane"):
                directory = Directory(engine, store, key, HELD, **account)
                del directory.env["ARM_ACCESS_KEY"]
                # With the backend's own variable set too, an engine that passed over the host's would still come here.
                directory.env |= {variable: url, "ARM_MSI_ENDPOINT": url} | secret
                directory.init()


def storage_emulator(store: Store, key: str) -> None:
    """STORAGE_EMULATOR_HOST takes the place of both the endpoint and the credentials."""
    directories = [Directory(engine, store, key, storage_custom_endpoint=None) for engine in ("terrane", "tofu")]
    for directory in directories:
        directory.env["STORAGE_EMULATOR_HOST"] = store.env["GCE_METADATA_HOST"]
        del directory.env["GOOGLE_OAUTH_ACCESS_TOKEN"]
        directory.init()
    directories[0].apply(1)
    directories[1].agrees(1)
