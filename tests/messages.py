"""erode's protobuf messages as dicts that keep bytes and numbers as they are.

An enum is a number, and a map is a list of {"key": ..., "value": ...}.
"""

import functools
import subprocess

from api import PROTO
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


@functools.cache
def _pool():
    command = ["buf", "build", PROTO, "--as-file-descriptor-set", "--output=-"]
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(command)).file:
        for message in file.message_type:
            for nested in message.nested_type:
                nested.options.ClearField("map_entry")
        pool.Add(file)
    return pool


def describe(kind):
    """The descriptor of a message, given as itself or by name."""
    return _pool().FindMessageTypeByName(f"erode.v1.{kind}") if isinstance(kind, str) else kind


def encode(kind, message):
    return message_factory.GetMessageClass(describe(kind))(**message).SerializeToString()


def _as_dict(message):
    def plain(field, value):
        return _as_dict(value) if field.message_type else value

    return {
        field.name: [plain(field, each) for each in value]
        if field.is_repeated
        else plain(field, value)
        for field, value in message.ListFields()
    }


def decode(kind, data):
    return _as_dict(message_factory.GetMessageClass(describe(kind)).FromString(data))
