"""The Helm chart, against a real kube-apiserver. No node joins it, so no pod starts there."""

import base64
import json
import secrets
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from deployment import DEPLOY, documented, run, shell, system_program
from harness import scrape, wait_for
from kubernetes_server import Kubernetes

CHART = DEPLOY / "helm/erode"
LEAST = {"image": {"repository": "erode"}, "database": {"host": "postgres"}}
SCALED = {"enabled": True}
MOST = {
    "image": {"repository": "lab/erode", "tag": "1", "pullSecrets": ["pull"]},
    "database": {"host": "::1", "name": 'it\'s: "odd"', "sslmode": "verify-full", "caSecret": "ca"},
    "coordinator": {
        "replicas": 3,
        "extraArgs": ["--lease-seconds", "20"],
        "nodeSelector": {"a": "true"},
    },
    "service": {"type": "LoadBalancer", "port": 443, "annotations": {"a": "1"}},
    "workers": {
        "hubTokenSecret": "hub",
        "hubCacheClaim": "models",
        "data": [{"claim": "corpora", "path": "/data"}, {"claim": "7", "path": "/lab's data"}],
        "supplementalGroups": [1234567],
        "defaults": {"env": {"HF_HUB_OFFLINE": "1"}, "autoscaling": SCALED},
        "pools": {
            "cpu": {"replicas": 0, "autoscaling": {"enabled": False}},
            "70": {
                "gpus": 2,
                "runtimeClassName": "nvidia",
                "tolerations": [{"operator": "Exists"}],
            },
        },
    },
    "monitoring": {
        "serviceMonitor": True,
        "rules": True,
        "dashboards": True,
        "labels": {"release": "prometheus"},
        "prometheusUrl": "http://prometheus:9090",
    },
}


def template(values, status=0):
    command = ["helm", "template", "erode", CHART, "--namespace=lab", "--values=-"]
    return run(*command, input=json.dumps(values), status=status)


def render(values):
    return {
        (each["kind"], each["metadata"]["name"]): each
        for each in yaml.safe_load_all(template(values).stdout)
    }


def pod_templates(objects):
    specs = {
        name: each["spec"]
        for (kind, name), each in objects.items()
        if kind in ("Deployment", "ScaledJob")
    }
    return {name: spec.get("jobTargetRef", spec)["template"] for name, spec in specs.items()}


def definition(group, version, kind, spec):
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    kubernetes = Kubernetes(tmp_path_factory.mktemp("kubernetes"))
    with ExitStack() as stack:
        for daemon in kubernetes.daemons:
            stack.callback(daemon.kill)
            daemon.start()
        wait_for(kubernetes.ready)
        kinds = yaml.safe_load(Path(__file__).with_name("crds.yaml").read_text())
        runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "nvidia"}
        kubernetes.create(
            [*(definition(**kind) for kind in kinds), runtime | {"metadata": {"name": "nvidia"}}]
        )
        kubernetes("wait", "--for=condition=established", "crd", "--all")
        yield kubernetes


@pytest.mark.parametrize(
    "values",
    [LEAST, MOST, LEAST | {"coordinator": {"replicas": 1}, "workers": {"pools": {"cpu": None}}}],
    ids=["least", "most", "gpus only"],
)
def test_the_api_server_accepts_the_chart_and_its_pods(kubernetes, values):
    objects = render(values)
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": pod["metadata"] | {"name": name},
            "spec": pod["spec"],
        }
        for name, pod in pod_templates(objects).items()
    ]
    jobs = [
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": each["metadata"],
            "spec": each["spec"]["jobTargetRef"],
        }
        for (kind, _), each in objects.items()
        if kind == "ScaledJob"
    ]
    everything = [*objects.values(), *pods, *jobs]
    assert kubernetes.create(everything, "--dry-run=server").stdout.count("created") == len(
        everything
    )

    for (kind, _), service in objects.items():
        if kind == "Service":
            chosen = [
                pod
                for pod in pods
                if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
            ]
            ports = [
                {port["name"] for port in pod["spec"]["containers"][0]["ports"]} for pod in chosen
            ]
            assert ports and all(
                service["spec"]["ports"][0]["targetPort"] in names for names in ports
            )


def test_that_server_refuses_unknown_fields_and_unrestricted_pods(kubernetes):
    objects = render(MOST)
    monitor = objects["ServiceMonitor", "erode"]
    monitor["spec"]["endpoint"] = []
    spec = pod_templates(objects)["erode-coordinator"]["spec"]
    del spec["securityContext"]["seccompProfile"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "loose"}, "spec": spec}
    errors = kubernetes.create([monitor, pod], "--dry-run=server", status=1).stderr
    assert 'unknown field "spec.endpoint"' in errors and "violates PodSecurity" in errors


def prepare_pod(rehearsal, pod, stored):
    """Does a kubelet's part with the secrets `stored`. Returns a Daemon, and where mounts went."""
    [container] = pod["spec"]["containers"]
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    paths = {}
    for mount in container["volumeMounts"]:
        folder = paths[mount["mountPath"]] = (
            rehearsal.folder / f"{len(rehearsal.daemons)}-{mount['name']}"
        )
        folder.mkdir()
        secret = volumes[mount["name"]].get("secret", {})
        for item in secret.get("items", []):
            (folder / item["path"]).write_text(stored[secret["secretName"], item["key"]])
            (folder / item["path"]).chmod(secret["defaultMode"])
    variables = {}
    for variable in container["env"]:
        source = variable.get("valueFrom", {}).get("secretKeyRef")
        variables[variable["name"]] = (
            stored[source["name"], source["key"]] if source else variable["value"]
        )
    return rehearsal.prepare(container["command"] + container["args"], variables, paths), paths


