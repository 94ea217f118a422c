"""Web servers on loopback that serve files from memory, record each request and fail when told to."""

import select
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

PROXIED_HOST = "registry.test"


@dataclass
class Page:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    #: The Authorization header without which the answer is 401.
    needs: str | None = None
    #: What the next requests get in place of the page: a status, or "cut" for half of the body.
    faults: list[int | str] = field(default_factory=list)
    #: Gives the Retry-After header of a 429, from the time until which every request gets one.
    retry_after: Callable[[float], str] | None = None
    #: Two seconds after the first request.
    busy_until: float | None = None


def make_certificates(folder: Path) -> ssl.SSLContext:
    """Writes `ca.pem`, and returns a server context whose certificate that authority has signed."""

    def request(name: str, *more: str) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN=test {name}", *more]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    request("ca")
    names = f"subjectAltName=IP:127.0.0.1,DNS:{PROXIED_HOST}"
    request("server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", names, "-addext", "basicConstraints=CA:FALSE")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return context


class Server(ThreadingHTTPServer):
    """Without TLS it is also a proxy, which tunnels to `tunnel` for PROXIED_HOST and refuses every other host."""

    request_queue_size = 128

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.pages: dict[str, Page] = {}
        #: Each request's path and Authorization header.
        self.log: list[tuple[str, str | None]] = []
        self.tunnel: Server | None = None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def count(self, ending: str) -> int:
        return sum(path.endswith(ending) for path, _ in self.log)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients that distrust the certificate, or have seen enough, hang up."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        path, authorization = self.path.split("?")[0], self.headers["Authorization"]
        self.server.log.append((path, authorization))
        page = self.server.pages.get(path, Page(status=404))
        fault = page.faults.pop(0) if page.faults else None
        page.busy_until = page.busy_until or time.time() + 2
        if page.retry_after and time.time() < page.busy_until:
            page = Page(status=429, headers={"Retry-After": page.retry_after(page.busy_until)})
        elif page.needs and authorization != page.needs:
            page = Page(status=401, headers=page.headers)
        elif isinstance(fault, int):
            page = Page(status=fault)
        self.send_response(page.status)
        for name, value in ({"Content-Length": str(len(page.body))} | page.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(page.body[: len(page.body) // 2] if fault == "cut" else page.body)
        self.close_connection |= fault == "cut"

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_CONNECT(self) -> None:
        self.server.log.append((self.path, None))
        self.close_connection = True
        if self.path != f"{PROXIED_HOST}:443" or not self.server.tunnel:
            return self.send_error(403)
        self.send_response(200)
        self.end_headers()
        with socket.create_connection(("127.0.0.1", self.server.tunnel.server_port)) as far:
            other = {far: self.connection, self.connection: far}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                other[end].sendall(data)

    def log_message(self, format: str, *args: Any) -> None:
        """The log that tests read is `Server.log`."""
