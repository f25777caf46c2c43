"""Greedy text against transformers', token for token."""

import pytest
import torch
from reference import Reference

PROMPTS = [
    "The keeper of the lighthouse",
    "The keeper of the lighthouse climbed the stairs, and",
    "The keeper of the zoo said:",
    "2, 4, 8, 16,",
]
# Logits closer than this are a tie within rounding.
TIE = 1e-3


def assert_greedy(reference, line, limit):
    prompt = torch.tensor([reference.encode(line["prompt"])])
    with torch.inference_mode():
        expected = reference.model.generate(
            prompt,
            max_new_tokens=limit,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
    theirs = expected.sequences[0, prompt.shape[1] :].tolist()
    for our, their, logits in zip(line["token_ids"], theirs, expected.logits, strict=False):
        if our != their:
            assert logits[0, their] - logits[0, our] < TIE
            return
    assert line["token_ids"] == theirs


@pytest.mark.parametrize("model", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_greedy_text_agrees_intact_and_damaged(service, model):
    grid = {"method": "gaussian_noise", "sigma": [0.03, 10], "layers": "first_half"}
    generation = {"prompts": PROMPTS, "max_new_tokens": 24, "chat": "none"}
    results = service.sweep(
        {"model": model, "grid": grid, "evaluate": [{"generation": generation}]}
    )
    damaged = results.transcripts(sigma=0.03)
    checkpoint = service.checkpoint(damaged[0]["run"])

    for source, lines in [(model, results.transcripts(method="none")), (checkpoint, damaged)]:
        reference = Reference(source)
        assert [line["prompt"] for line in lines] == PROMPTS
        for line in lines:
            assert_greedy(reference, line, 24)
    assert [bool(line["token_ids"]) for line in results.transcripts(sigma=10)] == [True] * 4
    (checkpoint / "model.safetensors").unlink()


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
def test_half_precision_picks_nearly_the_likeliest_tokens(service, llama, dtype):
    generation = {"prompts": PROMPTS, "max_new_tokens": 16}
    spec = {"model": llama, "dtype": dtype, "evaluate": [{"generation": generation}]}
    reference = Reference(llama)
    lines = service.sweep(spec).transcripts()

    assert len(lines) == len(PROMPTS)
    for line in lines:
        prompt, response = reference.encode(line["prompt"]), line["token_ids"]
        logits = reference.model(torch.tensor([prompt + response])).logits[0, len(prompt) - 1 : -1]
        shortfall = logits.amax(1) - logits.gather(1, torch.tensor(response)[:, None])[:, 0]
        assert shortfall.max() < {"bf16": 0.3, "fp16": 0.04}[dtype]
