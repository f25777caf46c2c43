"""A Python client of the gRPC API, generated from the .proto files as docs/service.md says."""

import base64
import hashlib
import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import grpc
from google.protobuf import json_format, message_factory

PROTO = Path(__file__).parents[1] / "proto"


def generate(folder):
    """Returns each method's descriptor and the class of its stub, by the method's name."""
    files = sorted(PROTO.glob("erode/v1/*.proto"))
    plugin = f"--plugin=protoc-gen-grpc={shutil.which('grpc_python_plugin')}"
    outputs = [f"--python_out={folder}", f"--grpc_out={folder}"]
    subprocess.run(["protoc", f"-I{PROTO}", plugin, *outputs, *files], check=True)
    sys.path.append(str(folder))
    methods = {}
    for file in files:
        messages = importlib.import_module(f"erode.v1.{file.stem}_pb2")
        stubs = importlib.import_module(f"erode.v1.{file.stem}_pb2_grpc")
        for name, service in messages.DESCRIPTOR.services_by_name.items():
            for method in service.methods:
                methods[method.name] = (method, getattr(stubs, f"{name}Stub"))
    return methods


class Api:
    """Calls with one token, or with none. Requests and responses are dictionaries."""

    def __init__(self, methods, address, ca_file, token=None):
        self.methods = methods
        trust = grpc.ssl_channel_credentials(ca_file.read_bytes())
        self.channel = grpc.secure_channel(address, trust, [("grpc.enable_http_proxy", 0)])
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def start(self, name, /, **fields):
        method, stub = self.methods[name]
        request = message_factory.GetMessageClass(method.input_type)()
        json_format.ParseDict(fields, request)
        sent = iter([request]) if method.client_streaming else request
        return getattr(stub(self.channel), name)(sent, metadata=self.metadata, timeout=60)

    def __call__(self, name, /, **fields):
        """The response, or a list of them from a stream."""
        answer = self.start(name, **fields)
        streamed = self.methods[name][0].server_streaming
        answers = [
            json_format.MessageToDict(each, preserving_proto_field_name=True)
            for each in (answer if streamed else [answer])
        ]
        return answers if streamed else answers[0]

    def code(self, name, /, **fields):
        """The name of the status that a call ends with."""
        try:
            self(name, **fields)
        except grpc.RpcError as error:
            return error.code().name
        return "OK"

    def upload(self, content, **fields):
        digest = hashlib.sha256(content).hexdigest()
        self("UploadBlob", digest=digest, content=base64.b64encode(content).decode(), **fields)
        return digest
