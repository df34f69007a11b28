"""Saving the healthy records of a protobuf request that the parser refuses as a whole.

One string that is not UTF-8, or one value nested too deeply, fails the entire message. So the request is read again
with a looser schema, in which strings and records are plain bytes, and each record is then tried alone.
"""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

_RECORD_FIELDS = ("spans", "log_records")


def salvage(body: bytes, request: Any) -> int:
    """Fill `request` from `body`, and count the records lost. Raises DecodeError if there is nothing to save."""
    saved: list[bool] = []
    _copy(_loose(request.DESCRIPTOR).FromString(body), request, saved)
    if not any(saved):
        raise DecodeError
    return saved.count(False)


def _copy(loose: Any, strict: Any, saved: list[bool]) -> None:
    strict.SetInParent()
    for loose_field, value in loose.ListFields():
        field = strict.DESCRIPTOR.fields_by_name[loose_field.name]
        target = getattr(strict, field.name)
        if field.name in _RECORD_FIELDS:
            saved += [_add_record(record, target, field.message_type) for record in value]
        elif field.message_type:
            for item in value if field.is_repeated else [value]:
                _copy(item, target.add() if field.is_repeated else target, saved)
        elif not field.is_repeated:
            setattr(strict, field.name, value.decode(errors="replace") if field.type == field.TYPE_STRING else value)


def _add_record(record: bytes, records: Any, descriptor: Any) -> bool:
    try:
        _copy(_loose(descriptor).FromString(record), records.add(), [])
    except DecodeError:
        return False
    return True


@cache
def _loose(descriptor: Any) -> Any:
    pool = descriptor_pool.DescriptorPool()
    _add_loose_file(descriptor.file, pool, set())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(descriptor.full_name))


def _add_loose_file(file: Any, pool: Any, added: set[str]) -> None:
    added.add(file.name)
    for dependency in file.dependencies:
        if dependency.name not in added:
            _add_loose_file(dependency, pool, added)
    schema = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    for outer in schema.message_type:
        for message in (outer, *outer.nested_type):
            for field in message.field:
                if field.type == field.TYPE_STRING or field.name in _RECORD_FIELDS:
                    field.type = field.TYPE_BYTES
                    field.ClearField("type_name")
    pool.Add(schema)
