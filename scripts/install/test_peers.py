"""For each kind of source, either engine plans in a directory that the other prepared, and they write the same."""

import email.utils
import io
import json
import re
import tarfile
import unittest
import zipfile
from collections.abc import Callable
from pathlib import Path

from project import TERRANE, Project, requires
from server import Page
from test_modules import call, module
from world import LAB, OTHER_PLATFORM, PLATFORM, PUBLIC_HOSTS, lab_provider, tarred, toy_provider, world, zipped

RESOURCE = 'resource "null_resource" "a" {}\n'


def uses(method: str) -> str:
    return f"provider_installation {{\n  {method}\n}}\n"


class Case(unittest.TestCase):
    def exchange(self, peer: str, make: Callable[[], Project], init: str = "init") -> tuple[Project, Project]:
        """Returns the directory that terrane prepared and the one that the peer did."""
        ours, theirs = make(), make()
        ours.env["TERRANE_REGISTRY"] = PUBLIC_HOSTS[peer]
        for project, installer, planner in (ours, TERRANE, peer), (theirs, peer, TERRANE):
            project.run(init, installer)
            project.run("plan -detailed-exitcode -out=plan", planner, exits=2)
        return ours, theirs


class Providers(Case):
    mirror: Path

    @classmethod
    def setUpClass(cls) -> None:
        """Publishes the real null provider, and has terrane make the packed mirror that is also served."""
        world().publish("hashicorp/null", *lab_provider("null"))
        cls.mirror = world().folder / "mirror"
        for host in PUBLIC_HOSTS.values():
            cls.through_registry(host).run(f"providers mirror {cls.mirror}")
        for path in cls.mirror.rglob("*/*/*/*"):
            headers = {"Content-Type": "application/json"} if path.suffix == ".json" else {}
            world().files.pages[f"/mirror/{path.relative_to(cls.mirror)}"] = Page(path.read_bytes(), headers=headers)

    @staticmethod
    def through_registry(host: str) -> Project:
        """A `host` block puts the test's registry in the place of a public one."""
        settings = f'host "{host}" {{\n  services = {{ "providers.v1" = "{world().registry.url}/providers/" }}\n}}'
        return Project(requires(null="hashicorp/null") + RESOURCE, settings, TERRANE_REGISTRY=host)

    def agree(self, source: str, settings: str = "", init: str = "init") -> None:
        def make() -> Project:
            project = Project(requires(null=f"{source} < 9,>=3") + RESOURCE + call("a", "./a"), settings)
            project.write("a/main.tf", requires(null=f"{source} ~> 3.1, != 3.2, >= 3.0.0, ~> 3"))
            return project

        for peer in PUBLIC_HOSTS:
            with self.subTest(peer):
                ours, theirs = self.exchange(peer, make, init)
                self.assertEqual(ours.lock(), theirs.lock())
                for project, engine in (ours, TERRANE), (theirs, peer):
                    project.write("a/main.tf", requires(null=f"{source} > 2"))
                    project.run(init, engine)
                self.assertEqual(ours.lock(), theirs.lock())

    def test_registry(self) -> None:
        self.agree(f"{world().registry.host}/hashicorp/null")

    def test_network_mirror(self) -> None:
        self.agree("hashicorp/null", uses(f'network_mirror {{ url = "{world().files.url}/mirror/" }}'))

    def test_packed_mirror(self) -> None:
        self.agree("hashicorp/null", uses(f'filesystem_mirror {{ path = "{self.mirror}" }}'))

    def test_unpacked_mirror(self) -> None:
        self.agree("hashicorp/null", uses(f'filesystem_mirror {{ path = "{LAB}/env/plugins" }}'))

    def test_plugin_dir(self) -> None:
        self.agree("hashicorp/null", init=f"init -plugin-dir={LAB}/env/plugins")

    def test_plugin_cache(self) -> None:
        (cache := world().folder / "peers-cache").mkdir()
        self.agree(f"{world().registry.host}/hashicorp/null", f'plugin_cache_dir = "{cache}"')

    def test_lock_mirror_and_tree_commands(self) -> None:
        platforms = f"-platform={PLATFORM} -platform={OTHER_PLATFORM}"
        for peer, host in PUBLIC_HOSTS.items():
            with self.subTest(peer):
                results = []
                for engine in TERRANE, peer:
                    project = self.through_registry(host)
                    project.write("calls.tf", call("a", "./a"))
                    project.write("a/main.tf", requires(null="hashicorp/null >= 3"))
                    project.run("get", engine)
                    project.run(f"providers lock {platforms}", engine)
                    project.run(f"providers mirror {platforms} out", engine)
                    project.run("init -plugin-dir=out", engine)
                    files = {path.name: path for path in (project.folder / "out" / host / "hashicorp/null").iterdir()}
                    indexes = {name: json.loads(path.read_text()) for name, path in files.items() if ".json" in name}
                    results.append((project.lock(), sorted(files), indexes, project.run("providers", engine)))
                self.assertEqual(*results)


