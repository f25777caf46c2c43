"""Each limit that docs/spec.md states gives a quick, clear refusal, before anything is started."""

import time

import pytest

SPEC = "model: some/model\nevaluate: {battery: {items: builtin:iq}}\n"
NOISE = SPEC + "grid:\n  method: gaussian_noise\n  sigma: 0.1\n"
TOO_DEEP = "is nested over 32 levels deep"


def repeated(text, times):
    return ", ".join([text] * times)


CASES = {
    "size": (SPEC + "#" * (1 << 20), "is larger than 1048576 bytes"),
    "lists": (SPEC + "name: " + "[" * 1_000_000, f":3: {TOO_DEEP}"),
    "closed lists": (SPEC + "name: " + "[" * 32 + "]" * 32, f":3: {TOO_DEEP}"),
    "maps": (SPEC + "name: " + "{a: " * 200_000, f":3: {TOO_DEEP}"),
    "block lists": (SPEC + "name:\n" + "- " * 400_000, f":4: {TOO_DEEP}"),
    "an alias of itself": (NOISE + "  layers: &a [*a]", "expected one value, not a list"),
    "aliases": (
        NOISE + f"  layers: [&a [{repeated('all', 20_000)}], {repeated('*a', 20_000)}]",
        "with its aliases written out, the spec is larger than 32 MiB",
    ),
    "grid": (
        NOISE.replace("0.1", "{from: 0, to: 1, points: 4e9}") + "  seeds: {count: 4e9}",
        "the limit is 1,000,000 runs",
    ),
    "evaluations": (
        f"model: some/model\nevaluate: [{repeated('{battery: {items: builtin:iq}}', 101)}]",
        "evaluate: has 101 evaluations; the limit is 100",
    ),
    "combination": (
        NOISE.replace("gaussian_noise", "+".join(["gaussian_noise"] * 17)),
        "grid.method: combines 17 methods; the limit is 16",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_spec_over_a_limit(erode, case):
    spec, message = CASES[case]
    start = time.monotonic()
    assert erode.refusal(spec).endswith(message)
    assert time.monotonic() - start < 10
    assert not erode.home.exists()


def test_an_override_that_is_too_deep(erode):
    assert erode.refusal(SPEC, "--set", "a." * 60_000 + "a=1").endswith(TOO_DEEP)
