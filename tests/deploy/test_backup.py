"""The commands of docs/backup.md, run as they are written."""

import os
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import Cluster
from deployment import LabPostgres, documented, shell
from harness import Erode, wait_for
from scripted_worker import ScriptedWorker, metric

RUNS = 101


@pytest.fixture
def long_spec(spec):
    return spec | {"grid": spec["grid"] | {"seeds": {"count": RUNS // 2}}}


def files_of(export):
    return {path.name: path.read_bytes() for path in export.folder.iterdir()}


def runs_done(postgres, sweep):
    statement = "SELECT runs_done FROM science.sweeps WHERE sweep_id = %s"
    return postgres.query(statement, [sweep])[0][0]


def back_up_midway(cluster, worker, sweep, folder):
    """The worker goes on during the backup, and is held only if it would finish first."""
    wait_for(lambda: runs_done(cluster.postgres, sweep))
    commands = documented("backup.md", "deploy/postgres/backup")
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(shell, commands, folder, cluster.postgres.environment)
        wait_for(lambda: backup.done() or runs_done(cluster.postgres, sweep) > RUNS / 2)
        worker.process.send_signal(signal.SIGSTOP)
        backup.result()
    worker.process.send_signal(signal.SIGCONT)


def replace_database(cluster, folder):
    """Stops the coordinator, and points it at a new server with no roles or database."""
    [coordinator], old = cluster.coordinators, cluster.postgres
    coordinator.stop()
    old.kill()
    new = cluster.postgres = LabPostgres(cluster.programs, folder / "new", set_up=False)
    coordinator.command[coordinator.command.index(old.conninfo)] = new.conninfo
    coordinator.environment = new.environment
    return new


def test_a_cluster_comes_back_from_a_backup_made_during_a_sweep(
    programs, spec, long_spec, tmp_path
):
    with Cluster(
        programs, tmp_path, options=["--lease-seconds", 2], postgres=LabPostgres
    ) as cluster:
        user, scripter = cluster.user(), cluster.user()
        worker = cluster.worker(token_file=user.token_file)
        finished = user.sweep(spec)
        user("schedule", "add", "nightly", user.write(spec), "--cron=0 0 29 2 *")
        schedules, tokens = (
            user.json("schedule", "list"),
            cluster.admin.json("admin", "token", "list"),
        )
        unfinished = int(user("submit", user.write(long_spec)).stdout)
        back_up_midway(cluster, worker, unfinished, tmp_path)
        assert stat.S_IMODE((tmp_path / "erode.dump").stat().st_mode) == 0o600

        user("watch", unfinished)
        undisturbed = user.export(unfinished)
        survivor = ScriptedWorker(cluster, scripter, spec)
        survivor.plan([{"model": "lost"}], ["score"])
        held = survivor.claim()

        new = replace_database(cluster, tmp_path)
        passwords = dict.fromkeys(
            ["ERODE_DATABASE_PASSWORD", "ERODE_READER_PASSWORD"], new.password
        )
        shell(
            documented("backup.md", "deploy/postgres/restore"),
            tmp_path,
            new.environment | passwords,
        )
        assert 0 < runs_done(new, unfinished) < RUNS
        cluster.coordinators[0].start()

        # The same steps as before, which without care would give the same ids.
        successor = ScriptedWorker(cluster, scripter, spec)
        successor.plan([{"model": "new"}], ["score"])
        fresh = successor.claim()
        assert int(fresh["id"]) > int(held["id"]) and successor.sweep > survivor.sweep
        late = {
            "task_id": held["tasks"][0]["id"],
            "results": {"0": {"metrics": [metric("lost", 1)]}},
        }
        successor.call.code("RecordOutcomes", outcomes=[late])
        assert runs_done(new, successor.sweep) == 0

        assert files_of(user.export(finished.sweep["id"])) == files_of(finished)
        assert cluster.admin.json("admin", "token", "list") == tokens
        assert user.json("schedule", "list") == schedules
        user("watch", unfinished)
        assert user.export(unfinished).metrics == undisturbed.metrics
        night = int(user("schedule", "run-now", "nightly").stdout)
        user("watch", night)
        assert user.export(night).values() == finished.values()
        with new.connect(user="erode_reader") as reader:
            assert reader.execute("SELECT DISTINCT sweep_id FROM nightly").fetchall() == [(night,)]

        check_refusals(cluster, tmp_path)


def check_refusals(cluster, folder):
    """No failure harms the database or the latest backup."""
    postgres, whole = cluster.postgres, (folder / "erode.dump").read_bytes()
    cluster.coordinators[0].stop()

    def attempt(command, **variables):
        return shell(
            f"deploy/postgres/{command} && exit 9; exit 0", folder, postgres.environment | variables
        ).stderr

    assert "not empty" in attempt("restore erode.dump")
    assert "migrations" in attempt("backup erode.dump", PGDATABASE="postgres")
    assert [path.read_bytes() for path in folder.glob("erode.dump*")] == [whole]

    shell("dropdb --force erode", folder, postgres.superuser)
    postgres.set_up()
    (folder / "cut.dump").write_bytes(whole[:-2000])
    assert "pg_restore: error" in attempt("restore cut.dump")
    assert postgres.query("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(0,)]


def test_a_local_home_comes_back_elsewhere_and_goes_on(erode, programs, spec, tmp_path):
    finished = erode.sweep(spec)
    erode("up", "--workers", 0)
    erode("schedule", "add", "nightly", erode.write(spec), "--cron=0 0 29 2 *")
    unfinished = erode("submit", erode.write(spec), "--no-reuse").stdout.strip()
    path = {"PATH": f"{programs}:{os.environ['PATH']}"}
    shell(documented("backup.md", "tar --create"), tmp_path, erode.environment | path)
    assert stat.S_IMODE((tmp_path / "erode-home.tar.gz").stat().st_mode) == 0o600
    shutil.rmtree(erode.home)

    restored = Erode(programs, tmp_path, "restored")
    shell(documented("backup.md", "tar --extract"), tmp_path, restored.environment | path)
    try:
        restored("up")
        assert files_of(restored.export(finished.sweep["id"])) == files_of(finished)
        night = restored("schedule", "run-now", "nightly").stdout.strip()
        for sweep in (unfinished, night):
            restored("watch", sweep)
            assert restored.export(sweep).values() == finished.values()
    finally:
        restored("down")
