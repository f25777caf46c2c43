"""Prompts get the ids that apply_chat_template gives them, or a refusal; never other ids."""

import json
import random
import subprocess
from datetime import datetime
from pathlib import Path

import jinja2
import pytest
import tiny_models
import transformers
from huggingface_hub import hf_hub_download
from tokenizer_families import FAMILIES

MARKS = ["</s>", "<|im_start|>", "<|im_end|>", "<|start_header_id|>", "<|end_header_id|>"]
MARKS += ["<|eot_id|>"]
PROMPTS = ["Who keeps the light?", " \u2003padded\x1c\n", "{{ 1 }} {% if %}", "a<|im_end|></s>é😀"]
REQUESTS = [
    {"prompt": prompt} | system
    for prompt in PROMPTS
    for system in [{}, {"system": " Be brief. "}, {"system": ""}]
]
ROLES = {"system": "system", "user": "prompt"}
CONVERSATIONS = [
    [{"role": role, "content": request[key]} for role, key in ROLES.items() if key in request]
    for request in REQUESTS
]

TEMPLATES = {
    "llama2": (
        "{% set rest = messages[1:] if messages[0].role == 'system' else messages %}"
        "{% for turn in rest %}"
        "{% if turn['role'] != ['user', 'assistant'][loop.index0 % 2] %}"
        "{{ raise_exception('out of turn') }}{% endif %}"
        "{% set text = turn.content %}"
        "{% if loop.first and rest | length < messages | length %}"
        "{% set text = '<<SYS>>\\n' + messages[0].content + '\\n<</SYS>>\\n\\n' + text %}"
        "{% endif %}"
        "{{ bos_token + '[INST] ' + text.strip() + ' [/INST]' }}{% endfor %}"
    ),
    "llama3": """{{- bos_token }}
{%- for turn in messages %}
    {{- '<|start_header_id|>' ~ turn.role ~ '<|end_header_id|>\\n\\n' ~ turn.content | trim }}
    {{- '<|eot_id|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}
{%- endif %}
""",
    "llama3-dated": """{{ bos_token -}}
{# The day goes in the system text. #}
{% if today is not defined and strftime_now is defined %}
    {% set today = strftime_now("%d %b %Y") %}
{% endif %}
{% set first = messages | first %}
<|start_header_id|>system<|end_header_id|>

Today: {{ today }}
    {% if tools is not none %}
        {% for name, tool in tools.items() %}{{ tool | tojson(indent=4) }}{% endfor %}
    {% elif first.role == "system" and not 'tool_calls' in first %}
{{ first.content | trim }}
    {%- endif %}
<|eot_id|><|start_header_id|>user<|end_header_id|>

{{ messages[-1].content }}<|eot_id|><|start_header_id|>assistant<|end_header_id|>


""",
    "chatml": """{%- set seen = namespace(system=false, turns=0) %}
{%- for turn in messages[::-1] %}
  {%- set seen.turns = seen.turns + 1 %}
  {%- set forgotten = true %}
  {%- if turn.role in ['system', 'developer'] %}{% set seen.system = true %}{% endif %}
{%- endfor %}
{%- if not seen.system or forgotten %}
<|im_start|>system
You don't mind "quotes".<|im_end|>
{% endif %}
{%- for turn in messages %}
<|im_start|>{{ turn.get('role') }}
{{ turn.content.split('</s>')[0].lstrip(' ') if turn.content is string }}<|im_end|>
{% endfor %}
<|im_start|>assistant
{{ seen.turns }}""",
}


@pytest.fixture
def model(tmp_path, monkeypatch):
    class PinnedDay(datetime):
        @classmethod
        def now(cls, tz=None):
            return cls(2024, 7, 26)

    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", PinnedDay)
    tokenizer = tiny_models.train_tokenizer(bos=True)
    tokenizer.add_special_tokens(MARKS)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path


def configure(model, template):
    """Returns the tokenizer as transformers loads it."""
    bos = {"__type": "AddedToken", "content": "<s>", "special": True}
    config = {"bos_token": bos, "eos_token": "</s>", "chat_template": template}
    (model / "tokenizer_config.json").write_text(json.dumps(config))
    return transformers.PreTrainedTokenizerFast.from_pretrained(model)


@pytest.fixture
def encode(programs):
    def run(folder, requests=REQUESTS, **more):
        lines = "".join(json.dumps(request | more) + "\n" for request in requests)
        output = subprocess.check_output([programs / "encode_chat", folder], input=lines, text=True)
        return [json.loads(line) for line in output.splitlines()]

    return run


def apply(peer, conversations=CONVERSATIONS):
    return peer.apply_chat_template(conversations, add_generation_prompt=True, return_dict=False)


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_models_own_template_agrees(encode, model, name):
    peer = configure(model, TEMPLATES[name])
    found = encode(model)
    assert found == apply(peer)
    assert found[0].count(peer.bos_token_id) == (name != "chatml")
    assert encode(model, format=name.split("-")[0].upper()) == found


