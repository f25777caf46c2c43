"""FetchFromHub against a mock hub, with huggingface_hub as the oracle for the cache's layout."""

import json
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import pytest
from huggingface_hub.errors import EntryNotFoundError
from huggingface_hub.utils import WeakFileLock
from loopback import serve
from worker.data.hub.mock_hub import MODEL, OLD_NAME, MockHub, etag

TOKEN = "hf_madeUpForTests"
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
FILES = {
    "config.json": b'{"model_type": "gpt2"}',
    "tokenizer.json": b'{"model": {}}',
    "tokenizer_config.json": b"{}",
    "generation_config.json": b"{}",
    "chat_template.jinja": b"",
    WEIGHTS: bytes(range(250)) * 8000,
}
ABSENT = "special_tokens_map.json"


def without(name):
    return {key: content for key, content in FILES.items() if key != name}


def index_of(*shards):
    return json.dumps({"weight_map": {f"t{i}": shard for i, shard in enumerate(shards)}}).encode()


def tree(folder):
    """Each link's target and each file's content, by relative path."""
    return {
        str(path.relative_to(folder)): path.readlink() if path.is_symlink() else path.read_bytes()
        for path in folder.rglob("*")
        if not path.is_dir()
    }


class Outcome(NamedTuple):
    code: str
    text: str
    log: str

    def snapshot(self):
        assert self.code == "OK", self.text
        commit, folder = self.text.split(" ", 1)
        assert Path(folder).name == commit
        return Path(folder)

    def files(self):
        folder = self.snapshot()
        return {name: (folder / name).read_bytes() for name in tree(folder)}


class Fetcher:
    """Runs hub_fetch in a home of its own, with none of the caller's settings."""

    def __init__(self, program, home, endpoint):
        self.program = program
        self.environment = {"HOME": home, "HF_ENDPOINT": endpoint}
        self.cache = home / ".cache/huggingface/hub"
        self.folder = self.cache / "models--org--model"

    def start(self, model=MODEL, **environment):
        return subprocess.Popen(
            [self.program, model],
            env=self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, model=MODEL, **environment):
        return finish(self.start(model, **environment))

    def partial_files(self):
        return list(self.cache.rglob("*.incomplete"))


def finish(process):
    output, log = process.communicate(timeout=30)
    assert TOKEN not in output + log
    return Outcome(*output.splitlines()[-1].split(" ", 1), log)


def await_report(process, report):
    assert f"{report}\n" in process.stdout


@pytest.fixture
def hub():
    mock = MockHub()
    mock.publish(FILES)
    with (
        serve(mock.handler(is_storage=False)) as mock.url,
        serve(mock.handler(is_storage=True)) as mock.storage_url,
    ):
        yield mock
        mock.flowing.set()


@pytest.fixture
def fetch(programs, tmp_path, hub):
    return Fetcher(programs / "hub_fetch", tmp_path, hub.url)


def download_with_oracle(hub, cache, model=MODEL, revision="main"):
    for name in [*FILES, ABSENT]:
        with suppress(EntryNotFoundError):
            huggingface_hub.hf_hub_download(
                model, name, revision=revision, cache_dir=cache, endpoint=hub.url, token=False
            )


@pytest.mark.parametrize(
    ("model", "revision"),
    [(MODEL, "main"), (OLD_NAME, "main"), (MODEL, "refs/pr/1"), (MODEL, None)],
)
def test_cache_is_the_one_that_huggingface_hub_writes(hub, fetch, tmp_path, model, revision):
    commit = hub.publish(FILES | {"pytorch_model.bin": b"unwanted"}, revision)
    revision = revision or commit
    download_with_oracle(hub, tmp_path / "oracle", model, revision)

    outcome = fetch(f"{model}@{revision}")

    assert outcome.files() == FILES
    folder = outcome.snapshot().parents[1]
    assert tree(folder) == tree(tmp_path / "oracle" / folder.name)
    found = huggingface_hub.try_to_load_from_cache(model, WEIGHTS, fetch.cache, revision)
    assert found == str(folder / "snapshots" / commit / WEIGHTS)
    assert not huggingface_hub.scan_cache_dir(fetch.cache).warnings


def test_finds_offline_what_huggingface_hub_downloaded(hub, fetch):
    download_with_oracle(hub, fetch.cache)
    hub.requests.clear()
    assert fetch(HF_HUB_OFFLINE="1").files() == FILES
    assert not hub.requests


@pytest.mark.parametrize("mirror", [False, True])
def test_warm_cache_costs_one_request_or_none_for_a_commit(hub, fetch, mirror):
    hub.mirror = mirror
    assert fetch().files() == FILES
    hub.requests.clear()
    assert fetch(f"{MODEL}@{hub.refs['main']}").files() == FILES
    assert not hub.requests
    assert fetch().files() == FILES
    assert len(hub.requests) == 1


