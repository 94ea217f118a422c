"""Certificates as people make them with `openssl`. The lab has a release that can make each kind."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]


@dataclass
class Certificate:
    path: Path
    key: Path

    def server(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key)
        return context

    def as_issuer(self) -> list[str | Path]:
        return ["-CA", self.path, "-CAkey", self.key]


def openssl(*arguments: str | Path) -> None:
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)


def plain(path: Path, names: list[str], *options: str | Path, subject: str = "") -> Certificate:
    """From `openssl req -x509`, which marks it as an authority. It is self-signed unless the options name an issuer."""
    made = Certificate(path, path.with_suffix(".key"))
    alternatives = ["-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)] if names else []
    files: list[str | Path] = ["-keyout", made.key, "-out", made.path]
    openssl("req", "-x509", *NEW_KEY, "-subj", f"/CN={subject or path.stem}", *files, *alternatives, *options)
    return made


def proper(path: Path, names: list[str], issuer: Certificate) -> Certificate:
    return plain(path, names, *issuer.as_issuer(), "-addext", "basicConstraints=CA:FALSE")


def version_1(path: Path, issuer: Certificate, *options: str) -> Certificate:
    """What `openssl x509 -req` made before release 3.2, as in PostgreSQL's manual. Its common name is localhost."""
    made = Certificate(path, path.with_suffix(".key"))
    files: list[str | Path] = ["-config", "/dev/null", "-keyout", made.key, "-out", made.path]
    openssl("req", "-x509v1", *NEW_KEY, "-subj", "/CN=localhost", *files, *issuer.as_issuer(), *options)
    assert "Version: 1" in subprocess.check_output(["openssl", "x509", "-text", "-in", made.path], text=True)
    return made
