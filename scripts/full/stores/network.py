"""Certificates and proxies that the peers take or refuse, for a store and for a download alike."""

import io
import selectors
import socket
import socketserver
import ssl
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .certificates import Certificate, plain, proper, version_1
from .directory import HELD, SCRATCH, Directory
from .servers import Store, pg
from .web import Reply, Request, StateServer, serve

ENGINES = ("tofu", "terrane")


class Site(StateServer):
    """A state server that also has a module to download."""

    def __call__(self, request: Request) -> Reply:
        if not request.target.endswith("/module.zip"):
            return super().__call__(request)
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr("main.tf", "")
        return Reply(200, archive.getvalue() if request.method == "GET" else b"")


def at(url: str, engine: str, store: Store, env: dict[str, str], *, module: bool = True, **settings: Any) -> Directory:
    """A directory whose state, and a module, are at the URL."""
    call = f'module "it" {{ source = "{url}/module.zip" }}' if module else ""
    addresses = dict.fromkeys(("address", "lock_address", "unlock_address"), f"{url}/{engine}")
    directory = Directory(engine, store, "", HELD + call, **addresses, retry_max=0, **settings)
    directory.env |= env
    return directory


def self_signed(store: Store, key: str) -> None:
    """What `openssl req -x509` makes is accepted where it is trusted and names the host, and nowhere else."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    own, authority = plain(folder / "own.pem", ["localhost"]), plain(folder / "authority.pem", [])
    issued = plain(folder / "issued.pem", ["localhost"], *authority.as_issuer())
    impostor = plain(folder / "impostor.pem", [], subject="authority")
    other_host, nameless = plain(folder / "other.pem", ["other.test"]), plain(folder / "localhost.pem", [])
    for_mail = plain(folder / "mail.pem", ["localhost"], "-addext", "extendedKeyUsage=emailProtection")
    for served, trusted in [(own, own), (issued, authority)]:
        with serve(Site(), served.server(), direct=True) as port:
            url, pem = f"https://localhost:{port}", trusted.path.read_text()
            for engine in ENGINES:
                at(url, engine, store, {"SSL_CERT_FILE": str(trusted.path)}).init().apply(1)
                at(url, engine, store, {}, module=False, client_ca_certificate_pem=pem).init().agrees(1)
    refused = [(own, authority), (issued, impostor), *((each, each) for each in (other_host, nameless, for_mail))]
    for served, trusted in refused:
        with serve(Site(), served.server(), direct=True) as port:
            for engine in ENGINES:
                directory = at(f"https://localhost:{port}", engine, store, {"SSL_CERT_FILE": str(trusted.path)})
                directory.run("init", 1, "certificate")


def client_certificates(store: Store, key: str) -> None:
    """A client's certificate may be of version 1, and a key that is not its own is an error."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    authority = plain(folder / "authority.pem", [])
    client = version_1(folder / "client.pem", authority)
    tls = proper(folder / "server.pem", ["localhost"], authority).server()
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(authority.path)

    def holding(engine: str, identity: Certificate) -> Directory:
        files = {"client_certificate_pem": identity.path, "client_private_key_pem": identity.key}
        pems = {
            name: path.read_text() for name, path in (files | {"client_ca_certificate_pem": authority.path}).items()
        }
        return at(f"https://localhost:{port}", engine, store, {}, module=False, **pems)

    with serve(Site(), tls, direct=True) as port:
        for engine in ENGINES:
            holding(engine, client).init().apply(1)
            holding(engine, replace(authority, key=client.key)).run("init", 1, "private key does not")