def test_fetches_each_shard_once(hub, fetch):
    shards = {"a.safetensors": b"first", "more/b #2.safetensors": b"second"}
    files = without(WEIGHTS) | shards | {INDEX: index_of(*shards, *shards)}
    hub.publish(files)
    assert fetch().files() == files
    assert len(hub.downloads()) == 2
    hub.requests.clear()
    assert fetch().files() == files
    assert len(hub.requests) == 1


def test_follows_a_moved_branch_and_reuses_unchanged_files(hub, fetch):
    fetch()
    files = FILES | {"config.json": b'{"model_type": "llama"}'}
    hub.publish(files)
    assert fetch().files() == files
    assert fetch(HF_HUB_OFFLINE="true").files() == files
    assert len(hub.downloads()) == 1


def test_restores_a_deleted_blob(fetch):
    (fetch().snapshot() / WEIGHTS).resolve().unlink()
    assert fetch(HF_HUB_OFFLINE="1").code == "INVALID_ARGUMENT"
    assert fetch().files() == FILES


def test_cache_folder_follows_the_variables_in_order(fetch, tmp_path):
    environment = {}
    for variable, value, cache in [
        ("XDG_CACHE_HOME", tmp_path / "xdg", "xdg/huggingface/hub"),
        ("HF_HOME", "~/hf", "hf/hub"),
        ("HF_HUB_CACHE", tmp_path / "models", "models"),
    ]:
        environment[variable] = value
        assert fetch(**environment).snapshot().parents[2] == tmp_path / cache


@pytest.mark.parametrize("status", [429, 503])
def test_outage_is_unavailable_unless_the_model_is_cached(hub, fetch, status):
    fetch()
    hub.outage_status = status
    cached = fetch()
    assert cached.files() == FILES
    assert f"{status}; using cached commit {hub.refs['main']}" in cached.log
    assert fetch(f"{MODEL}@other").code == "UNAVAILABLE"


def test_uses_the_cache_when_the_hub_never_answers(fetch):
    fetch()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        outcome = fetch(HF_ENDPOINT=endpoint, HF_HUB_ETAG_TIMEOUT="1")
    assert outcome.files() == FILES
    assert "cannot reach the hub" in outcome.log


def test_failed_update_leaves_the_old_snapshot_in_use(hub, fetch):
    fetch()
    hub.publish(FILES | {WEIGHTS: b"newer weights"})
    hub.hang_up_halfway = True
    assert fetch().files() == FILES
    assert fetch(HF_HUB_OFFLINE="1").files() == FILES


@pytest.mark.parametrize("in_file", [False, True])
def test_token_goes_to_the_hub_alone(hub, fetch, in_file):
    hub.gate_token = TOKEN
    fetch.cache.mkdir(parents=True)
    (fetch.cache.parent / "token").write_text(f"{TOKEN}\n" if in_file else "overridden")
    assert fetch(OLD_NAME, HF_TOKEN="" if in_file else TOKEN).files() == FILES
    seen = {(request.to_storage, request.authorization) for request in hub.requests}
    assert seen == {(False, f"Bearer {TOKEN}"), (True, None)}


def test_token_is_withheld_when_the_size_must_be_asked_of_storage(hub, fetch):
    hub.forged_headers = {"X-Linked-Size": ""}
    assert fetch(HF_TOKEN=TOKEN).files() == FILES
    seen = [(request.method, request.authorization) for request in hub.downloads()]
    assert seen == [("HEAD", None), ("GET", None)]


def test_trusts_only_the_ca_bundle_that_is_named(hub, fetch, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "req -x509 -newkey ed25519 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [Path(sys.prefix, "bin/openssl"), *command.split(), "-keyout", key, "-out", certificate],
        check=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serve(hub.handler(is_storage=False), tls) as url:
        assert "certificate" in fetch(HF_ENDPOINT=url).text
        for variable in ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]:
            outcome = fetch(HF_ENDPOINT=url, HF_HOME=tmp_path / variable, **{variable: certificate})
            assert outcome.files() == FILES


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (WEIGHTS, lambda content: content[::-1], "SHA-256"),
        (WEIGHTS, lambda content: content + b"!", "longer than"),
        ("config.json", lambda content: content[1:], "has 21 bytes, but the hub announced 22"),
    ],
)
def test_damaged_download_is_not_kept(hub, fetch, name, damage, message):
    hub.tamper = lambda served, content: damage(content) if served == name else content
    outcome = fetch()
    assert outcome.code == "UNAVAILABLE"
    assert message in outcome.text
    assert not list(fetch.folder.glob(f"blobs/{etag(name, FILES[name])}*"))


