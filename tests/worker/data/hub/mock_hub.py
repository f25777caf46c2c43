"""The part of the Hugging Face hub that serves files."""

import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import quote, unquote

MODEL = "org/model"
OLD_NAME = "model"


class Request(NamedTuple):
    method: str
    path: str
    authorization: str | None
    to_storage: bool


def is_large(name):
    return name.endswith(".safetensors")


def etag(name, content):
    if is_large(name):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


class MockHub:
    """Holds MODEL. Like the hub, it redirects to a second server for large files, and within itself
    for small files and for OLD_NAME. As a `mirror` it serves all directly, without error codes."""

    def __init__(self):
        self.url = self.storage_url = None
        self.commits = {}
        self.refs = {}
        self.requests = []
        self.mirror = False
        self.gate_token = None
        self.outage_status = None
        self.forged_headers = {}
        self.tamper = lambda name, content: content
        # Large files pause halfway while this is clear.
        self.flowing = threading.Event()
        self.flowing.set()
        self.hang_up_halfway = False

    def publish(self, files, ref="main"):
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[commit] = files
        self.refs[ref] = commit
        return commit

    def downloads(self):
        return [request for request in self.requests if request.to_storage]

    def handler(self, is_storage):
        return type("Handler", (Handler,), {"hub": self, "is_storage": is_storage})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    hub: MockHub
    is_storage: bool

    def do_GET(self):
        hub = self.hub
        authorization = self.headers["Authorization"]
        hub.requests.append(Request(self.command, self.path, authorization, self.is_storage))
        if hub.outage_status:
            return self.answer(hub.outage_status)
        if self.path.startswith("/content/"):
            commit, name = unquote(self.path).split("/", 3)[2:]
            return self.send_file(commit, name)
        if self.path.startswith(f"/{OLD_NAME}/"):
            return self.answer(307, {"Location": f"/org{self.path}"})
        if not self.path.startswith(f"/{MODEL}/resolve/"):
            return self.refuse(401, "RepoNotFound")
        if hub.gate_token and authorization != f"Bearer {hub.gate_token}":
            return self.refuse(403 if authorization else 401, "GatedRepo")
        return self.resolve(*map(unquote, self.path.split("/", 5)[4:]))

    do_HEAD = do_GET

    def resolve(self, revision, name):
        commit = self.hub.refs.get(revision, revision)
        if commit not in self.hub.commits:
            return self.refuse(404, "RevisionNotFound")
        if name not in self.hub.commits[commit]:
            return self.refuse(404, "EntryNotFound", {"X-Repo-Commit": commit})
        if self.hub.mirror:
            return self.send_file(commit, name)
        content = self.hub.commits[commit][name]
        path = f"/content/{commit}/{quote(name)}"
        headers = {"X-Repo-Commit": commit, "X-Linked-Etag": f'"{etag(name, content)}"'}
        if not is_large(name):
            return self.answer(307, headers | {"Location": path})
        location = self.hub.storage_url + path
        return self.answer(302, headers | {"Location": location, "X-Linked-Size": len(content)})

    def send_file(self, commit, name):
        content = self.hub.commits[commit][name]
        headers = {"X-Repo-Commit": commit, "ETag": f'W/"{etag(name, content)}"'}
        if self.command == "HEAD":
            return self.answer(200, headers, content)
        content = self.hub.tamper(name, content)
        if not is_large(name):
            return self.answer(200, headers, content)
        self.send_head(200, headers, len(content))
        half = len(content) // 2
        self.wfile.write(content[:half])
        self.hub.flowing.wait()
        if self.hub.hang_up_halfway:
            self.close_connection = True
        else:
            self.wfile.write(content[half:])
        return None

    def refuse(self, status, code, headers=None):
        if self.hub.mirror:
            self.answer(404)
        else:
            echo = {"X-Error-Code": code, "X-Error-Message": self.headers["Authorization"]}
            self.answer(status, echo | (headers or {}))

    def answer(self, status, headers=None, body=b"Not the file"):
        self.send_head(status, headers or {}, len(body))
        if self.command == "GET":
            self.wfile.write(body)

    def send_head(self, status, headers, length):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length} | self.hub.forged_headers).items():
            self.send_header(name, value)
        self.end_headers()

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass
