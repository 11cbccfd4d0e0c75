"""Implements OpenTelemetry's Tracer and Span interfaces. The shim exports the spans."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from .containers import Namespace
from .services import Services

_TRACEPARENT = r"00-([\da-f]{32})-[\da-f]{16}-([\da-f]{2})"

_active: ContextVar["Span | None"] = ContextVar("polyfn_active_span", default=None)


class Tracer:
    def __init__(self, services: Services, traceparent: str | None) -> None:
        self._services = services
        self._invocation_traceparent = traceparent

    def traceparent(self) -> str | None:
        """Return the W3C traceparent header that makes an outgoing request a child of the active span."""
        span = _active.get()
        return span.traceparent() if span else self._invocation_traceparent

    def start_span(
        self,
        name: str,
        context: Mapping[str, Any] | None = None,
        kind: Any = None,
        attributes: Mapping[str, Any] | None = None,
        start_time: int | None = None,
        **_: Any,
    ) -> "Span":
        # set_span_in_context of the OpenTelemetry API stores the span under a generated key.
        parents = [value.traceparent() for value in (context or {}).values() if isinstance(value, Span)]
        span = Span(self._services, parents[0] if parents else self.traceparent(), kind, start_time)
        span.update_name(name)
        span.set_attributes(attributes or {})
        return span

    @contextmanager
    def start_as_current_span(self, name: str, *args: Any, **options: Any) -> Iterator["Span"]:
        with self.start_span(name, *args, **options) as span:
            token = _active.set(span)
            try:
                yield span
            finally:
                _active.reset(token)


class Span:
    def __init__(self, services: Services, parent: str | None, kind: Any, start_time: int | None) -> None:
        match = re.fullmatch(_TRACEPARENT, parent or "")
        self._trace_id, self._flags = match.groups() if match else ("0" * 32, "00")
        self._services = services
        self._parent = parent
        self._recording = services.tracing and int(self._flags, 16) & 1 == 1
        self._data: dict[str, Any] = {
            "parent": parent,
            "id": os.urandom(8).hex(),
            "kind": getattr(kind, "name", "INTERNAL"),
            "start": _to_microseconds(start_time),
            "attributes": {},
            "events": [],
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception):
            self.record_exception(error)
            self.set_status("ERROR", f"{type(error).__name__}: {error}")
        self.end()

    def get_span_context(self) -> Namespace:
        trace_id = int(self._trace_id, 16)
        return Namespace(
            trace_id=trace_id,
            span_id=int(self._data["id"], 16),
            trace_flags=int(self._flags, 16),
            is_valid=trace_id > 0,
        )

    def traceparent(self) -> str | None:
        """Return this span's traceparent, or its parent's if this span is not exported."""
        return f"00-{self._trace_id}-{self._data['id']}-{self._flags}" if self._recording else self._parent

    def is_recording(self) -> bool:
        return self._recording and "end" not in self._data

    def update_name(self, name: str) -> None:
        self._data["name"] = str(name)

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self._data["attributes"].update(_to_json_attributes(attributes))

    def add_event(self, name: str, attributes: Mapping[str, Any] | None = None, timestamp: int | None = None) -> None:
        self._data["events"].append(
            {"name": str(name), "attributes": _to_json_attributes(attributes), "time": _to_microseconds(timestamp)}
        )

    def record_exception(self, exception: BaseException, **_: Any) -> None:
        import traceback

        self.add_event(
            "exception",
            {
                "exception.type": type(exception).__name__,
                "exception.message": str(exception),
                "exception.stacktrace": "".join(traceback.format_exception(exception)),
            },
        )

    def set_status(self, status: Any, description: str | None = None) -> None:
        """Set the span's status. status is a Status, a StatusCode or the name of a StatusCode."""
        code = getattr(status, "status_code", status)
        self._data["status"] = str(getattr(code, "name", code))
        self._data["message"] = str(description or getattr(status, "description", None) or "")

    def end(self, end_time: int | None = None) -> None:
        if self.is_recording():
            self._data["end"] = _to_microseconds(end_time)
            self._services.record_span(self._data)


def _to_microseconds(nanos: int | None) -> int:
    return (nanos or time.time_ns()) // 1000


def _to_json_attributes(attributes: Mapping[str, Any] | None) -> dict[str, Any]:
    """Convert attributes to JSON values, so that an unserializable one does not fail a sampled invocation."""
    return {str(key): _to_json_value(value) for key, value in (attributes or {}).items()}


def _to_json_value(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_to_json_value(item) for item in value]
    is_finite_float = isinstance(value, float) and abs(value) < float("inf")
    return value if is_finite_float or value is None or isinstance(value, (str, int)) else str(value)
