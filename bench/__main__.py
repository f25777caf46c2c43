"""Times each workload beside its peer. Exits with 1 if one misses its target or disagrees."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bench import battery, generation, geometry, perplexity, retraining, scheduler, sentiment
from bench.timing import Comparison, Figure

# Each workload, and how many times as fast as its peer erode must be.
WORKLOADS: dict[str, tuple[Callable[[Path], Comparison], float]] = {
    "battery": (partial(battery.compare, longest_choice=3), 10),
    "battery-one-token": (partial(battery.compare, longest_choice=1), 2),
    "generation": (partial(generation.compare, prompts=16), 2.5),
    "generation-76": (partial(generation.compare, prompts=76), 2),
    "geometry": (partial(geometry.compare, peer="qp"), 50),
    "geometry-nnls": (partial(geometry.compare, peer="nnls"), 4),
    "perplexity": (perplexity.compare, 2),
    "retraining": (retraining.compare, 1.5),
    "scheduler": (scheduler.compare, 100),
    "sentiment": (sentiment.compare_sweep, 10),
    "sentiment-training": (sentiment.compare_training, 4),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", choices=WORKLOADS, help="%(choices)s")
    parser.add_argument("--json", action="store_true", help="print JSON")
    arguments = parser.parse_args()

    rows = []
    passed = True
    for name in arguments.names or WORKLOADS:
        compare, target = WORKLOADS[name]
        with tempfile.TemporaryDirectory() as folder:
            found = compare(Path(folder))
        ratio = found.peer_seconds / found.erode_seconds
        passed &= found.agrees and ratio >= target and all(map(Figure.is_met, found.figures))
        rows.append({"name": name, "ratio": ratio, "target": target} | asdict(found))
        print(
            f"{name}: erode {found.erode_seconds:.1f} s, {found.peer} {found.peer_seconds:.1f} s:",
            f"{ratio:.1f} times as fast (target {target}),",
            "results agree" if found.agrees else "RESULTS DIFFER",
            *(
                f"\n  {each.value:.4g} {each.name} (target {each.least or each.most})"
                for each in found.figures
            ),
            file=sys.stderr if arguments.json else sys.stdout,
            flush=True,
        )
    if arguments.json:
        print(json.dumps(rows, indent=2))
    return 0 if passed else 1


sys.exit(main())
