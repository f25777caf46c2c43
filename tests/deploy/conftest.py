import itertools
import json
import urllib.parse
import urllib.request
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
import yaml
from cluster import Cluster, Daemon, free_port
from deployment import DEPLOY, LabPostgres, Rehearsal
from harness import STORY, wait_for
from psycopg.rows import dict_row
from scripted_worker import ScriptedWorker, metric
from text_cnn import reviews, write_csv


class Prometheus(Daemon):
    """A server with deploy/prometheus's jobs and rules, which scrapes `ports` by job."""

    def __init__(self, folder, ports):
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "250ms", "evaluation_interval": "1s"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        for job in config["scrape_configs"]:
            job.pop("dns_sd_configs", None)
            job["static_configs"] = [{"targets": [f"127.0.0.1:{ports[job['job_name']]}"]}]
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self.address = f"127.0.0.1:{free_port()}"
        command = ["prometheus", f"--config.file={folder / 'prometheus.yml'}"]
        command += [
            f"--storage.tsdb.path={folder / 'tsdb'}",
            f"--web.listen-address={self.address}",
        ]
        super().__init__(command, folder / "prometheus.log", None, "ready to receive web requests")

    def get(self, endpoint, **parameters):
        url = f"http://{self.address}/api/v1/{endpoint}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            return json.load(page)["data"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.get("query", query=query)["result"]]


def geometry_spec(model, folder):
    """Its evaluation has a name of its own, and its largest dose makes two blocks overflow."""
    rows = [(text, f"a/{label}") for text, label in reviews(16)]
    options = {"data": write_csv(folder / "reviews.csv", rows), "samples": 20}
    grid = {"method": "gaussian_noise", "sigma": [0.1, 1e30], "layers": "2", "seeds": [1, 2]}
    return {"model": model, "grid": grid, "evaluate": [{"name": "shape", "geometry": options}]}


def course_runs():
    """An intact run, and two-step courses that differ in one axis each. A value is its place."""
    points = [{"method": "none"}]
    for step, retraining, size in itertools.product([1, 2], ["random", "entropy"], [5, 10]):
        axes = {"step": f"{step}", "retraining": retraining, "retrain_size": f"{size}"}
        points.append(axes | {"method": "sham", "phase": "retrained"})
        for dose, phase in itertools.product([0.25, 0.5], ["injured", "retrained"]):
            points.append(axes | {"method": "decay", "fraction": f"{dose * step}", "phase": phase})
    for place, axes in enumerate(points):
        yield axes, {"perplexity": {"metrics": [metric("perplexity", place)]}}


@pytest.fixture(scope="session")
def lab(programs, gpt2, tmp_path_factory):
    """A monitored cluster after a real `sweep`, `geometry` and `nights`, and scripted `courses`.

    `read` runs SQL as the read-only role.
    """
    folder = tmp_path_factory.mktemp("lab")
    grid = {"method": ["gaussian_noise", "synapse_pruning"], "layers": ["all", "first_half"]}
    grid |= {"sigma": [1e-5, 0.1], "fraction": [0.1, 0.5], "seeds": [1, 2]}
    spec = {"model": str(gpt2), "grid": grid, "evaluate": [{"perplexity": {"text": str(STORY)}}]}
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(programs, folder, postgres=LabPostgres))
        ports = {
            "erode-coordinator": cluster.coordinators[0].metrics_port,
            "erode-worker": free_port(),
        }
        prometheus = Prometheus(folder, ports)
        stack.callback(prometheus.kill)
        prometheus.start()

        # With a user's token, the real worker leaves the scripted sweeps alone.
        user, scripter = cluster.user("night-owl"), cluster.user("scripter")
        cluster.worker(f"--metrics=127.0.0.1:{ports['erode-worker']}", token_file=user.token_file)
        courses = ScriptedWorker(cluster, scripter, spec).finish(list(course_runs()))
        wait_for(lambda: prometheus.values("up") == [1, 1])
        sweep = user.sweep(spec | {"name": 'it\'s a "sweep"'})
        geometry = user.sweep(geometry_spec(gpt2, folder))
        user("schedule", "add", "nightly", user.write(spec), "--cron=0 0 29 2 *", "--fresh-seeds")
        nights = []
        for _ in range(2):
            nights.append(int(user("schedule", "run-now", "nightly").stdout))
            user("watch", nights[-1])

        reader = stack.enter_context(
            cluster.postgres.connect(user="erode_reader", row_factory=dict_row)
        )
        wait_for(lambda: reader.execute("SELECT FROM science.drift").rowcount)
        yield SimpleNamespace(
            cluster=cluster,
            prometheus=prometheus,
            spec=spec,
            user=user,
            sweep=sweep,
            nights=nights,
            geometry=geometry,
            courses=courses,
            read=lambda *statement: reader.execute(*statement).fetchall(),
            script=lambda runs, **more: ScriptedWorker(cluster, scripter, spec | more).finish(runs),
        )


@pytest.fixture
def rehearsal(programs, tmp_path):
    with closing(Rehearsal(programs, tmp_path)) as rehearsal:
        yield rehearsal
