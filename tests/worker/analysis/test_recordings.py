"""`erode geometry`, against the authors' values, known limits, and NumPy with SciPy's NNLS."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from harness import Erode

from bench.peers.manifolds import geometry
from bench.peers.manifolds_nnls import least_squares

MEASURES = ["capacity", "radius", "dimension", "center_correlation", "rank"]
MANIFOLDS = Path(os.environ.get("ERODE_DATA", "/nonexistent")) / "manifolds"
needs_data = pytest.mark.skipif(not MANIFOLDS.is_dir(), reason="ERODE_DATA has no manifolds")


@pytest.fixture
def erode(programs, tmp_path):
    """It must need no home, and so no database."""
    erode = Erode(programs, tmp_path)
    yield erode
    assert not erode.home.exists()


def saved(erode, array, name="points.npy"):
    np.save(erode.folder / name, array)
    return name


def measure(erode, array, *options):
    return erode.json("geometry", saved(erode, array), *options)


def clouds(classes, points, features, factors=0, noise=0.7):
    rng = np.random.default_rng(0)
    shared = 2 * rng.normal(size=(classes, 1, factors)) @ rng.normal(size=(factors, features))
    centres = 3 + shared + rng.normal(size=(classes, 1, features))
    return centres + noise * rng.normal(size=(classes, points, features))


def assert_agree(found, expected):
    for name, tolerance in [("capacity", 0.1), ("radius", 0.03), ("dimension", 0.04)]:
        assert found[name] == pytest.approx(expected[name], rel=tolerance), name
    assert found["center_correlation"] == pytest.approx(expected["center_correlation"], abs=1e-6)
    assert abs(found["rank"] - expected["rank"]) <= 1


@needs_data
def test_the_authors_values(erode):
    cases = json.loads((MANIFOLDS / "expected.json").read_text())["cases"].values()
    assert len(cases) == 4
    for case in cases:
        theirs = ["capacity", "radius", "dimension", "centre_correlation", "K"]
        expected = {ours: case[name]["mean"] for ours, name in zip(MEASURES, theirs, strict=True)}
        assert_agree(erode.json("geometry", MANIFOLDS / case["file"]), expected)


@needs_data
def test_a_factor_that_swallows_a_centre_is_rejected(erode):
    array = np.load(MANIFOLDS / "unstable_few_features.npy")
    for seed in range(4):
        nudge = np.random.default_rng(seed).normal(0, 0.02 * seed, array.shape)
        radii = [each["radius"] for each in measure(erode, array + nudge)["classes"]]
        assert max(radii) < 4 * np.median(radii)


@pytest.mark.parametrize(
    ("array", "kappa"),
    [
        (clouds(24, 12, 600, factors=3), 0),
        (clouds(12, 90, 60, factors=1), 0.5),
        (clouds(2, 20, 40), 0),
    ],
    ids=["shared factors", "more points than features", "two classes"],
)
def test_generated_clouds_are_as_scipy_has_them(erode, array, kappa):
    samples = 12_000 // len(array)
    found = measure(erode, array, f"--kappa={kappa}", f"--samples={samples}", "--no-shuffled")
    assert_agree(found, geometry(list(array), least_squares, samples, kappa))
    assert found["shuffled"] is found["undefined"] is None


def test_classes_of_unequal_size_in_any_order(erode):
    classes = [points[: 4 + 3 * index] for index, points in enumerate(clouds(12, 37, 400, 1))]
    labels = np.concatenate([[5 * index] * len(points) for index, points in enumerate(classes)])
    order = np.random.default_rng(0).permutation(len(labels))
    options = ["--labels", saved(erode, labels[order], "labels.npy"), "--samples=1000"]
    found = measure(erode, np.concatenate(classes)[order], *options)
    expected = geometry(classes, least_squares, 1000)
    assert_agree(found, expected)
    assert [(each["class"], each["points"]) for each in found["classes"]] == [
        (str(5 * index), len(points)) for index, points in enumerate(classes)
    ]
    radii = [each["radius"] for each in found["classes"]]
    assert radii == pytest.approx(expected["radii"], rel=0.06)


def test_few_independent_centres_keep_their_radius(erode):
    """The best single factor of these swallows a centre, and more would only shorten them all."""
    rng = np.random.default_rng(3)
    array = rng.normal(size=(10, 1, 30)) + 0.7 * rng.normal(size=(10, 10, 30))
    assert max(geometry(list(array), least_squares)["radii"]) > 3
    found = measure(erode, array)
    assert found["rank"] == 0 and max(each["radius"] for each in found["classes"]) < 0.8


@pytest.mark.parametrize("copies", [1, 7])
def test_points_have_a_capacity_of_two(erode, copies):
    found = measure(erode, clouds(20, copies, 50, noise=0))
    assert found["capacity"] == pytest.approx(2, rel=0.02)
    assert (found["radius"], found["dimension"]) == (0, 0)


def test_noise_and_shuffled_labels_have_a_capacity_of_two_over_the_points(erode):
    noise = np.random.default_rng(0).normal(size=(30, 25, 1000))
    assert measure(erode, noise)["capacity"] == pytest.approx(2 / 25, rel=0.07)
    found = measure(erode, clouds(30, 10, 1000, noise=2))
    assert found["capacity"] > 1.3 * found["shuffled"]["capacity"]
    assert found["shuffled"]["capacity"] == pytest.approx(2 / 10, rel=0.1)


def spoilt(value):
    array = clouds(4, 5, 6)
    array[2, 3, 4] = value
    return array


def ring(classes):
    """Centres in a plane, so that some lie almost along any factor."""
    angles = np.linspace(0, 2 * np.pi, classes, endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)], 1)[:, None] + clouds(1, 9, 2, noise=0.1)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.zeros((4, 5, 6)), "dead"),
        (np.full((4, 7, 6), 0.1) * np.arange(6), "constant"),
        (spoilt(np.nan), "non-finite"),
        (spoilt(-np.inf).astype("f2"), "non-finite"),
        (clouds(1, 5, 6) + np.arange(3)[:, None, None], "unstable: a class's centre"),
        (ring(30), "unstable: the centres span too few"),
    ],
)
def test_what_has_no_geometry_is_undefined_with_the_reason(erode, array, reason):
    found = measure(erode, array)
    assert found["undefined"].startswith(reason)
    assert [found[name] for name in MEASURES] == [None] * 5
    assert {each["capacity"] for each in found["classes"]} == {None}


def test_no_bit_depends_on_the_threads_and_the_seed_matters(erode):
    name = saved(erode, clouds(9, 11, 700, factors=2).astype("f4"))
    outputs = []
    for threads, seed in [(1, 0), (3, 0), (1, 1)]:
        erode.environment["OMP_NUM_THREADS"] = str(threads)
        outputs.append(erode.json("geometry", name, "--seed", seed))
    assert outputs[0] == outputs[1]
    assert outputs[0]["capacity"] != outputs[2]["capacity"]
    text = erode("geometry", name, "--seed=1").stdout
    assert text.startswith("9 classes, 99 points, 700 features\n")
    [row] = [line.split() for line in text.splitlines() if line.startswith("capacity")]
    expected = [outputs[2]["capacity"], outputs[2]["shuffled"]["capacity"]]
    assert list(map(float, row[1:])) == pytest.approx(expected, rel=1e-3)


WHOLE = (8 * clouds(3, 4, 70) - 20).round()


def test_every_way_to_store_numbers_gives_the_same(erode):
    expected = measure(erode, WHOLE)
    for array, version in [
        (WHOLE.astype(">f4", order="F"), 1),
        (WHOLE.astype("<f2"), 2),
        (WHOLE.astype(">i2"), 3),
        (WHOLE.astype("i8", order="F"), 1),
        (WHOLE.astype(np.longdouble) * 2.0**900, 1),
        (WHOLE * 2.0**-900, 1),
    ]:
        with (erode.folder / "other.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version=(version, 0))
        assert erode.json("geometry", "other.npy") == expected, array.dtype


def test_every_way_to_store_labels_gives_the_same(erode):
    expected = measure(erode, WHOLE)
    numbers = np.repeat([0, 1, 2], 4)
    words = np.array(["cat", "dog, old", "émeu"])[numbers]
    np.savetxt(erode.folder / "savetxt.txt", numbers, header="class")
    np.save(erode.folder / "words.npy", words[:, None])
    texts = {
        "line.txt": " ".join(map(str, numbers)),
        "pandas.csv": ",0\n" + "".join(f'{row},"{word}"\n' for row, word in enumerate(words)),
        "excel.csv": "\ufeffTrial;Label\r\n" + "".join(f"7;{word}\r\n" for word in words),
    }
    for name, text in texts.items():
        (erode.folder / name).write_text(text, newline="")
    for name in ["savetxt.txt", "words.npy", *texts]:
        found = measure(erode, WHOLE.reshape(12, -1), "--labels", name)
        assert found["capacity"] == expected["capacity"], name
        assert found["classes"][2]["class"] == ("2" if name.endswith(".txt") else "émeu")


def test_bad_input_is_refused_with_the_cause(erode):
    flat = saved(erode, WHOLE.reshape(12, -1), "flat.npy")
    np.savez(erode.folder / "both.npz", WHOLE)
    (erode.folder / "short.npy").write_bytes((erode.folder / flat).read_bytes()[:-1])
    (erode.folder / "extra.txt").write_text("a\nb\n" * 6 + "a\n")
    (erode.folder / "wide.csv").write_text("run,stimulus\n" + "1,a\n1,b\n" * 6)
    for arguments, message in [
        (["missing.npy"], "missing.npy: No such file"),
        (["both.npz"], "both.npz: is a zip archive"),
        (["short.npy"], "short.npy: is cut short"),
        ([saved(erode, WHOLE.astype(object), "objects.npy")], "objects.npy: has pickled"),
        ([flat], "flat.npy: has the shape [12, 70]; give [classes, points, features]"),
        ([saved(erode, np.zeros((2, 2001, 1)))], "the limit is 2,000 points"),
        ([flat, "--labels=extra.txt"], "extra.txt: has 13 labels for 12 points"),
        ([flat, "--labels=wide.csv"], '"run", "stimulus"; choose one with --column'),
        ([flat, "--labels=wide.csv", "--column=run"], "wide.csv: has only one class"),
        ([flat, "--kappa=nan"], "--kappa"),
    ]:
        done = erode("geometry", *arguments, status=2)
        assert message in done.stderr and done.stdout == ""
