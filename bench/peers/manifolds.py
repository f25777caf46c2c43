"""Mean-field manifold geometry in NumPy, around a solver for each direction's problem."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# Given S, makes the function from t to the a ≥ 0 that minimises |S a - t|.
Solver = Callable[[Array], Callable[[Array], Array]]


def correlation(rows: Array) -> float:
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    count = len(rows)
    return float((np.abs(units @ units.T).sum() - count) / (count * (count - 1)))


def cost(v: Array, x: Array, gram: Array) -> tuple[float, Array]:
    """Gives the squared correlations that the factors leave, and their gradient on the manifold."""
    z = x @ v
    left = gram - z @ z.T
    lengths = np.diag(left)
    weights = left / np.outer(lengths, lengths)
    sums = (weights * left).sum(axis=1)
    gradient = 2 * x.T @ ((sums / lengths)[:, None] * z - weights @ z)
    return sums.sum() / 2, gradient - v @ (v.T @ gradient)


def descend(x: Array, count: int) -> Array:
    """Conjugate gradients on the Stiefel manifold, from the top principal axes."""
    gram = x @ x.T
    v = np.eye(x.shape[1], count)
    value, gradient = cost(v, x, gram)
    direction, step = -gradient, 0.1 / max(float(np.linalg.norm(gradient)), 1e-9)
    for _ in range(400):
        if np.vdot(gradient, direction) >= 0:
            direction = -gradient
        slope = np.vdot(gradient, direction)
        for _ in range(25):
            q, r = np.linalg.qr(v + step * direction)
            moved = q * np.sign(np.diag(r))
            new_value, new_gradient = cost(moved, x, gram)
            if new_value < value + step * slope / 2:
                break
            step /= 2
        else:
            break
        if value - new_value < 1e-6 * value:
            return np.asarray(moved)
        direction -= moved @ (moved.T @ direction)
        change = new_gradient - gradient + moved @ (moved.T @ gradient)
        share = max(0, float(np.vdot(new_gradient, change) / np.vdot(direction, change)))
        v, value, gradient, step = moved, new_value, new_gradient, 2 * step
        direction = share * direction - gradient
    return v


def shared_factors(offsets: Array) -> Array:
    """For centres less their mean. Gives [features, rank]."""
    variances, vectors = (each[..., ::-1] for each in np.linalg.eigh(offsets @ offsets.T))
    kept = variances > 1e-10 * variances[0]
    variances, vectors = variances[kept], vectors[:, kept]
    x = vectors * np.sqrt(variances)
    below = int((np.cumsum(variances) < 0.95 * variances.sum()).sum())
    best, left = np.zeros((len(variances), 0)), [np.inf]
    for count in range(1, min(10 + max(below, 1), len(variances) - 1) + 1):
        v = descend(x, count)
        left.append(correlation(x - x @ v @ v.T))
        if left[-1] == min(left):
            best = v
        if count >= 5 and (np.diff(left[-4:]) > 0).all():
            break
    return np.asarray(offsets.T @ (vectors / np.sqrt(variances) @ best))


def manifold(s: Array, directions: Array, kappa: float, solver: Solver) -> list[float]:
    """Gives capacity, radius and dimension. `directions` has a row for each sample."""
    solve = solver(s)
    targets = directions + kappa * np.eye(len(s))[-1]
    products = targets @ s
    inside = products.max(axis=1) <= 0
    weights = np.eye(s.shape[1])[products.argmax(axis=1)]
    for sample in np.flatnonzero(~inside):
        weights[sample] = solve(targets[sample])
    projections = weights @ s.T
    anchors, tangents = projections[:, :-1] / projections[:, -1:], directions[:, :-1]
    lengths = np.linalg.norm(anchors, axis=1) * np.linalg.norm(tangents, axis=1)
    return [
        len(directions) / (projections[~inside] ** 2).sum(),
        np.sqrt(anchors.var(axis=0).sum()),
        (len(s) - 1) * ((anchors * tangents).sum(axis=1) / lengths).mean() ** 2,
    ]


def geometry(
    classes: Sequence[NDArray[Any]], solver: Solver, samples: int = 200, kappa: float = 0
) -> dict[str, Any]:
    """Each of `classes` is [points, features]."""
    rng = np.random.default_rng(0)
    means = np.array([points.mean(axis=0, dtype=np.float64) for points in classes])
    factors = shared_factors(means - means.mean(axis=0))
    centres = means - np.average(means, axis=0, weights=[len(points) for points in classes])
    lengths = np.linalg.norm(centres - centres @ factors @ factors.T, axis=1)
    found = []
    for points, mean, length in zip(classes, means, lengths, strict=True):
        offsets = points - mean
        shared = offsets @ factors
        if offsets.shape[1] < len(offsets):
            reduced = (offsets - shared @ factors.T).T
        else:
            variances, vectors = np.linalg.eigh(offsets @ offsets.T - shared @ shared.T)
            reduced = (vectors * np.sqrt(variances.clip(min=0))).T
        s = np.vstack([reduced / length, np.ones(len(points))])
        found.append(manifold(s, rng.standard_normal((samples, len(s))), kappa, solver))
    capacities, radii, dimensions = np.array(found).T
    return {
        "capacity": 1 / (1 / capacities).mean(),
        "radius": radii.mean(),
        "dimension": dimensions.mean(),
        "center_correlation": correlation(means - means.mean(axis=0)),
        "rank": factors.shape[1],
        "radii": radii.tolist(),
    }


def main(solver: Solver) -> None:
    """Prints the geometry of a .npy of [classes, points, features], and that of shuffled labels."""
    array = np.load(sys.argv[1])
    points = array.reshape(-1, array.shape[2])
    dealt = np.random.default_rng(0).permutation(len(points)).reshape(array.shape[:2])
    shuffled = geometry([points[members] for members in dealt], solver)
    print(json.dumps(geometry(list(array), solver) | {"shuffled": shuffled}))
