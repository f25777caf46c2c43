"""How the built programs find their libraries."""

import subprocess

import pytest


@pytest.mark.parametrize("name", ["erode", "erode-geometry", "erode-server", "erode-worker"])
def test_a_program_loads_no_library_from_the_current_folder(programs, tmp_path, name):
    (tmp_path / "libc.so.6").write_text("not a library")
    done = subprocess.run([programs / name, "--version"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
