"""A real Kubernetes API server with no nodes. Its ports are fixed, so it needs a network namespace of its own."""

import os
import ssl
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

ADDRESS = "https://127.0.0.1:6110"
ETCD_ADDRESS = "http://127.0.0.1:6111"
# Two administrators, so that a case can change a provider's credentials.
TOKENS = 'one,a,1,"system:masters"\ntwo,b,2,"system:masters"\n'
START_SECONDS = 240

ETCD = [
    "etcd",
    "--data-dir=etcd",
    f"--listen-client-urls={ETCD_ADDRESS}",
    f"--advertise-client-urls={ETCD_ADDRESS}",
    "--listen-peer-urls=http://127.0.0.1:6112",
]
API_SERVER = [
    "kube-apiserver",
    f"--etcd-servers={ETCD_ADDRESS}",
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--secure-port=6110",
    "--endpoint-reconciler-type=none",
    "--cert-dir=certs",
    "--token-auth-file=tokens.csv",
    "--service-account-key-file=signing.key",
    "--service-account-signing-key-file=signing.key",
    "--service-account-issuer=https://127.0.0.1",
    "--service-cluster-ip-range=10.96.0.0/24",
]


def answers(path: str) -> bool:
    # The server makes up its own certificate.
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    try:
        opener.open(urllib.request.Request(ADDRESS + path, headers={"Authorization": "Bearer one"}), timeout=10).close()
    except OSError:
        return False
    return True


@contextmanager
def cluster() -> Iterator[dict[str, str]]:
    """An empty cluster, and an environment in which no provider finds the user's own."""
    programs = Path(os.environ["LAB"], "kubernetes", "bin")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cluster-")))
        (folder / "tokens.csv").write_text(TOKENS)
        subprocess.run(["openssl", "genrsa", "-out", "signing.key"], cwd=folder, capture_output=True, check=True)
        log = stack.enter_context((folder / "log").open("w"))
        servers = []
        for name, *args in (ETCD, API_SERVER):
            server = subprocess.Popen([programs / name, *args], cwd=folder, stdout=log, stderr=log)
            stack.callback(server.wait)
            stack.callback(server.kill)
            servers.append(server)

        deadline = time.monotonic() + START_SECONDS
        while not (answers("/readyz") and answers("/api/v1/namespaces/default")):
            if time.monotonic() > deadline or any(server.poll() is not None for server in servers):
                raise OSError(f"the Kubernetes API server did not start:\n{(folder / 'log').read_text()[-1500:]}")
            time.sleep(0.25)
        yield {"CLUSTER": ADDRESS, "KUBECONFIG": os.devnull, "KUBE_CONFIG_PATH": "", "KUBE_CONFIG_PATHS": ""}