def postgres_certificates(store: Store, key: str) -> None:
    """A certificate of version 1 passes `require` and `verify-ca`, under either version of TLS, unless it is bad."""
    # The peers' driver checks the name under `verify-ca` too, unless it sends the server none.
    chain_only = "sslmode=verify-ca&sslsni=0"
    expired = ["-not_before", "20200101000000Z", "-not_after", "20210101000000Z"]
    for protocol, dates in [("TLSv1.2", []), ("TLSv1.3", []), ("TLSv1.3", expired)]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            authority = plain(folder / "authority.pem", [])
            impostor = plain(folder / "impostor.pem", [], subject="authority")
            served = version_1(folder / "old.pem", authority, *dates)
            old = pg(stack, folder, served, f"ssl_max_protocol_version={protocol}")
            server = old.arguments(key)["conn_str"].partition("?")[0]
            for query, code in [
                ("sslmode=require", 0),
                ("sslmode=require&sslrootcert=absent.pem", 0),
                (f"{chain_only}&sslrootcert={authority.path}", int(dates == expired)),
                (f"{chain_only}&sslrootcert={impostor.path}", 1),
                (f"sslmode=verify-full&sslrootcert={authority.path}", 1),
            ]:
                for engine in ENGINES:
                    directory = Directory(engine, old, key, conn_str=f"{server}?{query}")
                    directory.run("init", code, "certificate" if code else "")


@contextmanager
def socks_proxy(port: int) -> Iterator[int]:
    """A SOCKS5 proxy that asks for a password and knows one name, `states.test`, which it takes to the port."""

    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def counted(self) -> bytes:
            return self.rfile.read(self.rfile.read(1)[0])

        def handle(self) -> None:
            assert self.rfile.read(1) == b"\5" and 2 in self.counted()
            self.wfile.write(b"\5\2")
            assert (self.rfile.read(1), self.counted(), self.counted()) == (b"\1", b"me", b"p@ss")
            self.wfile.write(b"\1\0")
            assert (self.rfile.read(4), self.counted(), self.rfile.read(2)) == (b"\5\1\0\3", b"states.test", b"\1\xbb")
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(("127.0.0.1", port)) as server, selectors.DefaultSelector() as ends:
                ends.register(server, selectors.EVENT_READ, (server, self.connection))
                ends.register(self.connection, selectors.EVENT_READ, (self.connection, server))
                with suppress(OSError):
                    while True:
                        source, target = ends.select()[0][0].data
                        if not (data := source.recv(65536)):
                            return
                        target.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()


def socks(store: Store, key: str) -> None:
    """The proxy is given the host's name, under either scheme."""
    own = plain(Path(tempfile.mkdtemp(dir=SCRATCH.name), "own.pem"), ["states.test"])
    with serve(Site(), own.server(), direct=True) as port, socks_proxy(port) as proxy:
        for scheme in ("socks5", "socks5h"):
            env = {"HTTPS_PROXY": f"{scheme}://me:p%40ss@127.0.0.1:{proxy}", "SSL_CERT_FILE": str(own.path)}
            for engine in ENGINES:
                at("https://states.test", engine, store, env).init().apply(1)


def proxy_without_tunnels(store: Store, key: str) -> None:
    """Plain HTTP goes to the proxy as a request for the whole URL."""
    site = Site()

    def proxy(request: Request) -> Reply:
        is_known = urlsplit(request.target).netloc == "states.test:8080"
        return (
            site(request) if is_known and request.headers.get("proxy-authorization") == "Basic bWU6cA==" else Reply(407)
        )

    with serve(proxy) as port:
        for engine in ENGINES:
            at("http://states.test:8080", engine, store, {"HTTP_PROXY": f"http://me:p@127.0.0.1:{port}"}).init().apply(
                1
            )


def redirect_to_tls(store: Store, key: str) -> None:
    """A server that sends its clients on to HTTPS still gets their password."""
    own = plain(Path(tempfile.mkdtemp(dir=SCRATCH.name), "own.pem"), ["localhost"])
    with (
        serve(Site(), own.server(), direct=True) as secure,
        serve(lambda request: Reply(308, b"", {"location": f"https://localhost:{secure}{request.target}"})) as port,
    ):
        for engine in ENGINES:
            at(f"http://localhost:{port}", engine, store, {"SSL_CERT_FILE": str(own.path)}).init().apply(1)
