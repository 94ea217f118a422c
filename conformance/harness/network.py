"""A network namespace that has loopback and nothing else.

In one, a server can take a fixed port, and a provider that looks for a metadata host or a registry finds none.
"""

import fcntl
import os
import pickle
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
UNSHARE = ["unshare", "--net"] if os.geteuid() == 0 else ["unshare", "--net", "--map-root-user"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def isolate_this_program() -> None:
    """Starts the running script again in a namespace of its own, and returns only there."""
    # The variable holds a process id, which `unshare` keeps, so that no other program is misled by inheriting it.
    if os.environ.get("ISOLATED_PROCESS") != str(os.getpid()):
        env = os.environ | {"ISOLATED_PROCESS": str(os.getpid())}
        os.execvpe(UNSHARE[0], [*UNSHARE, sys.executable, *sys.argv], env)
    raise_loopback()


def call_isolated(function: Callable[..., T], *args: Any) -> T:
    """Calls a function of the harness in a new process, in a namespace of its own. It raises what the call raises."""
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange")
        exchange.write_bytes(pickle.dumps((function, args)))
        command = [*UNSHARE, sys.executable, "-B", "-c", f"import {__name__} as it; it.answer({str(exchange)!r})"]
        if subprocess.call(command, cwd=Path(__file__).parents[1]) != 0:
            raise OSError("no network namespace could be made: see `Tests` in docs/contributing.md")
        outcome: T | Exception = pickle.loads(exchange.read_bytes())
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def answer(exchange: str) -> None:
    """The other end of `call_isolated`."""
    raise_loopback()
    function, args = pickle.loads(Path(exchange).read_bytes())
    try:
        outcome = function(*args)
    except Exception as failure:
        outcome = failure
    Path(exchange).write_bytes(pickle.dumps(outcome))
