"""Manifold geometry as published, with a quadratic program for each direction."""

from collections.abc import Callable

import numpy as np
from cvxopt import matrix, solvers

from bench.peers.manifolds import Array, main


def quadratic_program(s: Array) -> Callable[[Array], Array]:
    """Finds the v nearest to t that has no positive product with a point. Its multipliers are a."""
    identity, points, zeros = matrix(np.eye(len(s))), matrix(s.T), matrix(np.zeros(s.shape[1]))
    # cvxopt's own tolerances are enough, and faster than the authors' 1e-12.
    options = {"show_progress": False}
    return lambda target: np.ravel(
        solvers.qp(identity, matrix(-target), points, zeros, options=options)["z"]
    )


main(quadratic_program)