def test_the_documented_installation_gives_pods_that_work(kubernetes, rehearsal, tmp_path):
    password = secrets.token_hex()
    rehearsal.postgres.set_up(password)
    (tmp_path / "database.password").write_text(password)
    values = yaml.safe_load(documented("deployment.md", "pools:"))
    values["database"]["sslmode"] = "disable"
    (tmp_path / "lab.yaml").write_text(json.dumps(values))
    environment = kubernetes.environment | {"PATH": rehearsal.path}
    output = shell(documented("deployment.md", "helm install"), tmp_path, environment)

    stored = {
        (secret["metadata"]["name"], key): base64.b64decode(value).decode()
        for secret in kubernetes.get("secrets", "--field-selector=type=Opaque")["items"]
        for key, value in secret["data"].items()
    }
    assert not {"ca.key", "admin.token"} & {key for _, key in stored}
    installed = kubernetes.get("deployments,scaledjobs")["items"]
    pods = pod_templates({(each["kind"], each["metadata"]["name"]): each for each in installed})

    coordinator, paths = prepare_pod(rehearsal, pods["erode-coordinator"], stored)
    coordinator.start()
    [container] = pods["erode-coordinator"]["spec"]["containers"]
    ports = {port["name"]: rehearsal.ports[port["containerPort"]] for port in container["ports"]}
    for probe in ("startupProbe", "livenessProbe"):
        socket.create_connection(
            ("127.0.0.1", ports[container[probe]["tcpSocket"]["port"]])
        ).close()
    assert scrape(ports["metrics"])["erode_database_up"] == 1
    readiness = rehearsal.prepare(container["readinessProbe"]["exec"]["command"], {}, paths)
    assert readiness.start(wait=False).process.wait() == 0

    worker, _ = prepare_pod(rehearsal, pods["erode-worker-cpu"], stored)
    rehearsal.check_worker_joins(worker, paths["/run/erode"] / "api.sock")
    rehearsal.check_worker_wants_gpu(prepare_pod(rehearsal, pods["erode-worker-gpu"], stored)[0])

    rehearsal.postgres.stop()
    assert readiness.start(wait=False).process.wait() != 0 and coordinator.running()
    shown = (
        output.stdout
        + output.stderr
        + json.dumps(installed)
        + coordinator.logged()
        + worker.logged()
    )
    assert password not in shown and stored["erode-worker", "worker.token"].strip() not in shown


def test_pools_take_the_defaults_that_they_do_not_override():
    objects = render(MOST)
    assert objects["Deployment", "erode-worker-cpu"]["spec"]["replicas"] == 0
    [worker] = pod_templates(objects)["erode-worker-70"]["spec"]["containers"]
    assert {"--server=erode:443", "--device=cuda:0,cuda:1", "--idle-seconds=300"} < {
        *worker["args"]
    }
    assert worker["image"] == "lab/erode:1-cuda"
    assert worker["resources"]["limits"] == {"memory": "16Gi", "nvidia.com/gpu": 2}
    assert {"name": "data-1", "mountPath": "/lab's data", "readOnly": True} in worker[
        "volumeMounts"
    ]


def test_monitoring_is_that_of_the_other_deployments():
    objects = render(MOST)
    assert objects["PrometheusRule", "erode"]["spec"] == yaml.safe_load(
        (DEPLOY / "prometheus/alerts.yml").read_text()
    )
    assert objects["ConfigMap", "erode-dashboards"]["data"] == {
        f"erode-{path.name}": path.read_text() for path in (DEPLOY / "grafana/dashboards").iterdir()
    }
    monitor = objects["ServiceMonitor", "erode"]["spec"]
    labels = [
        each["metadata"]["labels"] for (kind, _), each in objects.items() if kind == "Service"
    ]
    jobs = {
        each[monitor["jobLabel"]]
        for each in labels
        if monitor["selector"]["matchLabels"].items() <= each.items()
    }
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    assert jobs == {job["job_name"] for job in config["scrape_configs"]}


def test_autoscaling_asks_for_workers_only_while_tasks_wait(tmp_path):
    [trigger] = render(MOST)["ScaledJob", "erode-worker-gpu"]["spec"]["triggers"]
    gauges = {("erode_queue_tasks", "ready"): "0 1 41 0", ("erode_workers", "busy"): "0 0 2 5"}
    source = 'namespace="lab",service="erode-coordinator-metrics"'
    series = [
        {"series": f'{name}{{{source},state="{state}",pod="{pod}"}}', "values": values}
        for (name, state), values in gauges.items()
        for pod in "ab"
    ]
    cases = [
        {
            "expr": trigger["metadata"]["query"],
            "eval_time": f"{minute}m",
            "exp_samples": [{"value": n} for n in wanted],
        }
        for minute, wanted in enumerate([[], [1], [3 + 2], []])
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": cases}
    (tmp_path / "test.json").write_text(json.dumps({"tests": [test]}))
    run(system_program("promtool"), "test", "rules", tmp_path / "test.json")


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {}}, "repository"),
        ({"database": {"host": "postgres", "password": "x"}}, "password"),
        ({"workers": {"pools": {"gpu": {"gpu": 1}}}}, "gpu"),
        ({"workers": {"pools": {"Big Pool": {}}}}, "Big Pool"),
        ({"workers": {"defaults": {"memory": "16"}}}, "memory"),
        ({"workers": {"defaults": {"autoscaling": SCALED}}}, "prometheusUrl"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    assert named in template(LEAST | values, status=1).stderr.partition("Error:")[2]
