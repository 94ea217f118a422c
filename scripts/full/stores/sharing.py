"""Checks for every backend. Each takes a store and a name for its state, and returns False if it does not apply."""

import json
import re
import signal
import subprocess

from .directory import HELD, PEERS, Directory
from .servers import Store, installed


def with_peer(store: Store, key: str, peer: str) -> None:
    """Each reads what the other wrote, is kept out by its lock, and sees its workspaces."""
    ours, theirs = Directory("terrane", store, key).init(), Directory(peer, store, key).init()
    for n, (holder, other) in enumerate([(ours, theirs), (theirs, ours)], 1):
        run = holder.hold(n)
        other.run("plan", 1, "Error acquiring the state lock")
        holder.release()
        holder.finish(run)
        other.agrees(n)
    # Each works in the directory that the other initialised.
    ours.program, theirs.program = theirs.program, ours.program
    ours.agrees(2)
    theirs.agrees(2)
    if store.kind != "http":
        for name, (maker, other) in {"a": (ours, theirs), "b": (theirs, ours)}.items():
            maker.run(f"workspace new {name}")
            maker.apply(3)
            other.run(f"workspace select {name}")
            other.agrees(3)
        for directory in (ours, theirs):
            directory.run("workspace select default")
        theirs.run("workspace delete -force a")
        for directory in (ours, theirs):
            directory.run("workspace list", says="* default b")


def terraform(store: Store, key: str) -> None:
    with_peer(store, key, "terraform")


def tofu(store: Store, key: str) -> None:
    with_peer(store, key, "tofu")


def arguments(store: Store, key: str) -> None:
    """terrane knows each argument that a peer's `init` records, if only to refuse it by name."""
    for peer in PEERS:
        record = (
            Directory(peer, store, key, HELD, **NESTED.get(store.kind, {})).init().path / ".terraform/terraform.tfstate"
        )
        names = json.loads(record.read_text())["backend"]["config"]
        Directory("terrane", store, key, HELD, **(names | store.arguments(key))).init()


# A peer records the names inside an object only if the object is set.
NESTED: dict[str, dict[str, object]] = {
    "s3": {"assume_role": {"role_arn": "arn:aws:iam::123456789012:role/states"}, "endpoints": {}}
}


def killed(store: Store, key: str) -> None:
    """The next run, on another machine where the journal is in the store, loses nothing."""
    first = Directory("terrane", store, key).init()
    run = first.hold(5)
    made = first.instances("item")
    run.kill()
    first.release()
    first.finish(run, None)
    second = first if store.kind == "http" else Directory("terrane", store, key).init()
    if store.kind == "http":
        lock = re.search(r"force-unlock (\S+)", second.run("plan", 1, "no heartbeat"))
        assert lock
        second.run(f"force-unlock -force {lock[1]}")
    second.run("apply -auto-approve -var n=5 -lock-timeout=10s", says="Recovered the work")
    assert len(made) == 5 and second.instances("item") == made


def paused(store: Store, key: str) -> bool:
    """A holder that sleeps past its lease cannot overwrite its successor."""
    if not store.leases:
        return False
    sleeper, successor = Directory("terrane", store, key).init(), Directory("terrane", store, key).init()
    run = sleeper.hold(2)
    lock = re.search(r"ID: (\S+)", successor.run("plan", 1, "is alive"))
    assert lock
    successor.run(f"force-unlock -force {lock[1]}", 1, "-break-live")
    run.send_signal(signal.SIGSTOP)
    try:
        successor.run("apply -auto-approve -var n=4", says="Took over the lock")
        state = successor.state()
    finally:
        sleeper.release()
        run.send_signal(signal.SIGCONT)
    sleeper.finish(run, 1, "errored.tfstate")
    assert successor.state() == state
    successor.agrees(4)
    return True


def peers_dead_lock(store: Store, key: str) -> bool:
    """A peer's lock is never taken over, and `force-unlock` removes it."""
    if not store.leases:
        return False
    ours, theirs = Directory("terrane", store, key).init(), Directory("tofu", store, key).init()
    run = theirs.hold(1)
    run.kill()
    theirs.release()
    theirs.finish(run, None)
    lock = re.search(r"force-unlock (\S+)", ours.run("plan -lock-timeout=4s", 1, "no heartbeat"))
    assert lock
    ours.run("force-unlock -force another-id", 1, "another ID")
    ours.run(f"force-unlock -force {lock[1]}")
    ours.apply(1)
    return True


def history(store: Store, key: str) -> bool:
    """A mistake is undone from the store's own versions, or from copies."""
    if store.kind == "http":
        return False
    ours = Directory("terrane", store, key).init()
    if store.kind == "pg":
        ours.env["TERRANE_HISTORY"] = "5"
    ours.apply(2)
    good = ours.state()["serial"]
    ours.run("state rm terraform_data.item[1]")
    assert store.kind == "local" or list(ours.path.glob("terraform.tfstate.*.backup"))
    ours.run("state history", says="state rm")
    ours.run(f"state restore -auto-approve {good}", says="+ terraform_data.item[1]")
    ours.agrees(2)
    return True


def migration(store: Store, key: str) -> None:
    """A state goes from local files to the store, is read by another configuration, and comes back."""
    ours = Directory("terrane", store, key)
    block = ours.path / "backend.tf.json"
    block.unlink()
    ours.apply(3)
    made = ours.instances("item")
    ours.use(store, key)
    ours.run("init", 1, "-force-copy")
    ours.run("init -force-copy")
    assert not (ours.path / "terraform.tfstate").exists() and ours.instances("item") == made
    source = f'backend = "{store.kind}"\nconfig = {json.dumps(store.arguments(key))}'
    reader = f'data "terraform_remote_state" "it" {{\n{source}\n}}\n'
    reader += 'output "n" { value = data.terraform_remote_state.it.outputs.n }'
    Directory("terrane", store, f"{key}-reader", reader).init().run("apply -auto-approve", says='n = "3"')
    block.unlink()
    ours.run("init", 1, "-migrate-state")
    ours.run("init -migrate-state -force-copy")
    assert (ours.path / "terraform.tfstate").exists() and ours.instances("item") == made


def doctor_makes_no_table(store: Store, key: str) -> bool:
    if store.kind != "pg":
        return False
    ours = Directory("terrane", store, key).init()
    psql = [installed("postgresql") / "bin/psql", store.arguments(key)["conn_str"], "-Atc"]
    subprocess.run([*psql, "DROP SCHEMA terraform_remote_state CASCADE"], check=True, capture_output=True)
    ours.run("doctor")
    assert not subprocess.check_output([*psql, "SELECT to_regnamespace('terraform_remote_state')"]).strip()
    ours.run("apply -auto-approve -lock=false -var n=2")
    ours.agrees(2)
    return True


CHECKS = [terraform, tofu, arguments, killed, paused, peers_dead_lock, history, migration, doctor_makes_no_table]
