"""Exchanges frames with the shim. The Go package core/shim/worker defines the protocol."""

import os
import struct
import threading
from collections.abc import Iterator
from queue import SimpleQueue

LOAD, INVOKE, CANCEL, EXPIRE, ACK, PING, RESULT = range(1, 8)
LOADED, RESPONSE, START, CHUNK, END, FAIL, PONG, SPAN, REQUEST = range(11, 20)

NONE, BYTES, TEXT, JSON, JSON_LINES = range(5)

_SOCKET = 3
_HEADER = struct.Struct(">IIB")


class Channel:
    """The connection to the shim. send is thread-safe; one writer thread batches frames into each system call."""

    def __init__(self) -> None:
        os.set_inheritable(_SOCKET, False)
        self._send_queue: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._write_frames, name="polyfn-writer", daemon=True).start()

    def send(self, kind: int, frame_id: int, payload: bytes = b"") -> None:
        self._send_queue.put(_HEADER.pack(len(payload), frame_id, kind) + payload)

    def read_frames(self) -> Iterator[tuple[int, int, bytes]]:
        """Yield each frame's kind, id and payload until the shim closes the socket."""
        with open(_SOCKET, "rb", buffering=64 * 1024, closefd=False) as socket:
            while len(header := socket.read(_HEADER.size)) == _HEADER.size:
                size, frame_id, kind = _HEADER.unpack(header)
                yield kind, frame_id, socket.read(size)

    def _write_frames(self) -> None:
        with open(_SOCKET, "wb", buffering=64 * 1024, closefd=False) as socket:
            while True:
                socket.write(self._send_queue.get())
                if self._send_queue.empty():
                    socket.flush()
