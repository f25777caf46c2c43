"""How fast runs are queued, leased and recorded, over TLS, beside Optuna's grid."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import tiny_models
from cluster import Cluster
from harness import STORY, wait_for

from bench.timing import Comparison, Figure, run_peer

WORKERS = 200
RUNS = 100_000
STORED_SWEEPS = 10
# So the workers could do 20,000 runs a second, and they send them in small batches as they go.
RUN_MS = 10
# Optuna's grid slows down as it grows, so it gets a small one.
OPTUNA_POINTS = 250


def queue(cluster: Any, model: Path, number: int) -> tuple[str, float]:
    """Has a real worker plan a sweep. Returns its id, and the time from `submit` to its queue."""
    sigma = {"from": number + 0.001, "to": number + 0.9, "points": 100}
    grid = {"method": "gaussian_noise", "sigma": sigma, "seeds": {"count": RUNS // 100}}
    evaluate = [{"perplexity": {"text": STORY}}]
    spec = cluster.admin.write({"model": model, "grid": grid, "evaluate": evaluate})
    # It has too little memory to be given the runs.
    planner = cluster.worker("--memory-mb", 1)
    with cluster.postgres.connect() as database:
        start = time.perf_counter()
        sweep = cluster.admin("submit", spec).stdout.strip()
        planned = "SELECT state <> 'planning' FROM sweep_states WHERE sweep_id = %s"
        wait_for(lambda: database.execute(planned, [sweep]).fetchone()[0])
        seconds = time.perf_counter() - start
    planner.stop()
    return sweep, seconds


def start_workers(cluster: Any, sweep: str, workers: int, run_ms: int) -> subprocess.Popen[bytes]:
    version = cluster.admin.json("show", sweep)["plan"]["models"][0]["results_version"]
    options = {"sweep": sweep, "results-version": version, "workers": workers, "run-ms": run_ms}
    return subprocess.Popen(
        [cluster.programs / "scheduler_load", *(f"--{key}={options[key]}" for key in options)],
        env=os.environ | cluster.variables(cluster.worker_token),
        # Linux shares out the cores by session, and real workers are not in the coordinator's.
        start_new_session=True,
    )


def connections(address: str) -> int:
    port = int(address.rpartition(":")[2])
    tables = Path("/proc/net/tcp").read_text() + Path("/proc/net/tcp6").read_text()
    rows = map(str.split, tables.splitlines())
    return sum(row[1].endswith(f":{port:04X}") and row[3] == "01" for row in rows)


def median_ms(cluster: Any, *command: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        cluster.admin(*command)
        return 1000 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(15))


def each_run_is_stored_once(cluster: Any, sweep: str) -> bool:
    [(runs, metrics, right, results)] = cluster.postgres.query(
        """SELECT count(DISTINCT t.id), count(*), count(*) FILTER (WHERE value = t.id),
                  (SELECT count(*) FROM results)
           FROM tasks t JOIN task_results ON task_id = t.id JOIN metrics USING (result_id)
           WHERE sweep_id = %s AND state = 'done'""",
        [sweep],
    )
    # The intact model's run is computed for the first sweep only.
    expected = (RUNS + 1, 6 * (RUNS + 1), 6 * RUNS, 2 * ((STORED_SWEEPS + 1) * RUNS + 1))
    return (runs, metrics, right, results) == expected


def time_optuna(postgres: Any) -> tuple[float, bool]:
    postgres.query("CREATE DATABASE optuna")
    url = f"postgresql+psycopg://erode@127.0.0.1:{postgres.port}/optuna"
    _, found = run_peer("optuna_grid", url, str(OPTUNA_POINTS), PGPASSWORD=postgres.password)
    return found["seconds"], found["values"] == list(range(OPTUNA_POINTS))


def compare(folder: Path) -> Comparison:
    model = tiny_models.save(folder / "model", "gpt2")
    with Cluster(Path(os.environ["ERODE_BUILD"]) / "bin", folder) as cluster:
        optuna_seconds, optuna_agrees = time_optuna(cluster.postgres)
        for number in range(STORED_SWEEPS):
            print(f"storing runs: {number * RUNS:,}", file=sys.stderr)
            sweep, _ = queue(cluster, model, number)
            start_workers(cluster, sweep, workers=4, run_ms=0).wait()

        finished = sweep
        sweep, queue_seconds = queue(cluster, model, STORED_SWEEPS)
        commands = [["list"], ["show", finished], ["show", sweep]]
        list_ms, *show_ms = (median_ms(cluster, *command) for command in commands)

        start = time.perf_counter()
        workers = start_workers(cluster, sweep, WORKERS, RUN_MS)
        try:
            wait_for(lambda: connections(cluster.address) >= WORKERS)
            succeeded = workers.wait(timeout=300) == 0
        finally:
            workers.kill()
        seconds = time.perf_counter() - start
        agrees = succeeded and optuna_agrees and each_run_is_stored_once(cluster, sweep)
    return Comparison(
        f"Optuna (at its rate of {OPTUNA_POINTS / optuna_seconds:.1f} a second)",
        optuna_seconds * RUNS / OPTUNA_POINTS,
        seconds,
        agrees,
        [
            Figure("runs a second", RUNS / seconds, least=2000),
            Figure("seconds to queue 100,000 runs", queue_seconds, most=3),
            Figure("milliseconds for list", list_ms, most=100),
            Figure("milliseconds for show", max(show_ms), most=100),
        ],
    )
