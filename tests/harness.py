"""Drives the built command line as a user would, and reads what it exports."""

import csv
import json
import os
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
STORY = EXAMPLES / "lighthouse.txt"


def wait_for(condition, seconds=60):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def scrape(port):
    """The samples of a /metrics page, by name with labels."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/metrics") as page:
        lines = [line for line in page.read().decode().splitlines() if not line.startswith("#")]
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}


class Results:
    """An --output folder."""

    def __init__(self, folder):
        self.folder = folder
        self.metrics = self.table("metrics")
        self.sweep = json.loads((folder / "sweep.json").read_text())["sweep"]

    def table(self, name, **where):
        with (self.folder / f"{name}.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        return [row for row in rows if all(row[key] == str(where[key]) for key in where)]

    def transcripts(self, **where):
        rows = map(json.loads, (self.folder / "transcripts.jsonl").read_text().splitlines())
        return [row for row in rows if all(row[key] == where[key] for key in where)]

    def row(self, metric, scope="", **where):
        [row] = self.table("metrics", metric=metric, scope=scope, **where)
        return row

    def value(self, metric, **where):
        return float(self.row(metric, **where)["value"])

    def values(self):
        """Every value, by all that names it but the run's number."""
        named = {
            tuple(text for key, text in row.items() if key not in ("run", "value")): row["value"]
            for row in self.metrics
        }
        assert len(named) == len(self.metrics), "a metric appears twice"
        return {name: float(value) for name, value in named.items()}


class Erode:
    """The command line, with a home of its own in `folder`."""

    def __init__(self, programs, folder, home="home"):
        self.program = programs / "erode"
        self.folder = folder
        self.home = folder / home
        self.environment = os.environ | {"ERODE_HOME": str(self.home)}
        self.environment.pop("ERODE_SERVER", None)

    def start(self, *arguments, **options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            **defaults | options,
        )

    @contextmanager
    def running(self, *arguments, **options):
        """The process of a command, which is killed at the end of the block if need be."""
        with self.start(*arguments, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def __call__(self, *arguments, status=0, **options):
        with self.running(*arguments, **options) as process:
            stdout, stderr = process.communicate(timeout=300)
        assert process.returncode == status, (process.returncode, stderr)
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def scratch(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def write(self, spec):
        path = self.scratch() / "sweep.yaml"
        path.write_text(spec if isinstance(spec, str) else json.dumps(spec, default=str, indent=1))
        return path

    def sweep(self, spec, *arguments):
        output = self.scratch()
        self("run", self.write(spec), "--output", output, *arguments)
        return Results(output)

    def submit(self, spec, *arguments):
        """The new sweep's id."""
        return int(self("submit", self.write(spec), *arguments).stdout)

    def status(self, sweep):
        """The Sweep message, as JSON."""
        return self.json("show", sweep)["sweep"]

    def export(self, sweep):
        output = self.scratch()
        self("export", sweep, "--output", output)
        return Results(output)

    def checkpoint(self, run):
        folder = self.scratch()
        self("checkpoint", run, folder)
        return folder

    def refusal(self, spec, *arguments):
        """The one message with which a spec is turned down."""
        done = self("run", self.write(spec), *arguments, status=2)
        [message] = done.stderr.splitlines()
        assert done.stdout == ""
        return message

    def runs_done(self):
        """Of the newest sweep."""
        return next((sweep["runs"]["done"] for sweep in self.json("list")["sweeps"]), 0)

    def processes(self, name=None):
        """The ids of the live processes that were started for this home."""
        mark = os.fsencode(f"ERODE_HOME={self.home}")
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                ours = mark in (process / "environ").read_bytes().split(b"\0")
                ours = ours or (process / "cwd").readlink().is_relative_to(self.home)
                if ours and name in (None, (process / "comm").read_text().strip()):
                    found.append(int(process.name))
            except OSError:
                continue
        return found
