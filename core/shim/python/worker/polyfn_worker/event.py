import json
import struct
from collections.abc import Iterator, MutableMapping
from functools import cached_property
from typing import Any

from . import channel
from .bottlelike import Request, Response, parse_query
from .containers import Headers, Namespace
from .reply import Reply
from .services import Services
from .tracer import Tracer
from .values import decode, to_data_members

_PREFIX = struct.Struct(">BIIII")
# The attributes also exposed without the "ce-" prefix. The allowlist protects keys such as "method" and "headers".
_BARE_ATTRIBUTES = frozenset(
    ("id", "source", "type", "specversion", "time", "subject", "datacontenttype", "dataschema", "eventtypeversion")
)
_OPTIONAL_KEYS = _BARE_ATTRIBUTES | {f"ce-{name}" for name in _BARE_ATTRIBUTES} | {"data", "body"}


class Event(MutableMapping[str, Any]):
    """A handler's first argument. It supports event["data"], event.get("data") and event.data.

    The request is decoded on first use. A key that this request lacks, such as
    the data of a GET, reads as None and makes get() return its default.
    """

    def __init__(self, frame: bytes, reply: Reply, services: Services) -> None:
        self._frame = frame
        self._reply = reply
        self._services = services

    @cached_property
    def ceHeaders(self) -> dict[str, Any]:
        """The event's backing dictionary, under Kyma's name for it."""
        frame = self._frame
        data_format, head_size, extras_size, body_size, data_offset = _PREFIX.unpack_from(frame)
        extras_offset = _PREFIX.size + head_size
        body_offset = extras_offset + extras_size
        method, target, peer, *lines = frame[_PREFIX.size : extras_offset].decode("latin-1").split("\n")
        path, _, query = target.partition("?")
        body = frame[body_offset : body_offset + body_size]
        fields: dict[str, Any] = {
            "method": method,
            "path": path,
            "query": _group_by_name(parse_query(query)) if query else {},
            "headers": Headers(zip(lines[::2], lines[1::2], strict=True)),
            "rawBody": body,
            "files": [],
        }
        if data_format != channel.NONE:
            data = frame[body_offset + data_offset :] if data_offset or not body else body
            fields["data"] = fields["body"] = decode(data_format, data)
        if extras_size:
            _add_extras(fields, json.loads(frame[extras_offset:body_offset]))
        fields["extensions"] = Namespace(request=Request(fields.copy(), query, peer), response=Response(self._reply))
        return fields

    def __getitem__(self, key: str) -> Any:
        return self.ceHeaders.get(key) if key in _OPTIONAL_KEYS else self.ceHeaders[key]

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name != "ceHeaders" and (name in _OPTIONAL_KEYS or name in self):
            return self[name]
        raise AttributeError(f"the event has no attribute {name!r}")

    def __setitem__(self, key: str, value: Any) -> None:
        self.ceHeaders[key] = value

    def __delitem__(self, key: str) -> None:
        del self.ceHeaders[key]

    def __contains__(self, key: object) -> bool:
        return key in self.ceHeaders

    def __iter__(self) -> Iterator[str]:
        # Omit "extensions", so that dict(event) and a returned event are serializable.
        return (key for key in self.ceHeaders if key != "extensions")

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def get(self, key: str, default: Any = None) -> Any:
        return self.ceHeaders.get(key, default)

    def pop(self, key: str, *default: Any) -> Any:
        return self.ceHeaders.pop(key, *default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        return self.ceHeaders.setdefault(key, default)

    @property
    def req(self) -> Any:
        return self["extensions"].request

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self._services, self["headers"].get("traceparent"))

    def setResponseStatus(self, status: int) -> None:
        self._reply.status = status

    def setResponseHeader(self, name: str, value: Any) -> None:
        self._reply.headers[name] = value

    def setResponseContentType(self, content_type: str) -> None:
        self.setResponseHeader("content-type", content_type)

    def emitCloudEvent(
        self,
        type: str,  # noqa: A002
        source: str,
        data: Any = None,
        optionalCloudEventAttributes: dict[str, Any] | None = None,
    ) -> None:
        attributes = optionalCloudEventAttributes or {}
        self.publishCloudEvent({"type": type, "source": source, **to_data_members(data), **attributes})

    def publishCloudEvent(self, data: dict[str, Any]) -> None:
        self._services.send_request({"event": data, "traceparent": self.tracer.traceparent()})

    def buildResponseCloudEvent(self, event_id: str, event_type: str, event_data: Any = None) -> dict[str, Any]:
        inherited = {name: self[name] for name in ("source", "specversion", "eventtypeversion") if name in self}
        return {"id": event_id, "type": event_type, **inherited, **to_data_members(event_data)}


def _group_by_name(pairs: list[tuple[str, str]]) -> dict[str, str | list[str]]:
    grouped: dict[str, list[str]] = {}
    for name, value in pairs:
        grouped.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in grouped.items()}


def _add_extras(fields: dict[str, Any], extras: dict[str, Any]) -> None:
    for name, value in extras.get("attributes", {}).items():
        fields[f"ce-{name}"] = value
        if name in _BARE_ATTRIBUTES:
            fields[name] = value
    for file in extras.get("files", []):
        data = fields["rawBody"][file.pop("start") : file.pop("end")]
        fields["files"].append(Namespace(file, data=data))
