"""What the tests install from: a registry, a file host, mirrors and git repositories, all made for the run."""

import atexit
import functools
import hashlib
import io
import json
import os
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Literal

from server import Page, Server, make_certificates

LAB = Path(os.environ["LAB"])
PUBLIC_HOSTS = {"terraform": "registry.terraform.io", "tofu": "registry.opentofu.org"}
PLATFORM = next((LAB / "env/plugins/registry.terraform.io/hashicorp/null").glob("*/*")).name
OTHER_PLATFORM = "windows_386"
TOKEN = "token-that-must-stay-secret"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def zipped(files: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, content, method, 1)
    return packed.getvalue()


def tarred(files: dict[str, bytes], mode: Literal["w:gz", "w:bz2", "w:xz"]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@functools.cache
def lab_provider(name: str) -> tuple[str, bytes]:
    """The version and zip archive of one of the lab's real providers, uncompressed to save time."""
    program = next((LAB / "env/plugins/registry.terraform.io/hashicorp" / name).glob("*/*/terraform-provider-*"))
    return program.parents[1].name, zipped({program.name: program.read_bytes()}, zipfile.ZIP_STORED)


def toy_provider(name: str, content: str) -> bytes:
    """An archive that installs but cannot run."""
    return zipped({f"terraform-provider-{name}": content.encode(), "LICENSE": b"none"})


def document(value: object, needs: str | None = None) -> Page:
    return Page(json.dumps(value).encode(), headers={"Content-Type": "application/json"}, needs=needs)


class World:
    def __init__(self) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="install")
        self.folder = Path(self.scratch.name)
        tls = make_certificates(self.folder)
        self.registry, self.files, self.plain = Server(tls), Server(tls), Server(None)
        self.plain.tunnel = self.registry
        services = {"providers.v1": "/providers/", "modules.v1": "/modules/", "login.v1": {"client": "x"}}
        self.registry.pages["/.well-known/terraform.json"] = document(services)
        self.versions: dict[str, list[str]] = {}
        (self.folder / "gnupg").mkdir(mode=0o700)
        atexit.register(subprocess.run, ["gpgconf", "--homedir", str(self.folder / "gnupg"), "--kill", "gpg-agent"])
        # As with most real providers, the publisher signs with an RSA subkey.
        for user, algorithm in ("publisher", "rsa2048"), ("stranger", "ed25519"):
            self.gpg("--quick-generate-key", user, algorithm, "sign")
        listing = self.gpg("--with-colons", "--list-keys", "publisher").decode()
        self.fingerprint = listing.split("fpr:")[1].strip(":").split(":")[0]
        self.gpg("--quick-add-key", self.fingerprint, "rsa2048", "sign")

    def gpg(self, *arguments: str, data: bytes = b"") -> bytes:
        command = ["gpg", "--homedir", str(self.folder / "gnupg"), "--batch", "--passphrase", "", *arguments]
        return subprocess.run(command, input=data, check=True, capture_output=True).stdout

    def publish(
        self,
        address: str,
        version: str,
        archive: bytes,
        signer: str = "publisher",
        needs: str | None = None,
        listed: str = "publisher",
        digest: str = "SHA256",
    ) -> str:
        """Puts NAMESPACE/TYPE in the registry, and returns the path of its archive on the file host."""
        name = address.split("/")[1]
        stem = f"terraform-provider-{name}_{version}"
        archives = {PLATFORM: archive, OTHER_PLATFORM: toy_provider(name, f"{version} elsewhere")}
        sums = "".join(f"{sha256(data)}  {stem}_{platform}.zip\n" for platform, data in archives.items()).encode()
        self.files.pages[f"/{address}/{stem}_SHA256SUMS"] = Page(sums)
        self.files.pages[f"/{address}/{stem}.sig"] = Page(
            self.gpg("-u", signer, "--digest-algo", digest, "--detach-sign", data=sums)
        )
        key = {"key_id": self.fingerprint[-16:], "ascii_armor": self.gpg("--armor", "--export", listed).decode()}
        for platform, data in archives.items():
            system, arch = platform.split("_")
            self.files.pages[f"/{address}/{stem}_{platform}.zip"] = Page(data)
            base = f"{self.files.url}/{address}/{stem}"
            package = {
                "protocols": ["5.0"],
                "os": system,
                "arch": arch,
                "filename": f"{stem}_{platform}.zip",
                "download_url": f"{base}_{platform}.zip",
                "shasums_url": f"{base}_SHA256SUMS",
                "shasums_signature_url": f"{base}.sig",
                "shasum": sha256(data),
                "signing_keys": {"gpg_public_keys": [key]},
            }
            self.registry.pages[f"/providers/{address}/{version}/download/{system}/{arch}"] = document(package, needs)
        self.registry.pages[f"/providers/{address}/versions"] = document(self.listed(address, version), needs)
        return f"/{address}/{stem}_{PLATFORM}.zip"

    def publish_module(self, address: str, version: str, location: str, needs: str | None = None) -> None:
        self.registry.pages[f"/modules/{address}/versions"] = document(
            {"modules": [self.listed(address, version)]}, needs
        )
        pointer = Page(status=204, headers={"X-Terraform-Get": location}, needs=needs)
        self.registry.pages[f"/modules/{address}/{version}/download"] = pointer

    def listed(self, address: str, version: str) -> dict[str, object]:
        self.versions.setdefault(address, []).append(version)
        return {"versions": [{"version": version} for version in dict.fromkeys(self.versions[address])]}

    def publish_oci(self, repository: str, archive: bytes, login: str) -> str:
        """Tags an artifact `v1`, behind a token service that takes this Authorization header. Returns its digest."""
        granted, blob = "Bearer granted", f"sha256:{sha256(archive)}"
        kind = "application/vnd.oci.image.manifest.v1+json"
        manifest = {
            "schemaVersion": 2,
            "mediaType": kind,
            "artifactType": "application/vnd.opentofu.modulepkg",
            "config": {
                "mediaType": "application/vnd.oci.empty.v1+json",
                "digest": f"sha256:{sha256(b'{}')}",
                "size": 2,
            },
            "layers": [{"mediaType": "archive/zip", "digest": blob, "size": len(archive)}],
        }
        body = json.dumps(manifest).encode()
        digest = f"sha256:{sha256(body)}"
        challenge = {"WWW-Authenticate": f'Bearer realm="{self.registry.url}/token",service="test"'}
        headers = challenge | {"Content-Type": kind, "Docker-Content-Digest": digest}
        self.registry.pages |= {
            "/token": document({"token": "granted"}, login),
            "/v2/": Page(b"{}", headers=challenge, needs=granted),
            f"/v2/{repository}/manifests/v1": Page(body, headers=headers, needs=granted),
            f"/v2/{repository}/manifests/{digest}": Page(body, headers=headers, needs=granted),
            f"/v2/{repository}/blobs/{blob}": Page(archive, headers=challenge, needs=granted),
        }
        return digest

    def repository(self, name: str, releases: dict[str, dict[str, bytes]]) -> Path:
        """A git repository with one tagged commit for each release."""
        folder = self.folder / "git" / name
        folder.mkdir(parents=True)
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.test", "-c", "commit.gpgsign=false"]
        subprocess.run([*git, "init", "-q"], cwd=folder, check=True)
        for tag, files in releases.items():
            for path, content in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
            for step in ["add", "."], ["commit", "-qm", tag], ["tag", tag]:
                subprocess.run([*git, *step], cwd=folder, check=True)
        return folder


@functools.cache
def world() -> World:
    return World()
