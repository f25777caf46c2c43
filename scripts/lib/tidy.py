"""Runs clang-tidy on the project's sources, skipping those that have passed as they are.

scripts/lint calls this after a build, which makes ninja's record of included headers current.
"""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

# The compile commands are GCC's, and so is the job of failing on compiler warnings.
GCC_TOLERANCE = [
    "--extra-arg=-Wno-error",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Wno-ignored-gch",
    "--extra-arg=-Qunused-arguments",
]
# Clang refuses many of GCC's -f options. Only these change how the code is read.
LANGUAGE_OPTIONS = {"-fno-exceptions", "-fno-rtti", "-fopenmp", "-fopenmp-simd"}


@dataclass(frozen=True)
class Folders:
    source: Path
    build: Path
    toolchain: Path
    tools: Path
    cache: Path


@dataclass(frozen=True)
class Unit:
    """A source file with its compile command, and the project and generated files that it reads."""

    file: Path
    command: str
    inputs: frozenset[Path]


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_inputs(folders: Folders) -> dict[Path, frozenset[Path]]:
    """Maps each up-to-date object file to its inputs from outside the toolchain."""
    ninja = [str(folders.toolchain / "bin/ninja"), "-C", str(folders.build), "-t", "deps"]
    toolchain = f"{folders.toolchain}/"
    inputs = {}
    for record in subprocess.check_output(ninja, text=True).split("\n\n"):
        heading, *names = map(str.strip, record.split("\n"))
        if heading.endswith("(VALID)"):
            inputs[folders.build / heading.partition(": #deps")[0]] = frozenset(
                Path(os.path.normpath(folders.build / name))
                for name in names
                if name and not name.startswith(toolchain)
            )
    return inputs


def read_units(folders: Folders) -> list[Unit]:
    inputs = read_inputs(folders)
    units = []
    for entry in json.loads((folders.build / "compile_commands.json").read_text()):
        file, output = Path(entry["file"]), folders.build / entry["output"]
        if file.suffix != ".cc" or not file.is_relative_to(folders.source):
            continue
        if output not in inputs:
            sys.exit(f"{file} has not been built, so its headers are unknown")
        units.append(Unit(file, entry["command"], inputs[output] | {file}))
    return units


def pass_marker(unit: Unit, folders: Folders) -> Path:
    """The file that records a pass. Its name depends on content alone, not on where things lie."""
    settings = [
        folder / ".clang-tidy"
        for folder in unit.file.parents
        if folder.is_relative_to(folders.source) and (folder / ".clang-tidy").exists()
    ]
    lines = [unit.command, content_hash(Path(__file__))]
    lines += [f"{path} {content_hash(path)}" for path in [*unit.inputs, *settings]]
    # An environment is named after the content of the file that describes it.
    lines += [str(folders.toolchain), str(folders.tools)]
    for folder in [folders.source, folders.build, folders.toolchain, folders.tools]:
        lines = [line.replace(str(folder), folder.name) for line in lines]
    return folders.cache / hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()


def tidy(unit: Unit, marker: Path, folders: Folders) -> str | None:
    """Returns the findings, or None after recording a pass."""
    removed = {word for word in unit.command.split() if word.startswith("-f")} - LANGUAGE_OPTIONS
    result = subprocess.run(
        [
            str(folders.tools / "bin/clang-tidy"),
            "--quiet",
            f"-p={folders.build}",
            f"--extra-arg=-isystem{folders.toolchain}/include",
            *GCC_TOLERANCE,
            *(f"--removed-arg={option}" for option in removed),
            str(unit.file),
        ],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        return result.stdout.replace(f"{folders.source}/", "")
    # The marker names the content as it was before the check, which an editor may have changed.
    if all(content_hash.__wrapped__(path) == content_hash(path) for path in unit.inputs):
        marker.touch()
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, required=True, help="the checkout, as CMake sees it")
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--toolchain", type=Path, required=True, help="the compiler's environment")
    parser.add_argument("--tools", type=Path, required=True, help="clang-tidy's environment")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are recorded")
    parser.add_argument("files", nargs="*", help="only the sources that are or include these")
    options = vars(parser.parse_args())
    files = options.pop("files")
    folders = Folders(**options)

    chosen = {folders.source / file for file in files}
    units = [unit for unit in read_units(folders) if not chosen or chosen & unit.inputs]
    markers = {unit: pass_marker(unit, folders) for unit in units}
    pending = [unit for unit in units if not markers[unit].exists()]
    print(f"{len(units) - len(pending)} of {len(units)} sources have passed before", flush=True)

    folders.cache.mkdir(parents=True, exist_ok=True)
    failures = 0
    pool = ThreadPoolExecutor(
        int(os.environ.get("ERODE_BUILD_JOBS") or os.process_cpu_count() or 1)
    )
    try:
        jobs = {pool.submit(tidy, unit, markers[unit], folders): unit for unit in pending}
        for done, job in enumerate(as_completed(jobs), start=1):
            print(f"[{done}/{len(jobs)}] {jobs[job].file.relative_to(folders.source)}", flush=True)
            if (findings := job.result()) is not None:
                failures += 1
                print(findings or "clang-tidy failed without a message", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
