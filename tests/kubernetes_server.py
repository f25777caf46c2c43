"""A real Kubernetes control plane for tests, with no nodes or controllers."""

import json
import os
import secrets
import subprocess

from cluster import Daemon, free_port
from deployment import run


class Kubernetes:
    """etcd and an API server on loopback, whose namespaces all enforce restricted pod security."""

    def __init__(self, folder):
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        etcd = ["etcd", f"--data-dir={folder / 'etcd'}", f"--initial-cluster=default={peer}"]
        etcd += [f"--{kind}-client-urls={store}" for kind in ("listen", "advertise")]
        etcd += [f"--{kind}-peer-urls={peer}" for kind in ("listen", "initial-advertise")]

        token, port, key = secrets.token_hex(), free_port(), folder / "accounts.key"
        (folder / "tokens").write_text(f"{token},tester,1,system:masters\n")
        run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key)
        security = {
            "apiVersion": "pod-security.admission.config.k8s.io/v1",
            "kind": "PodSecurityConfiguration",
        }
        security["defaults"] = {"enforce": "restricted"}
        admission = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration"}
        admission["plugins"] = [{"name": "PodSecurity", "configuration": security}]
        (folder / "admission.json").write_text(json.dumps(admission))
        options = {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": folder / "tokens",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "https://localhost",
            "admission-control-config-file": folder / "admission.json",
            # No controller makes service accounts.
            "disable-admission-plugins": "ServiceAccount",
        }
        server = ["kube-apiserver", *(f"--{name}={value}" for name, value in options.items())]
        self.daemons = [
            Daemon(etcd, folder / "etcd.log", None, "ready to serve client requests"),
            Daemon(server, folder / "apiserver.log", None, "Serving securely"),
        ]

        address = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": address}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "config").write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | config))
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "config"),
        }

    def __call__(self, *arguments, **options):
        return run("kubectl", *arguments, env=self.environment, **options)

    def ready(self):
        command = ["kubectl", "get", "namespace", "default"]
        return subprocess.run(command, env=self.environment, capture_output=True).returncode == 0

    def create(self, objects, *options, **expected):
        text = "\n".join(map(json.dumps, objects))
        return self(
            "create",
            "--validate=strict",
            "--warnings-as-errors",
            "-f-",
            *options,
            input=text,
            **expected,
        )

    def get(self, *arguments):
        return json.loads(self("get", "--namespace=erode", "--output=json", *arguments).stdout)