class Tolerance(unittest.TestCase):
    """What the peers put up with in a registry or an archive."""

    def installs(self, main: str, *engines: str, **env: str) -> list[Project]:
        projects = [Project(main, **env) for _ in engines]
        for project, engine in zip(projects, engines, strict=True):
            project.run("init", engine)
        return projects

    def publish_signed(self, algorithm: str, digest: str, subkey: str | None = None) -> tuple[str, Page]:
        """Returns a configuration that needs the provider, and the page of its checksums."""
        name = re.sub(r"\W", "", f"{algorithm}{digest}{subkey}").lower()
        world().gpg("--quick-generate-key", name, algorithm, "sign")
        if subkey:
            fingerprint = world().gpg("--with-colons", "-k", f"={name}").decode().split("fpr:")[1].strip(":")[:40]
            world().gpg("--quick-add-key", fingerprint, f"{subkey}/ecdsa", "sign")
        # Half of all secp256k1 signatures have the form that needs care, so there are several releases.
        versions = range(8 if algorithm == "secp256k1" else 1)
        for version in versions:
            archive = world().publish(
                f"{name}/toy{version}",
                "1.0.0",
                toy_provider(f"toy{version}", name),
                f"={name}",
                None,
                f"={name}",
                digest,
            )
        main = requires(**{f"toy{version}": f"{world().registry.host}/{name}/toy{version}" for version in versions})
        return main, world().files.pages[archive.replace(f"{PLATFORM}.zip", "SHA256SUMS")]

    def test_every_kind_of_signature_that_gnupg_makes(self) -> None:
        for kind in (
            ("brainpoolP256r1", "SHA256"),
            ("brainpoolP256r1", "SHA512"),
            ("brainpoolP384r1", "SHA384"),
            ("brainpoolP256r1", "SHA512", "brainpoolP384r1"),
            ("secp256k1", "SHA256"),
            ("nistp256", "SHA256"),
            ("nistp521", "SHA512"),
            ("ed25519", "SHA1"),
            ("ed25519", "SHA224"),
            ("rsa2048", "SHA1"),
            ("dsa2048", "SHA256"),
        ):
            with self.subTest(kind):
                main, sums = self.publish_signed(*kind)
                self.installs(main, TERRANE, "terraform")
                sums.body += b"\n"
                self.assertIn("no valid signature", Project(main).run("init", exits=1))

    def test_a_curve_that_cannot_be_checked_is_named_with_a_way_round(self) -> None:
        main, _ = self.publish_signed("brainpoolP512r1", "SHA512")
        project = Project(main)
        said = project.run("init", exits=1)
        self.assertTrue("brainpoolP512r1" in said and "tampered" not in said, said)
        project.run("providers mirror DIR", "tofu")
        project.run("init -plugin-dir=DIR")

    def test_retry_after_is_obeyed(self) -> None:
        forms: dict[str, Callable[[float], str]] = {
            "seconds": lambda _: "2",
            "date": lambda until: email.utils.formatdate(until + 1, usegmt=True),
        }
        for form, engine in ("seconds", TERRANE), ("seconds", "terraform"), ("date", TERRANE):
            with self.subTest(form=form, engine=engine):
                world().publish("busy/toy", "1.0.0", toy_provider("toy", "busy"))
                world().registry.pages["/providers/busy/toy/versions"].retry_after = forms[form]
                main = requires(toy=f"{world().registry.host}/busy/toy")
                self.installs(main, engine, TF_REGISTRY_DISCOVERY_RETRY="1")
        world().registry.pages["/providers/busy/toy/versions"] = Page(status=503, headers={"Retry-After": "3600"})
        Project(main).refuses("init", "a wait of 3600 seconds")

    def test_links_that_lead_nowhere_or_outside_become_files(self) -> None:
        links = {"dangling": "missing", "outside": "../../..", "absolute": "/nowhere/at/all", "loop": "loop"}
        tar, packed = io.BytesIO(), io.BytesIO(zipped({"module.tf": module("zip")}))
        with tarfile.open(fileobj=tar, mode="w:gz") as tarball, zipfile.ZipFile(packed, "a") as archive:
            tarball.addfile(tarfile.TarInfo("module.tf"))
            for name, target in links.items():
                entry, member = tarfile.TarInfo(name), zipfile.ZipInfo(name)
                entry.type, entry.linkname, member.external_attr = tarfile.SYMTYPE, target, 0o120777 << 16
                tarball.addfile(entry)
                archive.writestr(member, target)
        world().files.pages |= {"/links.tgz": Page(tar.getvalue()), "/links.zip": Page(packed.getvalue())}
        main = "".join(call(kind, f"{world().files.url}/links.{kind}") for kind in ("tgz", "zip"))
        trees = [
            {path.parts[-2:]: path.read_bytes() for path in project.folder.glob(".terraform/modules/*/*")}
            for project in self.installs(main, TERRANE, *PUBLIC_HOSTS)
        ]
        self.assertEqual(trees, [trees[0]] * 3)
        self.assertEqual(len(trees[0]), 2 * (len(links) + 1))


