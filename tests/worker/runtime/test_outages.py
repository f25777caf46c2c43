"""What a worker does when coordinators are away, hang or refuse, and when it is told to go."""

import os
import re
import signal
import threading
import time

import pytest
from grpc import StatusCode
from harness import STORY, wait_for
from scripted_coordinator import noise_spec, results


class Outage:
    """A hook that refuses calls until it is `over`."""

    def __init__(self, code=StatusCode.UNAVAILABLE):
        self.code = code
        self.over = False
        self.refused = []

    def __call__(self, request, context):
        if not self.over:
            self.refused.append(request)
            context.abort(self.code, "away")


def computed(outage):
    return {outcome["task_id"] for request in outage.refused for outcome in request["outcomes"]}


@pytest.mark.parametrize("mishap", ["lease lost", "SIGTERM"])
def test_work_that_is_finished_in_an_outage_is_kept(coordinator, worker, runs, mishap):
    outage = coordinator.hooks["RecordOutcomes"] = Outage()
    [task] = coordinator.lease(runs[1])
    wait_for(lambda: computed(outage))
    if mishap == "SIGTERM":
        worker.process.send_signal(signal.SIGTERM)
    else:
        coordinator.answers["Heartbeat"] = {"held": False}
    time.sleep(0.3)
    assert worker.running()
    outage.over = True

    assert results(coordinator.end_of(task))
    assert worker.stop() == 0
    methods = [method for method, _ in coordinator.calls]
    assert methods.index("RecordOutcomes") < methods.index("Leave")
    assert "ReportFailure" not in methods


def test_a_call_that_hangs_is_sent_again(coordinator, worker, runs):
    hung = []

    def hang_once(_request, context):
        if not hung:
            hung.append(threading.Event())
            context.add_callback(hung[0].set)
            hung[0].wait()
            context.abort(StatusCode.CANCELLED, "")

    coordinator.hooks["RecordOutcomes"] = hang_once
    start = time.monotonic()
    assert results(*coordinator.do(runs[0]))
    assert time.monotonic() - start < 15


def test_a_refused_outcome_does_not_take_others_with_it(coordinator, worker, runs):
    outage = coordinator.hooks["RecordOutcomes"] = Outage()
    tasks = coordinator.lease(*runs * 3)
    wait_for(lambda: len(outage.refused) > 2)

    def refuse(request, context):
        if any(outcome["task_id"] == tasks[-2] for outcome in request["outcomes"]):
            context.abort(StatusCode.INVALID_ARGUMENT, "not this one")

    coordinator.hooks["RecordOutcomes"] = refuse
    ends = [coordinator.end_of(task) for task in tasks]
    assert ends.pop(-2) == "not this one"
    assert all(map(results, ends))


def test_an_outage_is_not_idleness(coordinator):
    # A connection that is cut in mid-call can give this code.
    outage = coordinator.hooks["Claim"] = Outage(StatusCode.UNKNOWN)
    worker = coordinator.worker("--idle-seconds", 0.4)
    wait_for(lambda: len(outage.refused) > 4)
    outage.over = True
    back = time.monotonic()

    assert worker.process.wait(timeout=30) == 0
    assert time.monotonic() - back > 0.15
    assert len(coordinator.requests("Leave")) == 1


def test_a_sweep_s_worker_waits_for_its_plan_and_goes_at_its_end(coordinator):
    coordinator.answers["GetSweep"] = {"sweep": {"state": "STATE_PLANNING", "workers": 1}}
    worker = coordinator.worker("--sweep", 7, "--idle-seconds", 0)
    wait_for(lambda: len(coordinator.requests("GetSweep")) > 2)
    coordinator.answers["Claim"] = {"sweep_ended": True}
    assert worker.process.wait(timeout=30) == 0
    assert "the sweep has ended" in worker.logged()


def test_a_worker_says_who_it_is_and_what_it_has(coordinator):
    for _ in range(2):
        coordinator.worker("--idle-seconds", 0, "--memory-mb", 100).process.wait(timeout=30)
    claims = coordinator.requests("Claim")
    assert {(claim["devices"], claim["memory_bytes"]) for claim in claims} == {("cpu", 100 << 20)}
    # What follows the host and the process id tells apart containers that share both.
    names = [leave["worker"] for leave in coordinator.requests("Leave")]
    assert {claim["worker"] for claim in claims} == set(names)
    assert len({re.fullmatch(r".+:\d+:(\w{8})", name)[1] for name in names}) == 2


@pytest.mark.parametrize("code", ["UNAUTHENTICATED", "PERMISSION_DENIED", "FAILED_PRECONDITION"])
def test_a_worker_that_is_refused_exits_with_3(coordinator, code):
    coordinator.hooks["Claim"] = Outage(StatusCode[code])
    worker = coordinator.worker()
    assert worker.process.wait(timeout=30) == 3
    assert worker.logged().endswith("erode-worker: away\n")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs a core to leave unused")
@pytest.mark.parametrize("how", ["affinity", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"])
def test_a_worker_uses_only_the_cores_that_it_is_given(coordinator, gpt2, how):
    core = min(os.sched_getaffinity(0))
    given = ["taskset", "--cpu-list", core] if how == "affinity" else [f"{how}=1"]
    worker = coordinator.worker(before=["env", "--unset=OMP_NUM_THREADS", *given])
    assert "on cpu with 1 thread" in worker.logged()
    assert results(*coordinator.do(coordinator.plan(noise_spec(gpt2, STORY))[0]))
