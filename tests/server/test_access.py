"""Who may do what, tried through a generated Python client over TLS."""

import base64
import hashlib
import json
import subprocess
from types import SimpleNamespace

import api
import grpc
import pytest
from cluster import Cluster, free_port
from harness import STORY

SECRET = "the patient said"
WORKER = {"worker": "scripted", "results_version": 1, "device_kind": "cpu"}

ADMIN_CALLS = {"CreateToken", "ListTokens", "RevokeToken", "UpdateUser", "ListUsers"}
READER_CALLS = {"GetSweep", "ListSweeps", "WatchSweep", "StreamRuns", "StreamDrift"}
READER_CALLS |= {"ListWorkers", "ListSchedules"}
WORKER_CALLS = {"Claim", "Leave", "Heartbeat", "Release", "RecordPlan", "RecordOutcomes"}
WORKER_CALLS |= {"SaveState", "ReportFailure", "StreamPrerequisites", "UploadBlob", "DownloadBlob"}
# These can only be about the caller's own things.
OWN_CALLS = {"SubmitSweep", "Claim", "Leave"}


def encode(text):
    return base64.b64encode(text.encode()).decode()


@pytest.fixture(scope="module")
def methods(tmp_path_factory):
    return api.generate(tmp_path_factory.mktemp("generated"))


@pytest.fixture(scope="module")
def lab(programs, tmp_path_factory, methods):
    """A cluster with no workers, and a client of each kind."""
    with Cluster(programs, tmp_path_factory.mktemp("lab")) as cluster:

        def connect(token):
            return api.Api(methods, cluster.address, cluster.ca_file, token)

        admin = connect(cluster.admin.token_file.read_text().strip())
        secrets = [cluster.admin.token_file.read_text().strip()]

        def issue(user, role):
            made = admin("CreateToken", user=user, role=f"ROLE_{role.upper()}")
            secrets.append(made["secret"])
            client = connect(made["secret"])
            client.token_id = made["token"]["id"]
            return client

        yield SimpleNamespace(
            cluster=cluster,
            connect=connect,
            issue=issue,
            secrets=secrets,
            admin=admin,
            owner=issue("owner", "user"),
            other=issue("other", "user"),
            viewer=issue("viewer", "viewer"),
            worker=issue("node", "worker"),
        )


def spec_of(client, content=SECRET, model="some/model"):
    text = {"path": "a", "files": [{"name": "a.txt", "digest": client.upload(content.encode())}]}
    grid = {"method": [{"erosions": [{"gaussian_noise": {}}]}], "sigma": {"values": [0.1]}}
    return {
        "model": [{"source": model}],
        "grid": grid,
        "evaluate": [{"perplexity": {"text": text}}],
    }


def submit(client, spec):
    return client("SubmitSweep", spec=spec, no_reuse=True)["sweep"]["id"]


def claim(lab, sweep):
    lease = lab.worker("Claim", sweep_id=sweep, **WORKER)["lease"]
    return lease["id"], lease["tasks"][0]["id"]


def sweep_with_private_parts(lab, spec):
    """It has ended. One run has a table and a personal metric, and one an error."""
    sweep = submit(lab.owner, spec)
    run = {"kind": "TASK_KIND_RUN", "model_key": "m", "results": [{"evaluation": "e", "key": "k"}]}
    plan = {"tasks": [run, run], "results_version": 1, "device_kind": "cpu"}
    lab.worker("RecordPlan", task_id=claim(lab, sweep)[1], plan=plan, complete=True)
    lease, task = claim(lab, sweep)
    lab.worker("ReportFailure", lease_id=lease, task_id=task, message=SECRET, bad_input=True)
    _, task = claim(lab, sweep)
    metrics = [{"name": "auc", "value": 0.75}, {"name": "ratio", "scope": SECRET, "personal": True}]
    result = {"metrics": metrics, "tables": [{"name": SECRET}]}
    lab.worker("RecordOutcomes", outcomes=[{"task_id": task, "results": {"0": result}}])
    return sweep, task


