"""Stores that are nearly S3, each as a relay in front of the emulator. The peers work with all of them."""

from collections.abc import Callable
from dataclasses import replace

from .directory import Directory
from .servers import Store
from .web import Answer, Reply, Request

Quirk = Callable[[Request, Callable[[Request], Reply]], Reply]


def refusal(status: int, code: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code><Message>Refused</Message></Error>".encode())


def without(headers: dict[str, str], *names: str) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name not in names}


def bare_etags(request: Request, forward: Callable[[Request], Reply]) -> Reply:
    """Ceph RGW and DigitalOcean Spaces give quoted ETags, and compare `If-Match` with the bare one."""
    tag = request.headers.get("if-match")
    if tag is None:
        return forward(request)
    if tag.startswith('"'):
        return refusal(412, "PreconditionFailed")
    return forward(replace(request, headers=request.headers | {"if-match": f'"{tag}"'}))


def refusing(status: int, code: str) -> Quirk:
    return lambda request, forward: refusal(status, code) if "if-match" in request.headers else forward(request)


def ignoring_if_match(request: Request, forward: Callable[[Request], Reply]) -> Reply:
    return forward(replace(request, headers=without(request.headers, "if-match")))


def poor_etags(request: Request, forward: Callable[[Request], Reply]) -> Reply:
    """A gateway that gives no ETag for a write, and a weak one for a read."""
    reply = forward(request)
    if "etag" not in reply.headers:
        return reply
    weak = {} if request.method == "PUT" else {"etag": "W/" + reply.headers["etag"]}
    return replace(reply, headers=without(reply.headers, "etag") | weak)


def changing_etags(change: Callable[[str], str | None], *methods: str) -> Quirk:
    """A gateway that gives another ETag, or none, for some kinds of request."""

    def answer(request: Request, forward: Callable[[Request], Reply]) -> Reply:
        reply = forward(request)
        if request.method not in methods or "etag" not in reply.headers:
            return reply
        tag = change(reply.headers["etag"].strip('"'))
        return replace(reply, headers=without(reply.headers, "etag") | ({"etag": f'"{tag}"'} if tag else {}))

    return answer


QUIRKS: dict[str, Quirk] = {
    "bare": bare_etags,
    "412": refusing(412, "PreconditionFailed"),
    "400": refusing(400, "InvalidArgument"),
    "501": refusing(501, "NotImplemented"),
    "403": refusing(403, "AccessDenied"),
    "409": refusing(409, "Conflict"),
    "gzip": changing_etags(lambda tag: tag + "-gzip", "GET"),
    "untagged": changing_etags(lambda _: None, "GET", "HEAD"),
    "retagged": changing_etags(lambda tag: "x" + tag, "PUT"),
    "ignored": ignoring_if_match,
    "poor": poor_etags,
}


def behind(store: Store, quirk: Quirk) -> Answer:
    relay = store.relay
    assert relay
    return lambda request: quirk(request, relay.forward)


def if_match_quirks(store: Store, key: str) -> None:
    """With each, a lock is kept and taken over, the state is stored, and another run's write is not overwritten."""
    assert store.relay
    for name, quirk in QUIRKS.items():
        with store.relay.answering(behind(store, quirk)):
            ours, theirs = Directory("terrane", store, key + name).init(), Directory("tofu", store, key + name).init()
            ours.env["TERRANE_LOCK_LEASE"] = "1"
            ours.kill(ours.hold(1))
            ours.run("apply -auto-approve -var n=1", says="Took over the lock")
            run = ours.hold(2)
            theirs.run("apply -auto-approve -lock=false -var n=3")
            ours.release()
            ours.finish(run, 1, "changed by another run")
            theirs.agrees(3)


def bare_etags_keep_the_condition(store: Store, key: str) -> None:
    """Where the bare form works, no write of the lock or the state goes without a condition."""
    assert store.relay
    with store.relay.answering(behind(store, bare_etags)):
        ours = Directory("terrane", store, key).init()
        store.relay.seen.clear()
        ours.apply(1)
    writes = [each for each in store.relay.seen if each.method == "PUT" and ".terrane/" not in each.target]
    assert all(each.headers.keys() & {"if-match", "if-none-match"} for each in writes)
    assert sum(each.headers.get("if-match", "").startswith('"') for each in writes) == 1


def no_conditions_or_versions(store: Store, key: str) -> None:
    """Without a lock file, a store needs neither kind of condition, nor a list of versions."""
    assert store.relay

    def plain(request: Request, forward: Callable[[Request], Reply]) -> Reply:
        if "?versions" in request.target:
            return refusal(501, "NotImplemented")
        is_conditional = request.headers.keys() & {"if-match", "if-none-match"}
        return refusal(400, "InvalidArgument") if is_conditional else forward(request)

    with store.relay.answering(behind(store, plain)):
        ours, theirs = (Directory(engine, store, key, use_lockfile=False).init() for engine in ("terrane", "tofu"))
        ours.apply(1)
        theirs.apply(2)
        ours.apply(3)
        ours.run("state history", says="No earlier snapshot")


CHECKS = [if_match_quirks, bare_etags_keep_the_condition, no_conditions_or_versions]
