"""The private stack: where it can live, who shares it, and what it survives."""

import os
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import Erode, wait_for


@pytest.fixture
def long_spec(spec):
    spec["grid"]["seeds"] = {"count": 100}
    return spec


@pytest.fixture
def undisturbed(service, long_spec):
    """The values of `long_spec`."""
    return service.sweep(long_spec).values()


@pytest.fixture
def under_way(erode, long_spec):
    """A `run` that has recorded some of its runs."""
    erode.environment["ERODE_LEASE_SECONDS"] = "1"
    with erode.start("run", erode.write(long_spec), "--workers", 2, "--output", "out") as process:
        wait_for(lambda: erode.runs_done() > 10)
        yield process
        process.kill()


def assert_recorded_once(erode, undisturbed):
    [sweep] = erode.json("list")["sweeps"]
    assert (sweep["state"], sweep["runs"]["done"]) == ("STATE_SUCCEEDED", 201)
    assert erode.export(sweep["id"]).values() == pytest.approx(undisturbed, rel=1e-5)
    assert erode.processes() == []


@pytest.mark.parametrize("victim", ["erode-worker", "erode-server", "postgres"])
def test_a_sweep_outlives_kill_9(erode, undisturbed, under_way, victim):
    for process in erode.processes(victim):
        os.kill(process, signal.SIGKILL)
    assert under_way.poll() is None

    _, errors = under_way.communicate(timeout=120)
    assert under_way.returncode == 0, errors
    assert_recorded_once(erode, undisturbed)


def test_a_worker_that_was_taken_for_dead_does_no_harm(erode, undisturbed, under_way):
    sleeper = erode.processes("erode-worker")[0]
    os.kill(sleeper, signal.SIGSTOP)
    wait_for(lambda: erode.json("list")["sweeps"][0]["workers"] < 2)
    os.kill(sleeper, signal.SIGCONT)

    assert under_way.wait(timeout=120) == 0
    assert_recorded_once(erode, undisturbed)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_running_again_picks_up_where_it_stopped(erode, long_spec, undisturbed, under_way, how):
    under_way.send_signal(how)
    _, errors = under_way.communicate(timeout=60)
    if how == signal.SIGINT:
        assert (under_way.returncode, erode.processes()) == (130, [])
        assert "Run the same command to pick it up" in errors
    wait_for(lambda: not erode.processes())
    kept = erode.runs_done()

    assert 10 < kept < 201
    assert f"Picking up sweep 1 at {kept}/201" in erode("run", erode.write(long_spec)).stderr
    assert_recorded_once(erode, undisturbed)


def test_commands_at_once_share_one_home(erode, spec, llama):
    specs = [erode.write(spec), erode.write(spec | {"model": llama}), erode.write(spec)]
    for process in [erode.start("run", path) for path in specs]:
        output, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors
        assert "5/5 runs" in output
    assert erode.processes() == []


def test_up_stays_until_down(erode, spec):
    assert "start `erode up` first" in erode("submit", erode.write(spec), status=2).stderr
    erode("up", "--workers", 2)
    erode("list")
    assert len(erode.processes("erode-worker")) == 2

    erode.environment["ERODE_SERVER"] = f"unix:{erode.home}/api.sock"
    assert erode.sweep(spec).sweep["runs"]["done"] == 5
    erode("down")
    assert erode.processes() == []


def test_only_private_unix_sockets_are_open(erode):
    erode("up")
    sockets = {
        link.readlink().name.removeprefix("socket:[").rstrip("]")
        for process in erode.processes()
        for link in Path(f"/proc/{process}/fd").iterdir()
    }
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*")).splitlines()
    assert not sockets & {line.split()[9] for line in tables}
    for name in ["api.sock", "postgres"]:
        assert (erode.home / name).stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) == 0


def test_a_home_may_be_anywhere(programs, tmp_path, spec):
    erode = Erode(programs, tmp_path, home="l'été 100%, #1?/" + "deep/" * 30)
    erode.environment |= {"PGPORT": "1", "PGDATA": "/nowhere"}
    assert erode.sweep(spec).sweep["runs"]["done"] == 5


def test_a_home_in_use_on_another_host_is_refused(erode):
    erode.home.mkdir()
    (erode.home / "owner").write_text("node-7\n")
    assert 'is in use on host "node-7"' in erode("list", status=2).stderr
    (erode.home / "owner").unlink()


def test_each_slurm_job_has_a_home_of_its_own(erode, tmp_path):
    del erode.environment["ERODE_HOME"]
    erode.environment |= {"XDG_STATE_HOME": str(tmp_path), "SLURM_JOB_ID": "42"}
    erode("list")
    assert (tmp_path / "erode/job-42/postgres/data").is_dir()


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test then runs as an ordinary user")
def test_an_ordinary_user_can_sweep(programs, spec):
    """The user owns the home, and may read the build and the inputs wherever they are."""
    folder = Path(tempfile.mkdtemp())
    erode = Erode(programs, folder)
    erode.environment["XDG_CACHE_HOME"] = str(folder)
    become = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    become += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    become += ["--securebits=+no_setuid_fixup"]
    shutil.chown(folder, 65534, 65534)
    done = subprocess.run(
        [*become, erode.program, "run", erode.write(spec)],
        env=erode.environment,
        capture_output=True,
        text=True,
    )
    shutil.rmtree(folder)
    assert "5/5 runs" in done.stdout, done.stderr
