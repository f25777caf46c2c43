"""The coordinator as other programs see it: gRPC by reflection alone, and /metrics."""

import base64
import hashlib
import json
import re
import socket
import subprocess

import pytest
from harness import STORY, scrape, wait_for


def grpcurl(erode, *arguments, requests=()):
    command = ["grpcurl", "-plaintext", "-d", "@", "unix:api.sock", *arguments]
    text = "".join(map(json.dumps, requests))
    return subprocess.run(command, cwd=erode.home, input=text, capture_output=True, text=True)


def call(erode, method, *requests):
    """The response, or a list of them from a stream."""
    done = grpcurl(
        erode, method if "/" in method else f"erode.v1.SweepService/{method}", requests=requests
    )
    assert done.returncode == 0, done.stderr
    responses = json.loads("[" + re.sub(r"}\n{", "},{", done.stdout) + "]")
    return responses if method.startswith(("Watch", "Stream")) else responses[0]


def failure(erode, method, request):
    return grpcurl(erode, f"erode.v1.SweepService/{method}", requests=[request]).stderr


@pytest.fixture
def request_body(service, gpt2):
    content = STORY.read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    upload = {"digest": digest, "content": base64.b64encode(content).decode()}
    call(service, "erode.v1.BlobService/UploadBlob", upload)
    text = {"path": "story", "files": [{"name": "story.txt", "digest": digest}]}
    grid = {"method": [{"erosions": [{"gaussian_noise": {}}]}], "sigma": {"values": [0.1]}}
    evaluate = [{"perplexity": {"text": text}}]
    return {"spec": {"model": [{"source": str(gpt2)}], "grid": grid, "evaluate": evaluate}}


def test_health_and_reflection(service):
    assert call(service, "grpc.health.v1.Health/Check", {}) == {"status": "SERVING"}
    assert "erode.v1.SweepService" in grpcurl(service, "list").stdout.split()


def test_a_sweep_from_submit_to_results(service, request_body, spec):
    sweep = call(service, "SubmitSweep", request_body)["sweep"]["id"]
    assert call(service, "WatchSweep", {"id": sweep})[-1]["sweep"]["state"] == "STATE_SUCCEEDED"

    pages = call(service, "StreamRuns", {"sweep_id": sweep})
    intact, _ = [run for page in pages for run in page["runs"]]
    expected = service.sweep(spec).value("perplexity", method="none")
    assert intact["results"][1]["metrics"][0]["value"] == expected


def test_submitting_is_idempotent(service, request_body):
    request_body["request_id"] = "once"
    first, second = (call(service, "SubmitSweep", request_body)["sweep"]["id"] for _ in range(2))
    assert first == second
    assert "AlreadyExists" in failure(service, "SubmitSweep", request_body | {"no_reuse": True})


def test_pages_hold_each_sweep_once(service, request_body):
    for _ in range(5):
        call(service, "SubmitSweep", request_body)
    everything = [each["id"] for each in call(service, "ListSweeps", {"page_size": 5})["sweeps"]]

    first = call(service, "ListSweeps", {"page_size": 3})
    call(service, "SubmitSweep", request_body)
    second = call(service, "ListSweeps", {"page_size": 2, "page_token": first["next_page_token"]})
    assert [each["id"] for each in first["sweeps"] + second["sweeps"]] == everything
    assert "InvalidArgument" in failure(service, "ListSweeps", {"page_token": "x"})


def test_the_coordinator_checks_a_spec_itself(service, request_body):
    spec = request_body["spec"]
    spec["evaluate"][0]["perplexity"]["text"]["files"][0]["digest"] = "0" * 64
    assert "has not been uploaded" in failure(service, "SubmitSweep", request_body)
    spec["grid"]["sigma"]["values"] = [-1]
    assert "grid.sigma[0]: -1 is negative" in failure(service, "SubmitSweep", request_body)


def two_free_ports():
    while True:
        with socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", 0))
            port = first.getsockname()[1]
            try:
                second.bind(("127.0.0.1", port + 1))
            except OSError:
                continue
            return port, port + 1


def test_metrics(erode, spec):
    coordinator, worker = two_free_ports()
    erode("up", "--workers", 0, "--metrics-port", coordinator)
    sweep = erode("submit", erode.write(spec)).stdout.strip()
    assert scrape(coordinator)['erode_queue_tasks{state="ready"}'] == 1
    erode("cancel", sweep)

    erode("up", "--metrics-port", coordinator)
    tokens = erode.sweep(spec).value("tokens", method="none")
    erode.sweep(spec)
    served, worked = scrape(coordinator), scrape(worker)
    assert served['erode_runs_total{outcome="done"}'] == served["erode_run_seconds_count"] == 5
    assert served['erode_runs_total{outcome="reused"}'] == 5
    assert served['erode_rpc_seconds_count{code="OK",method="SubmitSweep"}'] == 2
    assert worked['erode_worker_runs_total{outcome="done"}'] == 5
    assert worked["erode_worker_tokens_total"] == 5 * tokens
    assert worked["erode_worker_tokens_per_second"] > 0
    assert worked['erode_memory_bytes{kind="private"}'] > 1e6

    erode.sweep(spec | {"name": "other", "dtype": "bf16"})
    wait_for(lambda: scrape(worker)['erode_worker_runs_total{outcome="done"}'] == 10)
    assert scrape(worker).keys() == worked.keys()
    labels = {label for name in scrape(coordinator) for label in re.findall(r'(\w+)="', name)}
    assert labels == {"code", "kind", "le", "method", "outcome", "quantile", "state"}
