"""scripts/lib/environment.sh, on a machine that has only basic tools and reaches only a mirror."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from loopback import serve

SCRIPT = Path(__file__).parents[2] / "scripts/lib/environment.sh"
BASIC_TOOLS = "basename bash chmod cut flock mkdir mv realpath rm sed sha256sum touch uname"

# The development environment has the pinned release, but installing it rewrote the paths inside.
# So the mirror serves that copy, to a script whose checksum is replaced with the copy's.
MICROMAMBA = Path(sys.prefix, "bin/micromamba")

FAKE_INSTALLER = """#!/bin/sh
echo "${0##*/} $*" >>"$HOME/calls"
echo "chatter that is not the prefix"
while [ "$1" != --prefix ]; do shift; done
mkdir "$2" && touch "$2/${FAIL:+un}finished" && [ -z "$FAIL" ]
"""


def pinned(name):
    command = ["bash", "-c", f'source "$0"; echo "${name}"', SCRIPT]
    return subprocess.check_output(command, text=True).strip()


def write_channel(folder):
    """Writes a conda channel whose one package, greeting 1.0, holds share/greeting."""
    record = {"name": "greeting", "version": "1.0", "build": "0", "build_number": 0, "depends": []}
    members = {
        "info/index.json": json.dumps(record).encode(),
        "info/files": b"share/greeting\n",
        "share/greeting": b"hello",
    }
    package = folder / "linux-64/greeting-1.0-0.tar.bz2"
    package.parent.mkdir(parents=True)
    with tarfile.open(package, "w:bz2") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    record |= {"size": package.stat().st_size, "sha256": checksum(package)}
    package.with_name("repodata.json").write_text(json.dumps({"packages": {package.name: record}}))
    (folder / "noarch").mkdir()
    (folder / "noarch/repodata.json").write_text('{"packages": {}}')


def checksum(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Machine:
    def __init__(self, home, mirror, mirror_url):
        self.home = home
        self.cache = home / ".cache/erode"
        self.bin = home / "bin"
        self.bin.mkdir(parents=True)
        self.install(*BASIC_TOOLS.split())
        self.environment = {"HOME": home, "PATH": self.bin, "ERODE_MICROMAMBA_MIRROR": mirror_url}

        self.release = mirror / pinned("micromamba_release") / "micromamba-linux-64"
        self.release.parent.mkdir(parents=True)
        self.script = SCRIPT
        write_channel(mirror / "channel")
        self.channel = f"{mirror_url}/channel"
        self.file = home / "environment.yml"
        self.file.write_text(
            f"name: tiny\nchannels:\n  - {self.channel}\n  - nodefaults\n"
            "dependencies:\n  # A heading\n  - greeting=1.0=0*  # A remark\n"
        )

    def install(self, *tools):
        for tool in tools:
            if not (path := shutil.which(tool)):
                pytest.skip(f"{tool} is not installed")
            (self.bin / tool).symlink_to(path)

    def publish_micromamba(self):
        self.release.symlink_to(MICROMAMBA)
        self.script = self.home / SCRIPT.name
        text = SCRIPT.read_text().replace(pinned("micromamba_sha256"), checksum(MICROMAMBA))
        self.script.write_text(text)

    def add_fake_installer(self, name):
        (self.bin / name).write_text(FAKE_INSTALLER)
        (self.bin / name).chmod(0o755)

    def fake_calls(self):
        calls = self.home / "calls"
        return [line.split() for line in calls.read_text().splitlines()] if calls.exists() else []

    def start(self, **environment):
        command = 'set -euo pipefail; source "$0"; ensure_environment "$1"'
        return subprocess.Popen(
            [self.bin / "bash", "-c", command, self.script, self.file],
            env=self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def set_up(self):
        """Returns the prefix."""
        return finish(self.start())[0]

    def fail_to_set_up(self, **environment):
        """Returns the log."""
        process = self.start(**environment)
        output, log = process.communicate(timeout=60)
        assert (process.returncode, output) == (1, "")
        return log


def finish(process):
    output, log = process.communicate(timeout=60)
    assert process.returncode == 0, log
    return Path(output.removesuffix("\n")), log


@pytest.fixture
def machine(tmp_path):
    mirror = tmp_path / "mirror"
    with serve(partial(SimpleHTTPRequestHandler, directory=mirror)) as url:
        yield Machine(tmp_path / "home", mirror, url)


@pytest.fixture(params=["curl", "wget"])
def machine_with_downloader(machine, request):
    machine.install(request.param)
    return machine


def test_pinned_checksum_is_that_of_the_release():
    record = Path(sys.prefix, f"conda-meta/micromamba-{pinned('micromamba_release')}.json")
    files = json.loads(record.read_text())["paths_data"]["paths"]
    checksums = {file["_path"]: file.get("sha256") for file in files}
    assert checksums["bin/micromamba"] == pinned("micromamba_sha256")


def test_fetches_micromamba_once_and_creates_environments(machine_with_downloader):
    machine = machine_with_downloader
    machine.publish_micromamba()
    prefix = machine.set_up()
    assert (prefix / "share/greeting").read_text() == "hello"
    assert finish(machine.start()) == (prefix, "")

    machine.release.unlink()
    machine.file.write_text(machine.file.read_text() + "# An edit\n")
    second = machine.set_up()
    assert second != prefix
    assert (second / "share/greeting").exists()


def test_download_with_the_wrong_checksum_is_never_run(machine_with_downloader):
    machine = machine_with_downloader
    machine.release.write_text(FAKE_INSTALLER)
    assert "does not have the expected checksum" in machine.fail_to_set_up()
    assert not machine.fake_calls()
    assert not list(machine.cache.glob("micromamba*"))


def test_failed_download_says_what_to_install(machine_with_downloader):
    assert "install micromamba, mamba or conda" in machine_with_downloader.fail_to_set_up()
    assert not list(machine_with_downloader.cache.glob("micromamba*"))


@pytest.mark.parametrize(
    "installers", [["micromamba", "mamba", "conda"], ["mamba", "conda"], ["conda"]]
)
def test_prefers_the_first_installer_on_the_path(machine, installers):
    for name in installers:
        machine.add_fake_installer(name)
    prefix = machine.set_up()
    assert (prefix / "finished").exists()
    assert [call[0] for call in machine.fake_calls()] == installers[:1]


def test_asks_for_the_channels_and_packages_of_the_file_alone(machine):
    machine.add_fake_installer("conda")
    machine.set_up()
    (call,) = machine.fake_calls()
    assert call[-3:] == ["--override-channels", f"--channel={machine.channel}", "greeting=1.0=0*"]


def test_half_made_environment_is_made_again(machine):
    machine.add_fake_installer("conda")
    assert "could not create the environment" in machine.fail_to_set_up(FAIL="1")
    assert list(machine.cache.glob("*/unfinished"))
    assert {path.name for path in machine.set_up().iterdir()} == {"finished", ".complete"}


def test_two_at_once_share_one_environment(machine):
    machine.install("curl")
    machine.publish_micromamba()
    (first, first_log), (second, second_log) = map(finish, [machine.start(), machine.start()])
    assert first == second
    assert (first / "share/greeting").exists()
    assert (first_log + second_log).count("creating the environment") == 1
