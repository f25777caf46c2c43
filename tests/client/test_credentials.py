"""`admin init` and `admin renew`, checked with Python's TLS and with Go's, in grpcurl."""

import hashlib
import ssl
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest

SECRETS = ["ca.key", "admin.token", "worker.token", "coordinator/server.key"]


@pytest.fixture
def folder(erode):
    folder = erode.folder / "the lab's credentials"
    erode("admin", "init", folder, "--host", "head.lab.test", "10.1.2.3", umask=0)
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


def covers(folder, host):
    """Whether a strict client, which trusts the authority, takes the coordinator for `host`."""
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(folder / "coordinator/server.pem", folder / "coordinator/server.key")
    trusting = ssl.create_default_context(cafile=folder / "ca.pem")
    trusting.verify_flags |= ssl.VERIFY_X509_STRICT
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(down, up, server_hostname=host)
    for side in (client, serving.wrap_bio(up, down, server_side=True)):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    try:
        client.do_handshake()
    except ssl.SSLCertVerificationError:
        return False
    return True


def test_the_certificate_covers_the_hosts_and_loopback_alone(folder):
    for host in ("head.lab.test", "10.1.2.3", "localhost", "127.0.0.1"):
        assert covers(folder, host), host
    assert not covers(folder, "other.lab.test")
    assert not covers(folder, "10.1.2.4")


def test_a_go_client_accepts_the_certificate(folder):
    pair = [(folder / "coordinator" / name).read_bytes() for name in ("server.key", "server.pem")]
    server = grpc.server(ThreadPoolExecutor(1))
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    server.start()
    command = ["grpcurl", "-cacert", folder / "ca.pem", f"127.0.0.1:{port}", "list"]
    done = subprocess.run(command, capture_output=True, text=True)
    server.stop(0)
    assert "does not support the reflection API" in done.stderr


def test_secrets_are_private_whatever_the_umask_and_coordinators_get_only_hashes(folder):
    for name in [*SECRETS, "coordinator/first-tokens"]:
        assert stat.S_IMODE((folder / name).stat().st_mode) == 0o600, name
    lines = (folder / "coordinator/first-tokens").read_text().splitlines()
    for line, role in zip(lines, ["admin", "worker"], strict=True):
        secret = (folder / f"{role}.token").read_bytes().strip()
        assert line == f"{hashlib.sha256(secret).hexdigest()} {role} {role}"


def test_init_prints_the_next_steps_and_no_secret(erode):
    done = erode("admin", "init", "--host", "head", "lab")
    assert f"--credentials {erode.folder}/lab/coordinator" in done.stdout
    assert "ERODE_SERVER=head:" in done.stdout
    assert "erode_" not in (done.stdout + done.stderr).replace(str(erode.folder), "")
    assert not erode.home.exists()


def test_init_overwrites_nothing_and_leaves_nothing_half_made(erode, folder):
    for name in [*SECRETS[:2], "ca.pem"]:
        (folder / name).unlink()
    before = contents(folder)
    assert "never overwritten" in erode("admin", "init", folder, status=2).stderr
    assert contents(folder) == before


@pytest.mark.parametrize("host", ["head:7443", "a b", "a..b", "URI:x", "é", "a" * 64])
def test_a_bad_host_is_refused(erode, host):
    done = erode("admin", "init", "lab", "--host", host, status=2)
    assert "is not a DNS name or an IP address" in done.stderr
    assert not (erode.folder / "lab").exists()


def test_renewing_adds_hosts_and_changes_only_the_certificate(erode, folder):
    before = contents(folder)
    erode("admin", "renew", folder, "--host", "second.lab.test")
    after = contents(folder)
    assert [name for name in after if after[name] != before[name]] == ["coordinator/server.pem"]
    for host in ("second.lab.test", "head.lab.test", "10.1.2.3", "::1"):
        assert covers(folder, host), host


def test_renewing_makes_a_key_in_place_of_a_deleted_one(erode, folder):
    key = folder / "coordinator/server.key"
    key.unlink()
    erode("admin", "renew", folder)
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert covers(folder, "head.lab.test")


def test_renewing_refuses_the_key_of_another_authority(erode, folder):
    erode("admin", "init", "other")
    (erode.folder / "other/ca.key").replace(folder / "ca.key")
    assert "does not belong" in erode("admin", "renew", folder, status=2).stderr
    assert covers(folder, "head.lab.test")
