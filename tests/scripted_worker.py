"""A worker that plans and records what a test tells it to, through the real WorkerService."""

import math
import secrets
from functools import cache

import api


def metric(name, value, **fields):
    spelling = {math.inf: "Infinity", -math.inf: "-Infinity"}
    return {
        "name": name,
        "value": "NaN" if math.isnan(value) else spelling.get(value, value),
    } | fields


generate = cache(api.generate)


class ScriptedWorker:
    """Takes the tasks of one new sweep of `user`, a command line of `cluster`."""

    def __init__(self, cluster, user, spec):
        token = user.token_file.read_text().strip()
        self.call = api.Api(generate(cluster.folder), cluster.address, cluster.ca_file, token)
        self.sweep = int(user("submit", user.write(spec)).stdout)

    def claim(self):
        profile = {"results_version": 1, "device_kind": "cpu", "sweep_id": self.sweep}
        return self.call("Claim", worker=f"scripted-{self.sweep}", **profile)["lease"]

    def plan(self, axes, evaluations):
        """Makes a run for each map of axes. Its payload is its position."""
        tasks = [
            {
                "kind": "TASK_KIND_RUN",
                "axes": point,
                "payload": f"{position:08}",
                "model_key": "scripted",
                "results": [{"evaluation": e, "key": secrets.token_hex()} for e in evaluations],
            }
            for position, point in enumerate(axes)
        ]
        plan = {"tasks": tasks, "results_version": 1, "device_kind": "cpu"}
        lease = self.claim()
        self.call("RecordPlan", task_id=lease["tasks"][0]["id"], plan=plan, complete=True)
        self.call("Release", lease_id=lease["id"])

    def finish(self, runs):
        """Plans and does `runs`. Each is its axes, and its results by evaluation or an error."""
        self.plan([axes for axes, _ in runs], list(runs[0][1]))
        left = len(runs)
        while left:
            lease = self.claim()
            outcomes = []
            for task in lease["tasks"]:
                _, results = runs[int(task["payload"])]
                if isinstance(results, str):
                    failure = {"task_id": task["id"], "message": results, "bad_input": True}
                    self.call("ReportFailure", lease_id=lease["id"], **failure)
                else:
                    by_position = {str(i): result for i, result in enumerate(results.values())}
                    outcomes.append(
                        {"task_id": task["id"], "results": by_position, "seconds": 1e-4}
                    )
            self.call("RecordOutcomes", outcomes=outcomes)
            self.call("Release", lease_id=lease["id"])
            left -= len(lease["tasks"])
        self.call("Leave", worker=f"scripted-{self.sweep}")
        return self.sweep
