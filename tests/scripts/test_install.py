"""The conda package and the installer. Their slow builds run only with ERODE_PACKAGING=1."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import Erode, Results

ROOT = Path(__file__).parents[2]
RECIPE = ROOT / "deploy/conda/recipe.yaml"
slow = pytest.mark.skipif(not os.environ.get("ERODE_PACKAGING"), reason="set ERODE_PACKAGING=1")


@pytest.fixture(autouse=True)
def trust(monkeypatch):
    """The development environment's micromamba would trust only its own authorities."""
    if bundle := os.environ.get("SSL_CERT_FILE"):
        monkeypatch.setenv("MAMBA_SSL_VERIFY", bundle)


def documented(start, **places):
    """The command in docs/install.md that begins so, with other places in it."""
    [command] = re.findall(rf"^{start}.*", (ROOT / "docs/install.md").read_text(), re.MULTILINE)
    for example, place in places.items():
        assert example in command
        command = command.replace(example, str(place))
    return ["bash", "-c", command]


def assert_runs_the_quickstart(prefix, folder):
    for program in prefix.glob("bin/erode*"):
        for library in re.findall(
            r"=> (\S+)", subprocess.check_output(["ldd", program], text=True)
        ):
            assert library.startswith((str(prefix), "/lib", "/usr/lib")), library
    erode = Erode(prefix / "bin", folder)
    erode.environment["PATH"] = "/usr/bin:/bin"
    erode("up")
    try:
        programs = {Path(f"/proc/{process}/exe").resolve() for process in erode.processes()}
        erode("run", prefix / "share/erode/examples/quickstart.yaml", "--output", "out")
    finally:
        erode("down")
    assert {program.parent for program in programs} == {prefix / "bin"}
    results = Results(folder / "out")
    assert results.sweep["runs"]["done"] == 19
    # As in the README.
    assert results.value("perplexity", method="none") == pytest.approx(20.55, abs=0.01)


@slow
def test_the_conda_package_runs_the_quickstart(tmp_path):
    channel, prefix = tmp_path / "channel", tmp_path / "prefix"
    subprocess.run(documented("rattler-build", **{"~/channel": channel}), cwd=ROOT, check=True)
    shutil.rmtree(channel / "bld")
    places = {"~/channel": channel, "~/erode": prefix}
    subprocess.run(documented("micromamba create", **places), cwd=tmp_path, check=True)
    assert_runs_the_quickstart(prefix, tmp_path)


@slow
def test_an_install_from_a_git_url_runs_the_quickstart(tmp_path):
    """It installs what is committed."""
    prefix = tmp_path / "prefix"
    command = documented("git clone", **{"URL": f"file://{ROOT}", "~/erode": prefix})
    subprocess.run(command, cwd=tmp_path, check=True)
    # Once more, as an upgrade.
    subprocess.run([tmp_path / "erode-source/scripts/install", prefix], check=True)
    build = subprocess.check_output(
        [tmp_path / "erode-source/scripts/build", "programs"], text=True
    )
    shutil.rmtree(Path(build.strip()).parent)
    shutil.rmtree(tmp_path / "erode-source")
    assert_runs_the_quickstart(prefix, tmp_path)


def test_the_installer_spares_a_folder_that_is_in_use(tmp_path):
    (tmp_path / "thesis.tex").touch()
    done = subprocess.run([ROOT / "scripts/install", tmp_path], capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [tmp_path / "thesis.tex"])
    assert "is neither a new or empty folder" in done.stderr


def test_the_recipe_has_the_project_s_version_and_pins():
    recipe = RECIPE.read_text()
    version = re.search(r"project\(erode VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert yaml.safe_load(recipe)["package"]["version"] == version
    pins = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    for name, version, *build in (pin.split("=") for pin in pins):
        if name not in ("gxx_linux-64", "ccache", "gtest", "gmock", "rapidcheck"):
            assert (f"{name} =={version} {build[0]}" if build else f"{name} {version}.*") in recipe
