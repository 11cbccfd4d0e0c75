"""Converts between a handler's values and their wire format."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from . import channel

_RESPONSE_KEYS = {"statusCode", "headers", "body"}
_INVALID_HEADER_CHARACTER = re.compile(r"[^\t\x20-\x7e\x80-\xff]")
_NON_STREAM_TYPES = (str, dict, bytes, list, type(None))


def is_response(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    status = value.get("statusCode")
    return isinstance(status, int) and not isinstance(status, bool) and value.keys() <= _RESPONSE_KEYS


def is_stream(value: Any) -> bool:
    if isinstance(value, _NON_STREAM_TYPES):
        return False
    return isinstance(value, Iterator) or hasattr(type(value), "__aiter__") or hasattr(type(value), "read")


def encode(value: Any) -> tuple[int, bytes]:
    """Return a value's format and bytes."""
    if isinstance(value, str):
        return channel.TEXT, value.encode()
    if value is None:
        return channel.NONE, b""
    if isinstance(value, (bytes, bytearray, memoryview)):
        return channel.BYTES, bytes(value)
    return channel.JSON, to_json(value)


def decode(data_format: int, data: bytes) -> Any:
    if data_format == channel.BYTES:
        return data
    text = data.decode(errors="replace")
    return json.loads(text) if data_format == channel.JSON else text


def to_data_members(data: Any) -> dict[str, Any]:
    """Return data as the members of a structured CloudEvent."""
    if data is None:
        return {}
    if isinstance(data, (bytes, bytearray)):
        return {"datacontenttype": "application/octet-stream", "data_base64": data}
    return {"datacontenttype": "text/plain" if isinstance(data, str) else "application/json", "data": data}


def encode_head(headers: Mapping[str, Any]) -> bytes:
    head = ""
    for name, values in headers.items():
        for value in values if isinstance(values, (list, tuple)) else [values]:
            if value is None:
                continue
            if _INVALID_HEADER_CHARACTER.search(f"{name}{value}"):
                raise ValueError(f"the response header {name!r} has a character that HTTP does not allow")
            head += f"{name}\n{value}\n"
    return head.encode("latin-1")


def _to_serializable(value: Any) -> Any:
    import base64
    import dataclasses
    import decimal
    import uuid

    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return base64.b64encode(value).decode()
    if isinstance(value, (decimal.Decimal, uuid.UUID)):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    for method in ("isoformat", "tolist"):  # These convert datetime and NumPy values, respectively.
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


_encode_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_to_serializable).encode


def to_json(value: Any) -> bytes:
    return _encode_json(value).encode()
