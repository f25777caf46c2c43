"""Dashboards and alerts, against a real Prometheus and PostgreSQL."""

import json
import math
import re

import pytest
import yaml
from deployment import DEPLOY, ROOT, run, system_program
from harness import wait_for

DASHBOARDS = {
    path.stem: json.loads(path.read_text())
    for path in (DEPLOY / "grafana/dashboards").glob("*.json")
}
SCIENCE = sorted(DASHBOARDS.keys() - {"fleet"})
[RULES] = [
    group["rules"]
    for group in yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
]


def expand(sql, variables):
    """As Grafana does. Any other use of a variable is an error, since it would not be quoted."""
    sql = re.sub(r"\$__timeFilter\((\w+)\)", r"\1 BETWEEN now() - interval '1 day' AND now()", sql)
    quoted = r"\$\{(\w+):sqlstring\}"
    assert not re.search(r"\$|\[\[", re.sub(quoted, "", sql))
    escapes = str.maketrans({"'": "''", '"': '\\"'})
    return re.sub(quoted, lambda name: f"'{variables[name[1]].translate(escapes)}'", sql)


def variable_queries(dashboard):
    return {v["name"]: v["query"] for v in dashboard["templating"]["list"] if v["type"] == "query"}


def test_prometheus_scrapes_both_programs(lab):
    assert lab.prometheus.values('up{job="erode-coordinator"} + on () up{job="erode-worker"}') == [
        2
    ]
    done = 'erode_worker_runs_total{job="erode-worker",outcome="done"}'
    wait_for(lambda: lab.prometheus.values(done) == [3 * 17 + 5])


def test_every_query_of_the_fleet_has_data(lab):
    wait_for(lambda: lab.prometheus.values("erode_schedule_drift > 0"))
    for panel in DASHBOARDS["fleet"]["panels"]:
        for target in panel["targets"]:
            query = re.sub(r"\$__(rate_interval|range)", "30m", target["expr"])
            series = lab.prometheus.get("query", query=query)["result"]
            assert any(math.isfinite(float(each["value"][1])) for each in series), query
            assert {*re.findall(r"{{(\w+)}}", target["legendFormat"])} <= series[0]["metric"].keys()


@pytest.mark.parametrize("name", SCIENCE)
def test_every_query_of_the_science_has_data(lab, name):
    sweep = (lab.geometry if name == "geometry" else lab.sweep).sweep["id"]
    variables = {}
    for variable, query in variable_queries(DASHBOARDS[name]).items():
        options = [next(iter(row.values())) for row in lab.read(expand(query, variables))]
        variables[variable] = str(sweep) if variable == "sweep" else options[0]
        assert variables[variable] in options
    assert variables.get("metric", "perplexity") == "perplexity"

    for panel in DASHBOARDS[name]["panels"]:
        [target] = panel["targets"]
        steps = {"sweep": str(lab.courses)} if panel["title"] == "By step" else {}
        rows = lab.read(expand(target["rawSql"], variables | steps))
        assert rows, panel["title"]
        if panel["type"] == "xychart":
            [series] = panel["options"]["series"]
            [curve] = panel["transformations"][0]["options"]["fields"]
            x, y = (series[axis]["matcher"]["options"] for axis in "xy")
            points = {(row[curve], float(row[x])): float(row[y]) for row in rows}
            assert len(points) == len(rows) > len({row[curve] for row in rows}) > 1
        elif panel["type"] == "timeseries":
            assert list(rows[0])[:2] == ["time", "metric"]
            assert len({(row["time"], row["metric"]) for row in rows}) == len(rows)


def test_no_panel_merges_courses_or_phases(lab):
    variables = {"sweep": str(lab.courses), "evaluation": "perplexity", "metric": "perplexity"}
    rows = {
        panel["title"]: lab.read(expand(panel["targets"][0]["rawSql"], variables))
        for panel in DASHBOARDS["dose-response"]["panels"]
    }
    assert [row["mean"] for row in rows["Intact"]] == [0]
    for title in ["By step", "Every point"]:
        assert sorted(row["mean"] for row in rows[title]) == list(range(1, 41))
    curves = [rows["By step"][at : at + 2] for at in range(0, 40, 2)]
    assert all(a["curve"] == b["curve"] and b["mean"] - a["mean"] == 20 for a, b in curves)
    assert len({(row["curve"], row["fraction"]) for row in rows["By fraction"]}) == 32


@pytest.mark.parametrize("text", ["", "it's", "x' OR true --", '\\"\\'])
@pytest.mark.parametrize("name", SCIENCE)
def test_a_variable_is_only_ever_text(lab, name, text):
    queries = variable_queries(DASHBOARDS[name])
    panels = [panel["targets"][0]["rawSql"] for panel in DASHBOARDS[name]["panels"]]
    for query in [*(query for query in queries.values() if "${" in query), *panels]:
        assert lab.read(expand(query, dict.fromkeys(queries, text))) == []


def test_dashboards_use_the_provisioned_data_sources():
    provisioned = yaml.safe_load(
        (DEPLOY / "grafana/provisioning/datasources/erode.yml").read_text()
    )
    kinds = {source["uid"]: source["type"] for source in provisioned["datasources"]}
    for dashboard in DASHBOARDS.values():
        source, *variables = dashboard["templating"]["list"]
        assert kinds[source["current"]["value"]] == source["query"]
        for user in [*variables, *dashboard["panels"]]:
            assert user["datasource"] == {"type": source["query"], "uid": f"${{{source['name']}}}"}


def test_alerts_fire_and_stay_quiet():
    promtool = system_program("promtool")
    run(promtool, "check", "config", DEPLOY / "prometheus/prometheus.yml")
    run(promtool, "test", "rules", DEPLOY / "prometheus/alerts_test.yml")

    tests = yaml.safe_load((DEPLOY / "prometheus/alerts_test.yml").read_text())["tests"]
    cases = {
        (case["alertname"], "exp_alerts" in case)
        for test in tests
        for case in test["alert_rule_test"]
    }
    assert cases == {(rule["alert"], fires) for rule in RULES for fires in (False, True)}


def test_alerts_read_series_that_exist_and_are_quiet_when_all_is_well(lab):
    for rule in RULES:
        selectors = re.findall(r"\b(?:erode_\w+|up)(?:{.*?})?", rule["expr"])
        assert selectors and all(map(lab.prometheus.values, selectors)), rule["alert"]
    [group] = lab.prometheus.get("rules")["groups"]
    assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(RULES)
    # Other tests make runs fail on purpose.
    assert {rule["name"] for rule in group["rules"] if rule["state"] == "firing"} <= {
        "ErodeRunsFailing"
    }


def test_every_metric_and_alert_is_documented(lab):
    page = (ROOT / "docs/monitoring.md").read_text()
    metrics = {name for name in lab.prometheus.get("metadata") if name.startswith("erode_")}
    assert {*re.findall(r"`(erode_\w+)`", page)} - {"erode_reader"} == metrics
    assert {*re.findall(r"`(Erode\w+)`", page)} == {rule["alert"] for rule in RULES}
