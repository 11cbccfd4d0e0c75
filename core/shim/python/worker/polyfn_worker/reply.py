"""Encodes a handler's return value as frames."""

import struct
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import channel
from .containers import Headers
from .values import encode, encode_head, is_response, is_stream

_WINDOW_BYTES = 256 * 1024  # The maximum number of unacknowledged bytes of a stream.
_FILE_CHUNK_BYTES = 64 * 1024
_FIRST_PART = struct.Struct(">BHI")


def log_error(error: BaseException) -> None:
    import traceback

    sys.stderr.write("".join(traceback.format_exception(error)))


class Reply:
    """The response to one invocation. The main thread calls acknowledge and cancel; a handler thread sends it."""

    status: Any = 200
    cancelled = False
    expired = False
    interrupt: Callable[[], object] | None = None  # Stops an async handler.
    on_progress: Callable[[], object] | None = None  # Resumes a stream that is blocked by flow control.

    _headers: Headers | None = None
    _started = False
    _sent_bytes = 0
    _acknowledged_bytes = 0

    def __init__(self, shim_channel: channel.Channel, invocation_id: int, open_replies: dict[int, "Reply"]) -> None:
        self._channel = shim_channel
        self._id = invocation_id
        self._open_replies = open_replies
        open_replies[invocation_id] = self

    @property
    def headers(self) -> Headers:
        if self._headers is None:
            self._headers = Headers()
        return self._headers

    def send_result(self, value: Any) -> Any:
        """Send value as the response and return None. If the body is a stream, return it unsent."""
        if is_response(value):
            self.status = value["statusCode"]
            if headers := value.get("headers"):
                self.headers.update(headers)
            value = value.get("body")
        elif _is_bottle_response(value):
            self.status = value.status_code
            for name in value.headers:
                self.headers[name] = value.headers.getall(name)
            for name, text in value.headerlist:
                if name == "Set-Cookie" and text not in self.headers.get(name, []):
                    self.headers.append(name, text)
            value = value.body
        if is_stream(value):
            return value
        self._send_final_frame(channel.RESPONSE, self._encode_first_part(*encode(value)))
        return None

    def send_stream(self, source: Any) -> None:
        capacity = threading.Event()
        self.on_progress = capacity.set
        try:
            for chunk in _read_chunks(source) if hasattr(source, "read") else source:
                self.write(chunk)
                while self.is_window_full():
                    capacity.wait()
                    capacity.clear()
                if self.cancelled:
                    break
        finally:
            if hasattr(source, "close"):
                source.close()
        self.end()

    def write(self, chunk: Any) -> None:
        body_format, body = encode(chunk)
        if body_format == channel.JSON:
            body_format, body = channel.JSON_LINES, body + b"\n"
        self._sent_bytes += len(body)
        if self._started:
            self._channel.send(channel.CHUNK, self._id, body)
        else:
            self._channel.send(channel.START, self._id, self._encode_first_part(body_format, body))
            self._started = True

    def is_window_full(self) -> bool:
        return self._sent_bytes - self._acknowledged_bytes >= _WINDOW_BYTES and not self.cancelled

    def end(self) -> None:
        if self._started:
            self._send_final_frame(channel.END)
        else:
            self.send_result(None)

    def fail(self, error: BaseException) -> None:
        if _is_bottle_response(error) and not self._started:
            try:
                if (stream := self.send_result(error)) is not None:
                    self.send_stream(stream)
            except Exception as unsendable:  # noqa: BLE001 - send_failure logs the exception.
                error = unsendable
            else:
                return
        self.send_failure(error)

    def send_failure(self, error: BaseException | None = None) -> None:
        try:
            if error is not None:
                log_error(error)
        finally:
            self._send_final_frame(channel.FAIL)

    def acknowledge(self, size: int) -> None:
        self._acknowledged_bytes += size
        if self.on_progress is not None:
            self.on_progress()

    def cancel(self, *, expired: bool) -> None:
        """Stop a stream whose client has disconnected, and any async handler that has timed out."""
        self.cancelled = True
        self.expired |= expired
        self.acknowledge(0)
        if (interrupt := self.interrupt) is not None and (expired or self._started):
            interrupt()

    def _encode_first_part(self, body_format: int, body: bytes) -> bytes:
        status = self.status if isinstance(self.status, int) else int(str(self.status).split()[0])
        if not 200 <= status <= 599:  # noqa: PLR2004
            raise ValueError(f"the response status {status} is not between 200 and 599")
        head = encode_head(self._headers) if self._headers else b""
        return _FIRST_PART.pack(body_format, status, len(head)) + head + body

    def _send_final_frame(self, kind: int, payload: bytes = b"") -> None:
        if self._open_replies.pop(self._id, None) is not None:
            self._channel.send(kind, self._id, payload)


def _is_bottle_response(value: Any) -> bool:
    """Report whether value is a Bottle response, as Kyma handlers return or raise, without importing bottle."""
    return isinstance(value, getattr(sys.modules.get("bottle"), "BaseResponse", ()))


def _read_chunks(file: Any) -> Iterator[Any]:
    read = getattr(file, "read1", file.read)  # read1 returns the available bytes of a pipe, without waiting for more.
    while chunk := read(_FILE_CHUNK_BYTES):
        yield chunk
