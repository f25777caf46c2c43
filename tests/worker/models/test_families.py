"""Each family and setting of the decoder, against transformers."""

import json
import shutil

import pytest
import tiny_models
import torch
from harness import STORY
from reference import Reference
from safetensors.torch import load_file, save_file

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
YARN_ROPE = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
MODELS = {
    "gpt2": {"family": "gpt2"},
    "gpt2-untied": {"family": "gpt2", "tie_word_embeddings": False, "n_inner": 50},
    "gpt2-by-depth": {"family": "gpt2", "scale_attn_by_inverse_layer_idx": True},
    "gpt2-unscaled": {"family": "gpt2", "scale_attn_weights": False, "activation_function": "relu"},
    "gpt2-gelu": {"family": "gpt2", "activation_function": "gelu", "layer_norm_epsilon": 0.1},
    "llama2": {"family": "llama", "num_key_value_heads": 4, "stored": torch.float16},
    "llama3": {"family": "llama", "rope_parameters": LLAMA3_ROPE | {"rope_theta": 500.0}},
    "llama-tied": {"family": "llama", "tie_word_embeddings": True, "stored": torch.bfloat16},
    "llama-sharded": {"family": "llama", "shard": "100KB", "num_key_value_heads": 1},
    "llama-biased": {"family": "llama", "attention_bias": True, "mlp_bias": True, "head_dim": 20},
    "llama-linear": {"family": "llama", "rope_parameters": {"rope_type": "linear", "factor": 3.0}},
    "qwen2": {"family": "qwen2", "tie_word_embeddings": True, "rms_norm_eps": 0.1},
    "qwen2-yarn": {"family": "qwen2", "rope_parameters": YARN_ROPE},
}


def reading(model, **more):
    return {"model": model, "evaluate": [{"perplexity": {"text": STORY}}]} | more


def expected(folder, dtype=torch.float32):
    return Reference(folder, dtype).perplexity(STORY.read_text(), window=256)


@pytest.mark.parametrize("name", MODELS)
def test_perplexity_agrees_intact_and_damaged(service, tmp_path, name):
    folder = tiny_models.save(tmp_path, **MODELS[name])
    grid = {
        "method": "synapse_pruning+neuron_deactivation+gaussian_noise",
        "sigma": 0.05,
        "fraction": 0.1,
        "layers": [["all", "all/embedding", "all/norm"]],
    }
    results = service.sweep(reading(folder, grid=grid))

    intact = results.value("perplexity", method="none")
    damaged = results.row("perplexity", sigma=0.05)
    assert intact == pytest.approx(expected(folder), rel=1e-5)
    assert float(damaged["value"]) != pytest.approx(intact, rel=1e-3)
    assert float(damaged["value"]) == pytest.approx(
        expected(service.checkpoint(damaged["run"])), rel=1e-5
    )


@pytest.mark.parametrize(
    "scaling", [None, LLAMA3_ROPE, YARN_ROPE, {"type": "linear", "factor": 2.0}]
)
def test_older_rope_spelling_agrees(service, llama, tmp_path, scaling):
    folder = shutil.copytree(llama, tmp_path / "model")
    tiny_models.edit_config(folder, rope_parameters=None, rope_theta=77.0, rope_scaling=scaling)

    perplexity = service.sweep(reading(folder)).value("perplexity")
    assert perplexity == pytest.approx(expected(folder), rel=1e-5)
    assert perplexity != pytest.approx(expected(llama), rel=1e-3)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize(("name", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_half_precision_agrees(service, request, family, name, dtype):
    folder = request.getfixturevalue(family)
    grid = {"method": "gaussian_noise", "sigma": 0.1}
    damaged = service.sweep(reading(folder, dtype=name, grid=grid)).row("perplexity", sigma=0.1)

    checkpoint = service.checkpoint(damaged["run"])
    assert {each.dtype for each in load_file(checkpoint / "model.safetensors").values()} == {dtype}
    rounding = torch.finfo(dtype).eps
    assert float(damaged["value"]) == pytest.approx(expected(checkpoint, dtype), rel=2 * rounding)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model_type": "mamba"}, 'model_type: "mamba" is not supported'),
        ({"architectures": ["LlamaForSequenceClassification"]}, "architectures"),
        ({"hidden_act": "mish"}, 'hidden_act: "mish" is not supported'),
        ({"rope_parameters": {"rope_type": "dynamic", "factor": 2}}, '"dynamic" is not supported'),
        ({"rope_parameters": YARN_ROPE | {"mscale": 2}}, "rope_parameters.mscale"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"sliding_window": 16}, "sliding_window"),
        ({"use_sliding_window": True, "sliding_window": 16}, "use_sliding_window"),
        ({"layer_types": ["sliding_attention"]}, "layer_types"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"auto_map": {"AutoModel": "own.Code"}}, "auto_map"),
        ({"hidden_size": None}, "hidden_size is missing"),
        ({"hidden_size": "48"}, "is not a whole number"),
        ({"intermediate_size": 81}, "has shape [80, 48], and config.json calls for [81, 48]"),
        ({"num_hidden_layers": 3}, "which erode would not use"),
        ({"num_hidden_layers": 5}, "lacks tensor model.layers.4"),
        ({"tie_word_embeddings": True}, "lm_head.weight differs from the embeddings"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(service, llama, tmp_path, change, named):
    folder = shutil.copytree(llama, tmp_path / "model")
    tiny_models.edit_config(folder, **change)
    assert named in service.refusal(reading(folder))


def store_as_integers(path):
    save_file({name: each.to(torch.int8) for name, each in load_file(path).items()}, path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "has no model.safetensors"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "the file is cut short"),
        (lambda path: path.write_text("version 1\noid sha256:0\n"), "Git LFS pointer"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (store_as_integers, 'has type "I8"'),
    ],
)
def test_spoilt_weights_are_refused(service, llama, tmp_path, spoil, cause):
    folder = shutil.copytree(llama, tmp_path / "model")
    spoil(folder / "model.safetensors")
    assert cause in service.refusal(reading(folder))


def test_the_start_token_is_recorded(service, gpt2, llama):
    results = service.sweep(reading([gpt2, llama]))
    plan = json.loads((results.folder / "sweep.json").read_text())["plan"]
    assert [model["start_tokens"] for model in plan["models"]] == [[], [0]]
