"""What the tests of deploy/ and docker/ share."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from cluster import Daemon, Postgres, free_port
from harness import wait_for

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def system_program(name):
    """A program that conda-forge lacks. Without it the test is skipped, except in CI."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def documented(page, marker):
    """The one block of commands in a page of docs/ that contains `marker`."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    [block] = [block for block in blocks if marker in block]
    return block


def shell(commands, folder, environment, status=0):
    """Runs documented commands in `folder`, which stands for the root of a clone."""
    if not (folder / "deploy").exists():
        (folder / "deploy").symlink_to(DEPLOY)
    return run(
        "bash", "-euo", "pipefail", "-c", commands, cwd=folder, env=environment, status=status
    )


class LabPostgres(Postgres):
    """A server that deploy/postgres/setup.sql has prepared, so `erode` is an ordinary role.

    Its superuser is `postgres`. All roles have one `password`, unless `set_up` is false.
    """

    def __init__(self, programs, folder, set_up=True):
        super().__init__(programs, folder)
        try:
            self.query(f"CREATE ROLE renamer LOGIN SUPERUSER PASSWORD '{self.password}'")
            with self.connect(user="renamer") as connection:
                connection.execute("ALTER ROLE erode RENAME TO postgres")
            self.conninfo = f"host=127.0.0.1 port={self.port} user=erode dbname=erode"
            path = f"{self.bin}:{os.environ['PATH']}"
            self.environment |= {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PATH": path}
            self.superuser = self.environment | {"PGUSER": "postgres"}
            if set_up:
                self.set_up(self.password, self.password)
        except BaseException:
            self.kill()
            raise

    def set_up(self, erode="", reader=""):
        passwords = {"ERODE_DATABASE_PASSWORD": erode, "ERODE_READER_PASSWORD": reader}
        run("psql", "-X", "--file", DEPLOY / "postgres/setup.sql", env=self.superuser | passwords)


class Rehearsal:
    """Runs a deployment's own commands here, with its paths and addresses swapped for ours."""

    def __init__(self, programs, folder):
        self.folder = folder
        self.ports = {port: free_port() for port in (7443, 9400, 9401)}
        self.daemons = []
        self.postgres = LabPostgres(programs, folder / "postgres", set_up=False)
        self.path = f"{programs}:{self.postgres.environment['PATH']}"

    def close(self):
        for daemon in [*self.daemons, self.postgres]:
            daemon.kill()

    def localise(self, text, paths):
        """Moves each address to loopback, and each of `paths` to where that map says."""
        text = re.sub(
            r"[\w.]+:(7443|9400|9401)\b", lambda at: f"127.0.0.1:{self.ports[int(at[1])]}", text
        )
        assert "0.0.0.0" not in text
        pattern = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
        return re.sub(pattern, lambda found: str(paths[found[0]]), text)

    def prepare(self, command, variables, paths):
        """A Daemon, not yet started, that has only these variables."""
        environment = {name: self.localise(value, paths) for name, value in variables.items()}
        environment |= {"PATH": self.path, "PGHOST": "127.0.0.1", "PGPORT": str(self.postgres.port)}
        log = self.folder / f"{len(self.daemons)}.log"
        self.daemons.append(
            Daemon([self.localise(word, paths) for word in command], log, environment)
        )
        return self.daemons[-1]

    def check_worker_joins(self, worker, socket):
        """Starts it, sees it through the coordinator's private socket, and stops it."""
        worker.start()
        command = ["erode", f"--server=unix:{socket}", "workers", "--json"]
        wait_for(lambda: json.loads(run(*command, env={"PATH": self.path}).stdout)["workers"])
        assert worker.stop() == 0

    def check_worker_wants_gpu(self, worker):
        """Its options are taken, and it stops only because it is shown no GPU."""
        worker.environment["CUDA_VISIBLE_DEVICES"] = ""
        assert worker.start(wait=False).process.wait(timeout=60) != 0
        assert re.search("GPU|CUDA", worker.logged()) and "--help" not in worker.logged()