class Modules(Case):
    def agree(self, peer: str, sources: dict[str, str], settings: str = "", **env: str) -> None:
        def make() -> Project:
            marks = "".join(f'output "{name}" {{ value = module.{name}.mark }}\n' for name in sources)
            project = Project("".join(call(name, source) for name, source in sources.items()) + marks, settings, **env)
            project.write("local/module.tf", module("local").decode())
            (project.folder / "linked").symlink_to("local")
            aliases = "".join(f"insteadOf = {it}\n" for it in ("https://github.com/acme/", "ssh://git@git.test/acme/"))
            project.write("../.gitconfig", f'[url "file://{world().folder}/git/"]\n{aliases}')
            return project

        def installed(project: Project, planner: str) -> object:
            records = json.loads((project.folder / ".terraform/modules/modules.json").read_text())["Modules"]
            marks = json.loads(project.run("show -json plan", planner))["output_changes"]
            return {record["Key"]: record for record in records}, {name: it["after"] for name, it in marks.items()}

        self.maxDiff = None
        ours, theirs = self.exchange(peer, make)
        self.assertEqual(installed(ours, peer), installed(theirs, TERRANE))

    def test_paths_git_archives_and_registries(self) -> None:
        files, url = world().files, world().files.url
        tree = {"module.tf": module("top"), "sub/module.tf": module("sub", call("up", "../"))}
        releases = {"v1": tree, "release/2": {"module.tf": module("second")}, "v3": {"module.tf": module("third")}}
        repository = world().repository("network.git", releases)
        page = b'<html><head><meta name="terraform-get" content="' + url.encode() + b'/a.zip" /></head></html>'
        files.pages |= {
            "/a.zip": Page(zipped(tree)),
            "/a.tar.gz": Page(tarred({f"commit/{name}": text for name, text in tree.items()}, "w:gz")),
            "/a.tar.bz2": Page(tarred(tree, "w:bz2")),
            "/nameless": Page(tarred(tree, "w:xz")),
            "/header": Page(headers={"X-Terraform-Get": f"{url}/a.zip"}),
            "/meta": Page(page),
        }
        world().plain.pages["/a.zip"] = files.pages["/a.zip"]
        world().publish_module("acme/packed/x", "1.2.0", f"{url}/a.tar.gz//commit?archive=tar.gz")
        world().publish_module("acme/cloned/x", "2.0.0", "git::https://github.com/acme/network.git?ref=v1")
        sources = {
            "local": "./local/",
            "linked": "./linked",
            "absolute": str(repository),
            "git": f"git::file://{repository}",
            "tagged": f"git::file://{repository}//sub?ref=v1",
            "shallow": f"git::file://{repository}?ref=release/2&depth=1",
            "github": "github.com/acme/network//sub?ref=v1",
            "scp": "git@git.test:acme/network.git?ref=release/2&depth=1",
            "zip": f"{url}/a.zip//sub",
            "http": f"{world().plain.url}/a.zip",
            "gzip": f"{url}/a.tar.gz//commit",
            "bzip2": f"{url}/a.tar.bz2",
            "xz": f"{url}/nameless?archive=tar.xz",
            "header": f"{url}/header",
            "meta": f"{url}/meta",
            "packed": f"{world().registry.host}/acme/packed/x//sub",
            "hostless": "acme/cloned/x",
        }
        for peer, host in PUBLIC_HOSTS.items():
            with self.subTest(peer):
                services = f'services = {{ "modules.v1" = "{world().registry.url}/modules/" }}'
                self.agree(peer, sources, f'host "{host}" {{\n  {services}\n}}')

    def test_oci(self) -> None:
        host = world().registry.host
        digest = world().publish_oci("acme/net", zipped({"sub/module.tf": module("oci")}), "Basic bWU6c2VjcmV0")
        sources = {"tag": f"oci://{host}/acme/net//sub?tag=v1", "digest": f"oci://{host}/acme/net//sub?digest={digest}"}
        self.agree("tofu", sources, f'oci_credentials "{host}" {{\n  username = "me"\n  password = "secret"\n}}')

    def test_s3(self) -> None:
        """The test's own server answers for the one request that S3 is sent, so that no other host is needed."""
        files = world().files
        files.pages["/bucket/modules/a.zip"] = Page(zipped({"module.tf": module("s3")}))
        for peer in PUBLIC_HOSTS:
            with self.subTest(peer):
                self.agree(peer, {"s3": f"s3::{files.url}/bucket/modules/a.zip?region=eu-west-1"})
        signed = [header for path, header in files.log if path == "/bucket/modules/a.zip"]
        self.assertTrue(signed and all("/eu-west-1/s3/aws4_request" in (header or "") for header in signed), signed)

    def test_gcs(self) -> None:
        """One way only: the peers cannot be given another endpoint for this source."""
        archive = Page(zipped({"module.tf": module("gcs")}), needs="Bearer granted")
        world().plain.pages["/storage/v1/b/bucket/o/modules%2Fa.zip"] = archive
        env = {
            "GOOGLE_STORAGE_CUSTOM_ENDPOINT": f"{world().plain.url}/storage/v1/",
            "GOOGLE_OAUTH_ACCESS_TOKEN": "granted",
        }
        project = Project(call("gcs", "www.googleapis.com/storage/v1/bucket/modules/a.zip"), "", **env)
        project.run("init")
        for peer in PUBLIC_HOSTS:
            project.run("plan", peer)
