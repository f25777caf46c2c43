"""`erode geometry` against NumPy. Both sides also measure shuffled labels."""

import json
import math
from pathlib import Path

import numpy as np

from bench import timing

PEERS = {"qp": "NumPy and cvxopt", "nnls": "NumPy and SciPy's NNLS"}
# The two sides draw different directions, and shuffle differently.
TOLERANCES = {"capacity": 0.1, "radius": 0.03, "dimension": 0.04}


def write_clouds(path: Path, classes: int, points: int, features: int) -> Path:
    """Gaussian clouds, about centres that share three factors."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((classes, features))
    centres += rng.standard_normal((classes, 3)) @ rng.standard_normal((3, features))
    noise = rng.standard_normal((classes, points, features), dtype=np.float32)
    np.save(path, centres[:, None].astype(np.float32) + 1.5 * noise)
    return path


def compare(
    folder: Path, peer: str, shape: tuple[int, int, int] = (100, 50, 5000)
) -> timing.Comparison:
    path = write_clouds(folder / "clouds.npy", *shape)
    peer_seconds, expected = timing.run_peer(f"manifolds_{peer}", path)
    erode_seconds, output = timing.timed([timing.ROOT / "erode", "geometry", path, "--json"])

    found = json.loads(output)
    agrees = (
        all(
            math.isclose(ours[name], theirs[name], rel_tol=tolerance)
            for ours, theirs in [(found, expected), (found["shuffled"], expected["shuffled"])]
            for name, tolerance in TOLERANCES.items()
        )
        and math.isclose(found["center_correlation"], expected["center_correlation"], abs_tol=1e-6)
        and abs(found["rank"] - expected["rank"]) <= 1
    )
    return timing.Comparison(PEERS[peer], peer_seconds, erode_seconds, agrees)
