"""The compose file and the systemd units. Their commands run here, with no Docker or systemd."""

import json
import os
import re
import shlex
import shutil
import stat
from collections import defaultdict
from pathlib import Path

import pytest
from deployment import DEPLOY, ROOT, run, system_program

UNITS = DEPLOY / "systemd"


@pytest.fixture
def docker(programs, tmp_path):
    """A copy of docker/ in which `init` has run."""
    folder = tmp_path / "docker"
    shutil.copytree(
        ROOT / "docker", folder, ignore=shutil.ignore_patterns("secrets", ".env", "data")
    )
    (tmp_path / "deploy").symlink_to(DEPLOY)
    assert "docker/init" in run("docker-compose", "config", cwd=folder, status=1).stderr
    run(folder / "init", "lab.example", env=os.environ | {"ERODE": str(programs / "erode")})
    return folder


def compose(docker):
    return json.loads(
        run("docker-compose", "--profile=gpu", "config", "--format=json", cwd=docker).stdout
    )


def test_compose_keeps_secrets_in_closed_files_and_monitoring_on_loopback(programs, docker):
    config = compose(docker)
    files = [Path(secret["file"]) for secret in config["secrets"].values()]
    contents = {file.read_text() for file in files}
    assert len(contents) == len(files) and min(map(len, contents)) >= 48
    assert not any(content in json.dumps(config) for content in contents)
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o640}
    assert stat.S_IMODE((docker / "secrets").stat().st_mode) == 0o700
    run(docker / "init", status=1)
    assert {file.read_text() for file in files} == contents
    run(programs / "erode", "admin", "renew", docker / "secrets")
    assert all(file.stat().st_mode & stat.S_IRGRP for file in files)

    services = config["services"].values()
    assert {
        port["target"]: port.get("host_ip") for each in services for port in each.get("ports", [])
    } == {
        7443: None,
        9090: "127.0.0.1",
        3000: "127.0.0.1",
    }
    for service in services:
        assert service["group_add"] == [str(files[0].stat().st_gid)]
        assert all(
            Path(v["source"]).exists() for v in service.get("volumes", []) if v["type"] == "bind"
        )
    provisioning = (DEPLOY / "grafana/provisioning/datasources/erode.yml").read_text()
    assert all(
        name in json.dumps(config["services"]["grafana"])
        for name in re.findall(r"\$(\w+)", provisioning)
    )


def test_the_commands_of_compose_work(docker, rehearsal, tmp_path):
    config = compose(docker)

    def prepare(name, command=None, variables=None):
        service = config["services"][name]
        paths = {
            "/run/secrets": tmp_path / f"{name}-secrets",
            "/tmp/": f"{tmp_path}/",
            "/erode/": f"{DEPLOY}/postgres/",
        }
        paths["/run/secrets"].mkdir(exist_ok=True)
        for secret in service["secrets"]:
            shutil.copy(
                config["secrets"][secret["source"]]["file"],
                paths["/run/secrets"] / secret["source"],
            )
        command = command or [word.replace("$$", "$") for word in service["command"]]
        return rehearsal.prepare(command, service["environment"] | (variables or {}), paths)

    superuser = {"PGUSER": "postgres", "PGPASSWORD": rehearsal.postgres.password}
    setup = prepare("postgres", ["sh", "-c", (docker / "setup-database").read_text()], superuser)
    assert setup.start(wait=False).process.wait() == 0, setup.logged()
    prepare("coordinator").start()
    health = prepare("coordinator", config["services"]["coordinator"]["healthcheck"]["test"][1:])
    assert health.start(wait=False).process.wait() == 0, health.logged()
    rehearsal.check_worker_joins(prepare("worker"), tmp_path / "api.sock")
    rehearsal.check_worker_wants_gpu(prepare("gpu-worker"))
    password = (docker / "secrets/reader.password").read_text()
    with rehearsal.postgres.connect(user="erode_reader", password=password) as reader:
        assert reader.execute("SELECT count(*) FROM science.sweeps").fetchone() == (0,)


