"""A coordinator that gives a real worker whatever leases a test makes up."""

import hashlib
import itertools
import os
import queue
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
from cluster import Daemon
from messages import decode, encode

PLAN, TRAIN, RUN = 1, 2, 3


class ScriptedCoordinator(grpc.GenericRpcHandler):
    """`hooks[METHOD](request, context)` runs before a call is served, and may abort or delay it.

    `answers[METHOD]` is the response where there is no other. `calls` holds the (method, request)
    of those that were served.
    """

    def __init__(self, programs, folder):
        self.programs = programs
        self.folder = folder
        self.blobs = {}
        self.calls = []
        self.hooks = {}
        self.answers = {"Heartbeat": {"held": True}}
        self.workers = []
        # By task: a Plan, an Outcome or the message of a failure.
        self.ends = {}
        self._changed = threading.Condition()
        self._leases = queue.Queue()
        self._numbers = itertools.count(1)
        self._sockets = tempfile.mkdtemp()
        self.address = f"unix:{self._sockets}/api"
        self._server = grpc.server(ThreadPoolExecutor(16), [self])
        self._server.add_insecure_port(self.address)
        self._server.start()

    def close(self):
        for worker in self.workers:
            worker.kill()
        self._server.stop(0).wait()
        shutil.rmtree(self._sockets)

    def worker(self, *options, before=(), **variables):
        command = [*before, self.programs / "erode-worker", "--server", self.address, *options]
        log = self.folder / f"worker-{next(self._numbers)}.log"
        variables = {"OMP_NUM_THREADS": "1"} | variables
        self.workers.append(Daemon(command, log, os.environ | variables))
        return self.workers[-1].start()

    def store(self, content, owner="ada"):
        digest = hashlib.sha256(content).hexdigest()
        self.blobs[owner, digest] = content
        return digest

    def lease(self, *tasks, **settings):
        """Queues a lease of tasks, which are as a plan lists them. Returns their ids."""
        tasks = [
            {
                "id": next(self._numbers),
                "kind": task["kind"],
                "payload": task.get("payload", b""),
                "wanted_results": range(len(task.get("results", []))),
                "saved_state": task.get("saved_state", ""),
            }
            for task in tasks
        ]
        lease = {"id": next(self._numbers), "duration_ms": 500, "owner": "ada", "data_roots": ["/"]}
        self._leases.put(lease | {"tasks": tasks} | settings)
        return [task["id"] for task in tasks]

    def do(self, *tasks, **settings):
        """Leases the tasks, and returns how each ends."""
        return [self.end_of(task) for task in self.lease(*tasks, **settings)]

    def plan(self, spec, **settings):
        [plan] = self.do({"kind": PLAN}, spec=spec, **settings)
        assert isinstance(plan, dict), plan
        return plan["tasks"]

    def end_of(self, task):
        with self._changed:
            for _ in range(600):
                if self._changed.wait_for(lambda: task in self.ends, 0.1):
                    return self.ends[task]
                assert any(worker.running() for worker in self.workers), self.workers[-1].logged()
        raise AssertionError(f"task {task} did not end")

    def requests(self, method):
        return [request for name, request in self.calls if name == method]

    def service(self, details):
        method = details.method.rsplit("/", 1)[1]

        def serve(pieces, context):
            requests = [decode(f"{method}Request", piece) for piece in pieces]
            self.hooks.get(method, lambda *_: None)(requests[0], context)
            response = self._answer(method, requests, context)
            with self._changed:
                self.calls.append((method, requests[0]))
                self._changed.notify_all()
            return encode(f"{method}Response", response)

        return grpc.stream_unary_rpc_method_handler(serve)

    def _answer(self, method, requests, context):
        request = requests[0]
        match method:
            case "Claim":
                with suppress(queue.Empty):
                    return {"lease": self._leases.get(timeout=0.05)}
            case "RecordPlan":
                tasks = [task for piece in requests for task in piece["plan"].get("tasks", [])]
                self.ends[request["task_id"]] = {"tasks": tasks}
            case "RecordOutcomes":
                self.ends |= {outcome["task_id"]: outcome for outcome in request["outcomes"]}
            case "ReportFailure":
                self.ends[request["task_id"]] = request.get("message", "")
            case "UploadBlob":
                content = b"".join(piece.get("content", b"") for piece in requests)
                self.store(content, request["owner"])
            case "DownloadBlob":
                key = request["owner"], request.get("digest")
                if key not in self.blobs:
                    context.abort(grpc.StatusCode.NOT_FOUND, "there is no such blob")
                return {"content": self.blobs[key]}
        return self.answers.get(method, {})


def results(outcome):
    """An outcome's results by position, which are the same however it was reached."""
    assert isinstance(outcome, dict), outcome
    return {entry.get("key", 0): entry["value"] for entry in outcome["results"]}


def noise_spec(model, text, seeds=2):
    """A SweepSpec whose text is read in place."""
    method = {"erosions": [{"gaussian_noise": {}}]}
    return {
        "model": [{"source": str(model)}],
        "grid": {"method": [method], "sigma": {"values": [0.1]}, "seeds": {"count": seeds}},
        "evaluate": [{"perplexity": {"text": {"path": str(text)}}}],
    }
