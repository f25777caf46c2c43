"""Each gets exit status 2 and one message that names the place and the cause."""

import pytest
from harness import STORY

SPEC = """\
model: {{source: {model}, label: tiny}}
grid:
  method: gaussian_noise
  sigma: [1e-3, 0.1]
  layers:
    - all
    - 0-3
evaluate:
  - perplexity: {{text: {story}}}
"""


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("sigma", "sigam", '4: grid.sigam: unknown key; did you mean "sigma"?'),
        ("0.1", "-0.1", "4: grid.sigma: -0.1 is negative; it must be at least 0"),
        ("lighthouse", "gone", '9: evaluate.perplexity.text: "{folder}/gone.txt" does not exist'),
        ("0-3", "0-15", '7: grid.layers: "0-15" is out of range: tiny has blocks 0-3'),
        (
            "[1e-3, 0.1]",
            "{from: 0, to: 1, points: 500000}",
            "2: grid: makes 1,000,001 runs; the limit is 1,000,000 runs",
        ),
        (
            "    - 0-3",
            "    - each/head:each\n  seeds: {count: 100000}",
            "2: grid: makes 3,400,001 runs; the limit is 1,000,000 runs",
        ),
        (
            "gaussian_noise\n  sigma: [1e-3, 0.1]\n  layers:\n    - all",
            "neuron_deactivation\n  fraction: 0.1\n  layers:\n    - 1/attention",
            '6: grid.layers: "1/attention" gives neuron_deactivation nothing to damage in tiny',
        ),
        (", label", "/gone, label", "1: model: {model}/gone is not a folder"),
    ],
)
def test_a_bad_spec(service, gpt2, right, wrong, message):
    text = SPEC.format(model=gpt2, story=STORY).replace(right, wrong)
    expected = "/sweep.yaml:" + message.format(folder=STORY.parent, model=gpt2)
    assert service.refusal(text).endswith(expected)


def test_a_bad_override(service, spec):
    message = service.refusal(spec, "--set", "grid.sigma=[0.1, much]")
    assert message == 'erode: --set: grid.sigma: "much" is not a number'


def test_a_device_that_is_not_there(erode, spec):
    assert "--device: there is no cuda:99" in erode.refusal(spec, "--device", "cuda:99")
    assert "is neither cpu nor cuda:N" in erode("up", "--device", "gpu", status=2).stderr
    assert erode.processes() == []