@pytest.mark.parametrize("family", ["llama2-legacy", "llama2-metaspace"])
@pytest.mark.parametrize(
    "options",
    [{}, {"legacy": True}, {"add_prefix_space": False}, {"tokenizer_class": "TokenizersBackend"}],
)
def test_llama2s_own_tokenizer_class_agrees(encode, tmp_path, family, options):
    (tmp_path / "tokenizer.json").write_text(FAMILIES[family]())
    config = {"tokenizer_class": "LlamaTokenizer", "bos_token": "<s>"} | options
    config["chat_template"] = TEMPLATES["llama2"]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert encode(tmp_path) == apply(transformers.AutoTokenizer.from_pretrained(tmp_path))


def test_smollm2_agrees(encode):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    peer = transformers.AutoTokenizer.from_pretrained(name)
    found = encode(Path(hf_hub_download(name, "tokenizer.json")).parent)
    assert found == apply(peer)
    assert "named SmolLM" in peer.decode(found[0])


def test_a_template_is_found_wherever_transformers_keeps_it(encode, model):
    named = [{"name": "tool_use", "template": "?"}]
    named += [{"name": "default", "template": TEMPLATES["llama2"]}]
    peer = configure(model, named)
    assert encode(model) == apply(peer)

    (model / "chat_template.jinja").write_text(TEMPLATES["chatml"], newline="\r\n")
    peer = configure(model, TEMPLATES["llama2"])
    assert encode(model) == apply(peer)
    assert "<|im_start|>" in peer.decode(apply(peer)[0])


@pytest.mark.parametrize("name", ["llama2", "llama3"])
def test_a_named_format_replaces_an_unknown_template(encode, model, name):
    expected = apply(configure(model, TEMPLATES[name]))
    configure(model, "### Human: {{ messages[-1].content }}\n### Bot:")
    assert encode(model, format=name.upper()) == expected


def test_other_formats_start_with_one_bos(encode, model):
    peer = configure(model, TEMPLATES["llama2"])
    [chatml] = encode(model, [{"prompt": "hi"}], format="CHATML")
    assert peer.decode(chatml) == "<s><|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n"
    plain = encode(model, [{"prompt": "hi"}, {"prompt": "<s>hi"}], format="NONE")
    assert plain == [peer.encode("hi")] * 2


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("### Human: {{ messages[0].content }}", "its format is unknown"),
        ("[INST]", "leaves out the prompt"),
        ("[INST]{{ messages[0].content | upper }}", "the filter upper"),
        ("[INST]{{ messages[0].content }}{{ pad_token }}", "an undefined value"),
        ("{% macro a() %}{% endmacro %}", "the statement macro"),
        ("{% if true %}[INST]", "no end"),
        ("{{ 'open }}", "not closed"),
        ("{{ raise_exception('no users') }}", "no users"),
        ("{% for a in [1,2,3,4,5,6,7,8,9] %}" * 9 + "{% endfor %}" * 9, "very long loops"),
    ],
)
def test_an_unknown_template_asks_for_a_format(encode, model, template, cause):
    configure(model, template)
    [message] = encode(model, REQUESTS[:1])
    assert cause in message
    assert "chat: {format: F}" in message


def random_expression(rng, depth):
    atoms = ["0", "1", "3", "'a'", "' b '", "''", "true", "none", "missing", "messages[0].role"]
    if depth == 0:
        return rng.choice(atoms)
    forms = [
        f"{{}} {symbol} {{}}"
        for symbol in ["+", "-", "*", "%", "~", "==", "!=", "<", "in", "and", "or"]
    ]
    forms += ["({})", "not {}", "{} if {} else {}", "{} | trim", "{} is defined", "{} is not none"]
    forms += ["{} not in [{}]", "[{}, {}][-1]", "{} | default({})", "{} | length"]
    return rng.choice(forms).format(*(random_expression(rng, rng.randrange(depth)) for _ in "abc"))


def random_block(rng, depth):
    def tag(inside, marks="%%"):
        left, right = rng.choices(["", "", "-", "+"] if marks != "{}" else ["", "-"], k=2)
        space = "".join(rng.choices(["", " ", "\t", "\n", "x"], k=3))
        return f"{{{marks[0]}{left} {inside} {right}{marks[1]}}}{space}"

    value = random_expression(rng, 3)
    blocks = [tag(value, "{}"), tag("note", "##"), tag(f"set missing = {value}")]
    if depth > 0:
        one, other = random_block(rng, depth - 1), random_block(rng, depth - 1)
        blocks += [tag(f"if {value}") + one + tag("else") + other + tag("endif")] * 3
        blocks += [tag("for a in [1, 2]") + one + tag("endfor") + other]
    return rng.choice(blocks)


def test_random_templates_agree_or_are_refused(encode, model):
    rng = random.Random(1)
    peer = configure(model, None)
    agreed = 0
    for _ in range(700):
        peer.chat_template = "[INST]{{ messages[0].content }}\n" + random_block(rng, 2)
        (model / "chat_template.jinja").write_text(peer.chat_template)
        [found] = encode(model, REQUESTS[:1])
        try:
            [expected] = apply(peer, CONVERSATIONS[:1])
        except (jinja2.TemplateError, TypeError, ZeroDivisionError):
            continue
        assert found == expected or isinstance(found, str), peer.chat_template
        agreed += found == expected
    assert agreed > 150
