"""A real etcd, API server, scheduler and controller manager on loopback, with no kubelet."""

import datetime
import ipaddress
import json
import secrets
import subprocess
from pathlib import Path

import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.api import AT_ONCE, KINDS, Api, Refused, path_of
from tests.support.processes import free_ports, kill, spawn
from tests.support.programs import find_program, serves_devices
from tests.support.waiting import wait_until

# Node lifecycle stays off: with no heartbeats it would mark every node unreachable.
CONTROLLERS = (
    *("deployment", "replicaset", "statefulset", "daemonset", "job", "disruption"),
    *("garbagecollector", "podgc", "resourcequota", "resourceclaim-controller"),
)
_BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
_NOT_THE_SERVERS = ",".join(
    [
        "!kubernetes.io/bootstrapping",
        "!apiserver.kubernetes.io/identity",
        "provider!=kubernetes",
    ]
)
_DEVICE_API = "/apis/resource.k8s.io/"
_SERVERS_OWN = {
    *_BUILT_IN_NAMESPACES,
    *("system-node-critical", "system-cluster-critical"),
    *("extension-apiserver-authentication", "kube-apiserver-legacy-service-account-token-tracking"),
}


class ControlPlane:
    """A context manager. With `controllers=()` or `scheduler=False` that part is left out."""

    def __init__(
        self, directory, *, controllers=CONTROLLERS, scheduler=True,
        scheduler_flags=(), api_flags=(), controller_flags=(),
    ):  # fmt: skip
        self.directory = Path(directory).resolve()
        self.directory.mkdir(parents=True, exist_ok=True)
        self._controllers = controllers
        self._scheduler_flags = scheduler_flags if scheduler else None
        self._api_flags = api_flags
        self._controller_flags = controller_flags
        self._processes = {}
        self._etcd_port, self._peer_port, self.port = free_ports(3)
        self.server = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        self.certificate = self.directory / "tls.crt"
        _write_certificate(self.certificate, self.directory / "tls.key")
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig("kubeconfig", {"token": self.token})
        self.api = Api(self.server, self.token, self.certificate)

    def __enter__(self):
        try:
            self._start_etcd()
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        while self._processes:
            kill(self._processes.popitem()[1])

    def stop_api_server(self):
        # Its clients go too: they would come back only after a back-off of up to a minute.
        for name in [name for name in self._processes if name != "etcd"]:
            kill(self._processes.pop(name))

    def start_api_server(self):
        # Without TaintNodesByCondition a made-up node is schedulable at once.
        self._start(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self.port}"),
            *("--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv"),
            *("--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key"),
            "--service-account-issuer=https://kubernetes.default.svc",
            *("--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none"),
            *("--authorization-mode=RBAC", "--allow-privileged"),
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
            *self._api_flags,
        )
        wait_until(self._is_ready, "the API server", timeout=240, interval=0.1)
        as_client = ("--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0")
        as_client += ("--kube-api-qps=500", "--kube-api-burst=1000")
        if self._scheduler_flags is not None:
            self._start("kube-scheduler", *as_client, *self._scheduler_flags)
        if self._controllers:
            chosen = f"--controllers={','.join(self._controllers)}"
            self._start("kube-controller-manager", *as_client, chosen, *self._controller_flags)

    def restart_api_server(self):
        self.stop_api_server()
        self.start_api_server()

    def kubectl(self, *arguments, stdin=None):
        command = [find_program("kubectl"), "--kubeconfig", self.kubeconfig, *arguments]
        command.insert(1, f"--cache-dir={self.directory / 'cache'}")
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write_kubeconfig(self, name, user, server=None):
        cluster = {"server": server or self.server, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": user}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        }
        path = self.directory / name
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def token_for(self, namespace, service_account):
        path = path_of("ServiceAccount", f"{service_account}/token", namespace)
        return self.api.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def kubeconfig_for(self, namespace, service_account):
        user = {"token": self.token_for(namespace, service_account)}
        return self.write_kubeconfig(f"{namespace}.{service_account}.kubeconfig", user)

    def reset(self):
        """Deletes whatever tests made. Controllers may still be making pods, so it repeats until clean."""
        if "kube-apiserver" not in self._processes:
            self.start_api_server()
        kinds = [kind for kind in KINDS if serves_devices() or not path_of(kind).startswith(_DEVICE_API)]
        wait_until(lambda: not sum(self._delete_all(kind) for kind in kinds), "an empty cluster", interval=0)

    def _delete_all(self, kind):
        found = [item["metadata"] for item in self.api.list(kind, labelSelector=_NOT_THE_SERVERS)]
        found = [metadata for metadata in found if metadata["name"] not in _SERVERS_OWN]
        if kind in ("Pod", "Event", "Node"):
            for namespace in {metadata.get("namespace") for metadata in found}:
                self.api.request("DELETE", path_of(kind, None, namespace), AT_ONCE)
        for metadata in found:
            name, namespace = metadata["name"], metadata.get("namespace")
            try:
                if metadata.get("finalizers"):
                    self.api.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
                if kind not in ("Pod", "Event", "Node"):
                    self.api.delete(kind, name, namespace)
                if kind == "Namespace":  # its controller would take five seconds to find it empty
                    self.api.request("PUT", path_of(kind, f"{name}/finalize"), {"metadata": {"name": name}})
            except Refused as refusal:
                if refusal.status not in (404, 409):
                    raise
        return len(found)

    def _start_etcd(self):
        client, peer = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        self._start(
            "etcd",
            *("--data-dir=etcd", "--unsafe-no-fsync", "--quota-backend-bytes=4294967296"),
            *(f"--listen-client-urls={client}", f"--advertise-client-urls={client}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            f"--initial-cluster=default={peer}",
        )

    def _start(self, name, *flags):
        with (self.directory / f"{name}.log").open("ab") as log:
            command = [find_program(name), *flags]
            self._processes[name] = spawn(command, cwd=self.directory, stdout=log, stderr=log)

    def _is_ready(self):
        for name, process in self._processes.items():
            assert process.poll() is None, (self.directory / f"{name}.log").read_text()[-3000:]
        try:
            return self.api.request("GET", "/readyz") and self.api.get("Namespace", "default")
        except (Refused, urllib3.exceptions.HTTPError):
            return False


def _write_certificate(certificate_path, key_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + 30 * day)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate_path.write_bytes(certificate.public_bytes(pem))
    key_format = serialization.PrivateFormat.TraditionalOpenSSL
    key_path.touch(0o600)
    key_path.write_bytes(key.private_bytes(pem, key_format, serialization.NoEncryption()))
