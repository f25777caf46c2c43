"""Manifold geometry with each direction's problem as SciPy's non-negative least squares."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

from bench.peers.manifolds import Array, main


def least_squares(s: Array) -> Callable[[Array], Array]:
    return lambda target: np.asarray(nnls(s, target)[0])


if __name__ == "__main__":
    main(least_squares)