@pytest.fixture(scope="module")
def requests(lab):
    """A request for every call, about the owner's things."""
    spec = spec_of(lab.owner)
    ended, run = sweep_with_private_parts(lab, spec)
    going = submit(lab.owner, spec)
    lease, task = claim(lab, going)
    lab.owner("CreateSchedule", schedule={"name": "nightly", "cron": "0 0 29 2 *"}, spec=spec)
    schedule = {"name": "nightly", "owner": "owner"}
    blob = {"digest": hashlib.sha256(SECRET.encode()).hexdigest(), "owner": "owner"}
    return {
        "CreateToken": {"user": "other", "role": "ROLE_VIEWER"},
        "ListTokens": {},
        "RevokeToken": {"id": lab.issue("other", "user").token_id},
        "UpdateUser": {"name": "owner", "share": 2},
        "ListUsers": {},
        "UploadBlob": blob | {"content": encode(SECRET)},
        "DownloadBlob": blob,
        "CreateSchedule": {"schedule": schedule | {"cron": "0 0 29 2 *"}, "spec": spec},
        "ListSchedules": {},
        "PauseSchedule": schedule,
        "RunSchedule": schedule,
        "DeleteSchedule": schedule,
        "SubmitSweep": {"spec": spec_of(lab.other, "mine"), "dry_run": True},
        "GetSweep": {"id": ended},
        "ListSweeps": {},
        "WatchSweep": {"id": ended},
        "ListWorkers": {},
        "StreamRuns": {"sweep_id": ended},
        "StreamDrift": {"sweep_id": ended},
        "GetRun": {"id": run},
        "Claim": WORKER | {"sweep_id": ended},
        "Leave": {"worker": "nobody"},
        "Heartbeat": {"lease_id": lease},
        "SaveState": {"lease_id": lease, "task_id": task, "digest": blob["digest"]},
        "StreamPrerequisites": {"task_id": task},
        "ReportFailure": {"lease_id": lease, "task_id": task},
        "RecordPlan": {"task_id": task, "complete": True},
        "RecordOutcomes": {"outcomes": [{"task_id": run}]},
        "Release": {"lease_id": lease},
        "ExtendSweep": {"id": going, "spec": spec},
        "PauseSweep": {"id": going},
        "ResumeSweep": {"id": going},
        "RetrySweep": {"id": going},
        "CancelSweep": {"id": going},
        "DeleteSweep": {"id": going},
    }


def test_every_call_with_every_kind_of_token(lab, methods, requests):
    assert requests.keys() == methods.keys()

    def allowed(client, refusal):
        codes = {name: client.code(name, **request) for name, request in requests.items()}
        assert set(codes.values()) <= {"OK", refusal}, codes
        return {name for name, code in codes.items() if code == "OK"}

    revoked = lab.issue("admin", "admin")
    assert revoked.code("ListUsers") == "OK"
    lab.admin("RevokeToken", id=revoked.token_id)
    for stranger in [lab.connect(None), lab.connect("erode_" + "0" * 64), revoked]:
        assert allowed(stranger, "UNAUTHENTICATED") == set()

    assert allowed(lab.viewer, "PERMISSION_DENIED") == READER_CALLS
    assert allowed(lab.issue("owner", "viewer"), "PERMISSION_DENIED") == READER_CALLS
    assert allowed(lab.other, "PERMISSION_DENIED") == READER_CALLS | OWN_CALLS
    assert allowed(lab.worker, "PERMISSION_DENIED") == WORKER_CALLS
    spec_of(lab.owner, "mine")
    assert allowed(lab.owner, "PERMISSION_DENIED") == requests.keys() - ADMIN_CALLS
    assert {lab.admin.code(name, **requests[name]) for name in ADMIN_CALLS} == {"OK"}


def test_only_the_owner_and_admins_read_what_may_be_a_patients(lab):
    spec = spec_of(lab.owner) | {"name": "study"}
    spec["evaluate"][0]["perplexity"]["text"]["path"] = SECRET
    sweep, _ = sweep_with_private_parts(lab, spec)

    def seen(client):
        answers = [client("GetSweep", id=sweep), client("WatchSweep", id=sweep)]
        answers += [client("ListSweeps"), client("StreamRuns", sweep_id=sweep)]
        return [json.dumps(answer) for answer in answers]

    for client in [lab.owner, lab.admin]:
        assert all(SECRET in text for text in seen(client))
        assert client.code("StreamRuns", sweep_id=sweep, include_tables=True) == "OK"
    for client in [lab.other, lab.viewer]:
        assert not any(SECRET in text for text in seen(client))
        assert "0.75" in seen(client)[-1]
        assert client.code("StreamRuns", sweep_id=sweep, include_tables=True) == "PERMISSION_DENIED"
    assert lab.admin.code("DeleteSweep", id=sweep) == "OK"


def test_knowing_a_digest_gives_nothing(lab):
    spec = spec_of(lab.owner, "private")
    digest = hashlib.sha256(b"private").hexdigest()
    assert lab.other.code("DownloadBlob", digest=digest) == "NOT_FOUND"
    assert lab.other.code("UploadBlob", digest=digest) == "INVALID_ARGUMENT"
    assert lab.other.code("SubmitSweep", spec=spec) == "FAILED_PRECONDITION"


def test_a_path_needs_a_data_root(lab):
    user = lab.issue("rooted", "user")

    def code(model):
        return user.code("SubmitSweep", spec=spec_of(user, model=model), dry_run=True)

    assert code("/data/lab/model") == "INVALID_ARGUMENT"
    lab.admin("UpdateUser", name="rooted", add_data_roots=["/data//lab/"])
    assert code("/data/lab/model") == code("/data/lab") == "OK"
    assert code("/data/lab2") == code("/data/lab/../other") == "INVALID_ARGUMENT"
    lab.admin("UpdateUser", name="rooted", remove_data_roots=["/data/lab"])
    assert code("/data/lab/model") == "INVALID_ARGUMENT"


