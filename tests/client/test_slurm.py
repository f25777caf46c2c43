"""Sweeps through a real Slurm on loopback, and what a cluster's login node needs."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import Results, wait_for
from private_slurm import Slurm

BATCH_SCRIPT = Path(__file__).parents[2] / "deploy/slurm/run-sweep.sbatch"


@pytest.fixture(scope="module")
def debian():
    if not os.environ.get("ERODE_DEBIAN"):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Debian's Slurm packages could not be had")
    return Path(os.environ["ERODE_DEBIAN"], "root")


@pytest.fixture(scope="module")
def short_job(debian, cluster, gpt2):
    """A worker with a minute to live, and a sweep that it cannot take, in a Slurm of their own."""
    user = cluster.user()
    spec = {"model": gpt2, "evaluate": {"battery": {"items": "builtin:iq"}}}
    with Slurm(debian) as slurm:
        user.environment |= slurm.variables
        sweep = user.submit(spec, "--device-kind", "cuda", "--slurm", 1, "--", "--time=1")
        [job] = slurm.jobs()
        yield slurm, user, job
    user("cancel", sweep)


@pytest.fixture(scope="module")
def slurm(debian, short_job):
    """Slurm looks at time limits twice a minute, so `short_job` waits while other tests run."""
    with Slurm(debian) as slurm:
        yield slurm


@pytest.fixture
def login(slurm, user):
    """A user on the login node, whose token lies at an awkward relative path."""
    token = Path('it\'s "my" $(touch oops) `token`\n#SBATCH --hold')
    shutil.copy(user.token_file, user.folder / token)
    user.environment |= slurm.variables | {"ERODE_TOKEN_FILE": str(token)}
    yield user
    slurm.clear()


def count_workers(user):
    """Those that are connected with this user's token."""
    return sum(worker["serves"] == user.name for worker in user.json("workers")["workers"])


def job_of(submission):
    return re.search(r"Slurm job (\d+)", submission.stderr)[1]


def logs(erode):
    """In the order of their jobs."""
    paths = sorted(erode.folder.glob("erode-*.log"), key=lambda path: (len(path.name), path))
    return [path.read_text() for path in paths]


def test_a_sweep_runs_through_slurm_though_a_worker_is_cancelled(cluster, slurm, login, spec):
    spec["grid"]["seeds"] = {"count": 150}
    options = ["--cpus-per-task=1", "--export=NONE", "--comment", "[a, b]"]
    done = login("submit", login.write(spec), "--slurm", 2, "--", *options)
    sweep, job = int(done.stdout), job_of(done)

    secret = login.token_file.read_text().strip()
    described = slurm("scontrol", "show", "job", f"{job}_0")
    assert "Comment=[a, b]" in described
    assert secret not in described + slurm("scontrol", "write", "batch_script", job, "-")

    wait_for(lambda: login.status(sweep)["workers"] == 2)
    assert count_workers(login) == 2
    slurm("scancel", f"{job}_0")
    assert slurm.ending(f"{job}_0")[0] == "CANCELLED"
    assert count_workers(login) <= 1
    login("watch", sweep)
    assert slurm.ending(f"{job}_1") == ("COMPLETED", "0:0")

    tries = "SELECT sum(failures), sum(expiries) FROM tasks WHERE sweep_id = %s"
    assert cluster.postgres.query(tries, [sweep]) == [(0, 0)]
    undisturbed = login.sweep(spec, "--no-reuse", "--threads", 1)
    assert login.export(sweep).values() == undisturbed.values()
    assert undisturbed.sweep["runs"]["done"] == 301
    assert ["on cpu with 1 thread" in log for log in logs(login)] == [True, True]
    assert secret not in "".join(logs(login))
    assert not (login.folder / "oops").exists()


def test_workers_use_what_they_are_given_and_leave_when_idle(slurm, login, spec):
    login.environment["CUDA_VISIBLE_DEVICES"] = "7"
    done = login("submit", login.write(spec), "--slurm", 1, "--", "--gres=gpu:1")
    sweep, on_gpu = int(done.stdout), job_of(done)
    on_cpu = int(login("slurm", sweep, 1, "--idle-seconds", 1, "--", "-c", 3).stdout)
    assert login.status(sweep)["options"]["device_kind"] == "cuda"

    assert slurm.ending(f"{on_cpu}_0") == ("COMPLETED", "0:0")
    # The node's GPUs are only names.
    assert slurm.ending(f"{on_gpu}_0") == ("FAILED", "2:0")
    gpu_log, cpu_log = logs(login)
    assert "on cpu with 3 threads" in cpu_log
    assert "--device" in gpu_log and "cuda" in gpu_log.lower()

    login("cancel", sweep)
    assert "has ended" in login("slurm", sweep, 1, status=1).stderr


@pytest.mark.parametrize("option", ["--partition=nowhere", "--no-such-option", "--test-only"])
def test_nothing_is_left_if_sbatch_takes_no_job(slurm, login, spec, option):
    done = login("submit", login.write(spec), "--slurm", 1, "--", option, status=1)
    assert "sbatch: " in done.stderr and "nothing was queued" in done.stderr
    assert login.name not in [sweep["owner"] for sweep in login.json("list")["sweeps"]]
    assert (done.stdout, slurm.jobs()) == ("", {})


def test_what_cannot_work_is_refused_at_once(erode, user, spec):
    submit = ["submit", erode.write(spec), "--slurm", 2]
    assert "local mode has none" in erode(*submit, status=2).stderr
    assert "options of sbatch, after --" in user(*submit, "other.yaml", status=2).stderr
    assert "requires --slurm" in user(*submit[:2], "--", "-p", "gpu", status=2).stderr
    user.environment["PATH"] = str(user.folder)
    assert "sbatch is not on the PATH" in user(*submit, status=2).stderr


def test_run_in_a_batch_job_stops_when_told_and_goes_on_in_the_next(slurm, erode, spec):
    spec["grid"]["seeds"] = {"count": 150}
    erode.home = erode.folder / "my results/state"
    erode.environment["ERODE_HOME"] = str(erode.home)
    words = ["--parsable", BATCH_SCRIPT, erode.write(spec), erode.home.parent, "--threads=1"]

    def sbatch():
        variables = os.environ | {"ERODE": str(erode.program)}
        return slurm("sbatch", *words, environment=variables, cwd=erode.folder)

    first = sbatch()
    wait_for(lambda: (erode.home / "api.sock").exists())
    wait_for(erode.runs_done)
    slurm("scancel", "--batch", "--signal=TERM", first)
    assert slurm.ending(first) == ("FAILED", "143:0")
    assert erode.processes() == []

    second = sbatch()
    assert slurm.ending(second) == ("COMPLETED", "0:0")
    log = (erode.folder / f"slurm-{second}.out").read_text()
    assert log.startswith("Picking up sweep 1") and "\x1b" not in log and "\r" not in log
    assert Results(erode.home.parent).sweep["runs"]["done"] == 301


def test_a_worker_is_told_to_leave_before_its_time_limit(short_job):
    slurm, user, job = short_job
    assert slurm.ending(job) == ("COMPLETED", "0:0")
    assert "ready for work" in logs(user)[0]
    assert count_workers(user) == 0