def test_the_image_is_given_all_that_the_build_reads(programs):
    build = programs.parent
    plans = "".join(
        path.read_text() for path in (build / "build.ninja", build / "cmake_install.cmake")
    )
    read = {*re.findall(re.escape(f"{build.parent}/source/") + r"([\w./-]+)", plans)}
    given = re.findall(r"^!(.*?)/?$", (ROOT / ".dockerignore").read_text(), re.M)
    assert {"server/main.cc", "deploy/postgres"} < read
    assert [path for path in read if not any(map(Path(path).is_relative_to, given))] == []


def test_systemd_takes_the_units_and_finds_them_confined(tmp_path):
    analyze = system_program("systemd-analyze")
    folder = tmp_path / "etc/systemd/system"
    shutil.copytree(UNITS, folder)
    (folder / "sysinit.target").write_text("[Unit]\n")
    for program in ("opt/erode/bin/erode-server", "opt/erode/bin/erode-worker", "bin/sh"):
        (tmp_path / program).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / program).touch(0o755)
    services = ["erode-server.service", "erode-worker@cuda.service", "erode-backup.service"]
    assert (
        run(analyze, "verify", f"--root={tmp_path}", *services, "erode-backup.timer").stderr == ""
    )
    # Of 100. A service with no confinement scores over 90.
    run(analyze, "security", f"--root={tmp_path}", "--offline=true", "--threshold=25", *services)


def prepare_unit(rehearsal, programs, name, variables):
    """Does systemd's part for the instance `cpu`, with /etc/erode in the rehearsal's folder."""
    credentials = rehearsal.folder / name
    credentials.mkdir()
    text = (UNITS / name).read_text().replace("\\\n", " ")
    specifiers = {
        "d": str(credentials),
        "C": str(rehearsal.folder),
        "I": "cpu",
        "i": "cpu",
        "%": "%",
    }
    settings = defaultdict(list)
    for key, value in re.findall(
        r"^(\w+)=(.*)$", re.sub("%(.)", lambda s: specifiers[s[1]], text), re.M
    ):
        settings[key].append(value)
    paths = {"/opt/erode/bin": programs, "/opt/erode/share/erode": DEPLOY}
    paths |= {"/etc/erode": rehearsal.folder / "etc", "/run/erode": rehearsal.folder}
    for target, source in (each.split(":") for each in settings["LoadCredential"]):
        shutil.copy(rehearsal.localise(source, paths), credentials / target)
    variables = (
        dict(each.split("=") for line in settings["Environment"] for each in line.split())
        | variables
    )
    [line] = settings["ExecStart"]
    line = line.replace("${CREDENTIALS_DIRECTORY}", str(credentials)).replace("$ERODE_OPTIONS", "")
    return rehearsal.prepare(shlex.split(line.replace("$$", "$")), variables, paths), settings


def test_the_commands_of_the_units_work(programs, rehearsal, tmp_path):
    run(programs / "erode", "admin", "init", tmp_path / "etc")
    rehearsal.postgres.set_up(rehearsal.postgres.password)
    database = {"PGUSER": "erode", "PGPASSWORD": rehearsal.postgres.password}
    prepare_unit(rehearsal, programs, "erode-server.service", database)[0].start()
    worker, settings = prepare_unit(
        rehearsal, programs, "erode-worker@.service", {"ERODE_SERVER": "localhost:7443"}
    )
    rehearsal.check_worker_joins(worker, tmp_path / "api.sock")

    Path(worker.environment["ERODE_TOKEN_FILE"]).write_text("erode_" + "0" * 64)
    assert [str(worker.start(wait=False).process.wait(timeout=60))] == settings[
        "RestartPreventExitStatus"
    ]

    backup, _ = prepare_unit(
        rehearsal, programs, "erode-backup.service", database | {"STATE_DIRECTORY": str(tmp_path)}
    )
    assert backup.start(wait=False).process.wait() == 0, backup.logged()
    [dump] = tmp_path.glob("???.dump")
    assert (
        "TABLE DATA public tokens"
        in run(rehearsal.postgres.bin / "pg_restore", "--list", dump).stdout
    )
