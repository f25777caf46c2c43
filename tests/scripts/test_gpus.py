"""The launcher's choice of a build, beside a stand-in for nvidia-smi; and the CUDA source."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
H100 = "580.82.07, 9.0"


def shell(script, **variables):
    sources = f"source {ROOT}/scripts/lib/environment.sh; source {ROOT}/scripts/lib/gpus.sh"
    command = [shutil.which("bash"), "-euo", "pipefail", "-c", f"{sources}; {script}"]
    return subprocess.run(command, env={"HOME": "/"} | variables, capture_output=True, text=True)


@pytest.fixture
def choose(tmp_path):
    """Gives the choice, ERODE_GPUS and the messages, on a machine whose nvidia-smi says `lines`."""
    for tool in ["realpath", "sed"]:
        (tmp_path / tool).symlink_to(shutil.which(tool))

    def choose(*lines, **variables):
        if lines:
            program = tmp_path / "nvidia-smi"
            program.write_text("#!/bin/sh\n" + "".join(f'echo "{line}"\n' for line in lines))
            program.chmod(0o755)
        done = shell('choose_cuda; echo $cuda "${ERODE_GPUS:-none}"', PATH=tmp_path, **variables)
        return done.stdout.strip(), done.stderr

    return choose


def test_a_machine_with_no_driver_gets_the_cpu_build_in_silence(choose):
    assert choose(ERODE_GPUS="2") == ("OFF none", "")
    assert choose("No devices were found") == ("OFF none", "")


@pytest.mark.parametrize(
    ("visible", "count"),
    [(None, 3), ("2", 1), ("0,2", 2), ("GPU-8f6e,MIG-1c", 2), ("1,7,2", 1), ("", 0), ("-1", 0)],
)
def test_a_recent_driver_gets_the_cuda_build_and_the_visible_gpus(choose, visible, count):
    variables = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    lines = [H100, H100, "580.82.07, 12.0", "WARNING: infoROM is corrupted at gpu 0000:3B:00.0"]
    assert choose(*lines, **variables) == (f"ON {count or 'none'}", "")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("535.183.01, 8.0", "needs NVIDIA driver 580 or later, and this is 535.183.01"),
        ("Field compute_cap is not a valid field to query.", "needs NVIDIA driver 580 or later"),
        ("580.82.07, 7.0", "needs compute capability 7.5 or more, and one here has 7.0"),
        ("Failed to initialize NVML: Driver/library version mismatch", "version mismatch"),
    ],
)
def test_gpus_that_cuda_cannot_drive_get_a_reason_and_the_cpu_build(choose, line, reason):
    choice, message = choose(line)
    assert choice == "OFF none"
    assert reason in message


def test_a_variable_forces_either_build(choose):
    assert choose(ERODE_CUDA="1") == ("ON none", "")
    assert choose(H100, ERODE_CUDA="1") == ("ON 1", "")
    assert choose(H100, ERODE_CUDA="0") == ("OFF none", "")
    assert choose(H100, ERODE_CUDA="yes") == ("", "erode: ERODE_CUDA is yes; it must be 0 or 1\n")


def test_the_cuda_environment_differs_only_in_libtorch_and_cuda():
    def packages(*names):
        files = " ".join(str(ROOT / name) for name in names)
        return set(shell(f"list_packages {files}", PATH=os.defpath).stdout.split())

    cpu, cuda = packages("environment.yml"), packages("environment.yml", "environment-cuda.yml")
    [dropped] = cpu - cuda
    [added] = {package for package in cuda - cpu if not package.startswith("cuda-")}
    assert added == dropped.replace("cpu_mkl", "cuda130") != dropped


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_the_kernel_compiles_to_arithmetic_that_rounds_as_the_cpus_does():
    ptx = subprocess.check_output(
        [
            *("nvcc", "--options-file", ROOT / "cmake/nvcc.options", "--Werror=all-warnings"),
            *("-arch=sm_90", f"-I{ROOT}", "-isystem", Path(sys.prefix, "include")),
            *("--ptx", "-o", "-", ROOT / "worker/erosion/lanes.cu"),
        ],
        text=True,
    )
    # An instruction that names no rounding may yet be fused with another.
    found = re.findall(r"\b(add|sub|mul|div|sqrt|rsqrt|rcp|fma|mad)((?:\.\w+)*)\.f32\b", ptx)
    assert set(found) == {(name, ".rn") for name in ["add", "sub", "mul", "div", "sqrt"]}