def test_revoking_a_token_ends_its_watch(lab):
    watcher = lab.issue("viewer", "viewer")
    stream = watcher.start("WatchSweep", id=submit(lab.owner, spec_of(lab.owner)))
    next(stream)
    lab.admin("RevokeToken", id=watcher.token_id)
    with pytest.raises(grpc.RpcError, match="revoked"):
        list(stream)


def test_limits_are_refused_by_name(lab):
    with pytest.raises(grpc.RpcError, match="at most 1 GiB"):
        lab.owner("UploadBlob", digest="0" * 64, size_bytes=2**30 + 1)
    spec = spec_of(lab.owner)
    with pytest.raises(grpc.RpcError, match="larger than 32 MiB"):
        submit(lab.owner, spec | {"name": "x" * 2**25})
    with pytest.raises(grpc.RpcError, match="priority"):
        lab.owner("SubmitSweep", spec=spec, options={"priority": 1001})
    spec["grid"]["seeds"] = {"count": 2**32 - 1}
    with pytest.raises(grpc.RpcError, match="the limit is 1,000,000 runs"):
        submit(lab.owner, spec)


def test_grpcurl_and_python_each_run_a_sweep(lab, gpt2, spec, service):
    lab.admin("UpdateUser", name="owner", add_data_roots=[str(gpt2)])
    user = lab.cluster.user("owner", roots=[])
    token = {"TOKEN": user.token_file.read_text().strip()}

    def grpcurl(name, /, **request):
        command = ["grpcurl", "-cacert", lab.cluster.ca_file, "-expand-headers", "-d", "@"]
        command += ["-H", "authorization: Bearer ${TOKEN}", lab.cluster.address]
        text = subprocess.check_output(
            [*command, f"erode.v1.SweepService/{name}"],
            input=json.dumps(request).encode(),
            env=user.environment | token,
        )
        answers = json.loads(b"[" + text.replace(b"}\n{", b"},{") + b"]")
        return answers[0] if name == "SubmitSweep" else answers

    expected = service.sweep(spec).value("perplexity", method="none")
    for client in [grpcurl, lab.owner]:
        sweep = submit(client, spec_of(lab.owner, STORY.read_text(), str(gpt2)))
        lab.cluster.worker("--sweep", sweep, token_file=user.token_file)
        assert client("WatchSweep", id=sweep)[-1]["sweep"]["state"] == "STATE_SUCCEEDED"
        intact = client("StreamRuns", sweep_id=sweep)[0]["runs"][0]
        assert intact["results"][1]["metrics"][0]["value"] == pytest.approx(expected, rel=1e-6)


def test_no_secret_is_stored_or_logged(lab):
    postgres = lab.cluster.postgres
    dump = subprocess.check_output(
        [postgres.bin / "pg_dump", postgres.conninfo], env=postgres.environment, text=True
    )
    logs = "".join(log.read_text() for log in lab.cluster.folder.rglob("*.log"))
    for secret in lab.secrets:
        assert hashlib.sha256(secret.encode()).hexdigest() in dump
        assert secret.removeprefix("erode_") not in dump + logs


def test_tcp_is_never_served_without_tls(lab, programs):
    command = [programs / "erode-server", "--listen", f"127.0.0.1:{free_port()}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "erode admin init" in done.stderr

    plain = lab.connect(lab.secrets[0])
    plain.channel = grpc.insecure_channel(lab.cluster.address, [("grpc.enable_http_proxy", 0)])
    assert plain.code("ListSweeps") == "UNAVAILABLE"


def test_one_users_flood_is_refused_and_a_revoked_first_token_stays_so(programs, tmp_path, methods):
    with Cluster(programs, tmp_path, options=["--requests-per-second", 2]) as cluster:
        files = [cluster.user().token_file, cluster.admin.token_file, cluster.worker_token]
        user, admin = (
            api.Api(methods, cluster.address, cluster.ca_file, file.read_text().strip())
            for file in files[:2]
        )
        codes = [user.code("ListSweeps") for _ in range(100)]
        assert set(codes[:20]) == {"OK"}
        assert codes.count("RESOURCE_EXHAUSTED") > 50
        assert user.code("Heartbeat", lease_id=1) == "OK"

        [token] = (each for each in admin("ListTokens")["tokens"] if each["user"] == "worker")
        admin("RevokeToken", id=token["id"])
        cluster.coordinators[0].stop()
        cluster.coordinators[0].start()
        worker = api.Api(methods, cluster.address, cluster.ca_file, files[2].read_text().strip())
        assert worker.code("Heartbeat", lease_id=1) == "UNAUTHENTICATED"