def test_gives_up_on_a_stalled_download(hub, fetch):
    hub.flowing.clear()
    outcome = fetch(HF_HUB_DOWNLOAD_TIMEOUT="1")
    assert outcome[:2] == ("UNAVAILABLE", f"{MODEL}: the download of {WEIGHTS} stalled for 1s")
    assert not fetch.partial_files()


def test_waiting_processes_take_over_from_a_killed_one_and_download_once(hub, fetch):
    hub.flowing.clear()
    with fetch.start() as first:
        await_report(first, f"downloading {WEIGHTS}: 50% of 2 MB")
        others = [fetch.start() for _ in range(3)]
        for process in others:
            await_report(process, f"waiting for another download of {WEIGHTS}")
        assert len(fetch.partial_files()) == 1
        assert fetch(HF_HUB_OFFLINE="1").code == "INVALID_ARGUMENT"
        first.kill()
    hub.flowing.set()
    assert [finish(process).files() for process in others] == [FILES] * 3
    assert len(hub.downloads()) == 2
    assert not fetch.partial_files()


def test_respects_the_lock_of_huggingface_hub(fetch):
    locks = fetch.cache / ".locks" / fetch.folder.name
    locks.mkdir(parents=True)
    with WeakFileLock(locks / f"{etag('config.json', FILES['config.json'])}.lock"):
        process = fetch.start()
        await_report(process, "waiting for another download of config.json")
    assert finish(process).files() == FILES


def assert_refused(outcome, model, advice):
    assert outcome.code == "INVALID_ARGUMENT"
    assert model in outcome.text
    assert advice in outcome.text


@pytest.mark.parametrize(
    "model",
    ["", "/a", "a/", "a/b/c", "../a", "a--b", "a b", "a@", "a@..", "a@../../b", "a@/b", "a" * 97],
)
def test_malformed_id_touches_nothing(hub, fetch, tmp_path, model):
    assert_refused(fetch(model), model, "org/name")
    assert not hub.requests
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("model", "environment", "advice"),
    [
        ("org/other", {}, "no such model"),
        ("org/other", {"HF_TOKEN": TOKEN}, "your token"),
        (f"{MODEL}@v9", {}, "no such revision"),
        (f"{MODEL}@{'0' * 40}", {}, "no such revision"),
        (MODEL, {"HF_HUB_OFFLINE": "1"}, "unset HF_HUB_OFFLINE"),
        (MODEL, {"HF_TOKEN": f"{TOKEN}\nsecond line"}, "mend HF_TOKEN"),
        (MODEL, {"HF_ENDPOINT": "/no/scheme"}, "check HF_ENDPOINT"),
    ],
)
def test_error_names_the_model_and_the_fix(fetch, tmp_path, model, environment, advice):
    assert_refused(fetch(model, **environment), model, advice)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("token", ["", TOKEN])
def test_gated_model_asks_for_a_token_with_access(hub, fetch, token):
    hub.gate_token = "another"
    assert_refused(fetch(HF_TOKEN=token), MODEL, "gated; accept its terms on the hub and set HF_")


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(
    ("files", "advice"),
    [
        (without("config.json"), "no config.json"),
        (without("tokenizer.json"), "no tokenizer.json"),
        (without(WEIGHTS), "no safetensors"),
        (without(WEIGHTS) | {INDEX: b"{"}, "no weight_map"),
        (without(WEIGHTS) | {INDEX: index_of("a.safetensors")}, "lacks a.safetensors"),
        (without(WEIGHTS) | {INDEX: index_of("../a.safetensors")}, "does not name a file"),
        (without(WEIGHTS) | {INDEX: index_of("/a.safetensors")}, "does not name a file"),
        (without(WEIGHTS) | {INDEX: index_of(7)}, "does not name a file"),
    ],
)
def test_unusable_model_is_refused_before_its_weights_are_fetched(
    hub, fetch, mirror, files, advice
):
    hub.mirror = mirror
    hub.publish(files)
    assert_refused(fetch(), MODEL, advice)
    assert not [r for r in hub.requests if r.method == "GET" and r.path.endswith(".safetensors")]


@pytest.mark.parametrize("header", ["X-Repo-Commit", "X-Linked-Etag"])
@pytest.mark.parametrize("value", ["../../../outside", ""])
def test_names_from_the_hub_cannot_leave_the_cache(hub, fetch, tmp_path, header, value):
    hub.forged_headers = {header: value}
    assert fetch().code == "UNAVAILABLE"
    assert not any(tmp_path.iterdir())
