"""The operations that the shim performs for a handler."""

import binascii
import itertools
from queue import SimpleQueue
from typing import Any

from . import channel
from .values import decode, to_json


class ServiceError(RuntimeError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status or None


class Services:
    def __init__(self, shim_channel: channel.Channel) -> None:
        self.tracing = False
        self._channel = shim_channel
        self._ids = itertools.count()
        self._pending: dict[int, SimpleQueue[dict[str, Any]]] = {}

    def record_span(self, span: dict[str, Any]) -> None:
        self._channel.send(channel.SPAN, 0, to_json(span))

    def send_request(self, request: dict[str, Any]) -> Any:
        """Request that the shim publish an event or call Dapr. Wait for the result; raise ServiceError on failure."""
        payload = to_json(request)
        request_id = next(self._ids) % 2**32
        pending = self._pending[request_id] = SimpleQueue()
        self._channel.send(channel.REQUEST, request_id, payload)
        result = pending.get()
        if "error" in result:
            raise ServiceError(result["error"], result["status"])
        if result["format"] == channel.NONE:
            return None
        return decode(result["format"], binascii.a2b_base64(result.get("data", "")))

    def on_result(self, request_id: int, result: dict[str, Any]) -> None:
        self._pending.pop(request_id).put(result)
