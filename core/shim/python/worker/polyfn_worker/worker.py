"""Reads the shim's frames on the main thread, and runs invocations on other threads."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from . import channel
from .dapr import Context, Dapr
from .event import Event
from .eventloop import EventLoop
from .load import describe_load_error, load_handler
from .reply import Reply, log_error
from .services import Services

_DEFAULT_THREADS = 50


class Worker:
    def __init__(self) -> None:
        self._channel = channel.Channel()
        self._services = Services(self._channel)
        self._loop = EventLoop()
        self._replies: dict[int, Reply] = {}
        self._queue: SimpleQueue[tuple[Reply, bytes]] = SimpleQueue()
        self._thread_count = 0
        self._max_threads = _DEFAULT_THREADS
        self._main: Callable[..., Any]
        self._context = Context({}, Dapr(self._services, lambda: None))
        self._has_sidecar = False

    def serve(self) -> None:
        # Unlike the default SIGTERM action, sys.exit runs the handler's atexit hooks.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        for kind, frame_id, payload in self._channel.read_frames():
            if kind == channel.INVOKE:
                self._enqueue_invocation(frame_id, payload)
            elif kind == channel.PING:
                self._loop.run_when_idle(lambda: self._channel.send(channel.PONG, 0))
            elif kind == channel.RESULT:
                self._services.on_result(frame_id, json.loads(payload))
            elif kind == channel.LOAD:
                self._load(json.loads(payload))
            elif (reply := self._replies.get(frame_id)) is None:
                continue
            elif kind == channel.ACK:
                reply.acknowledge(int.from_bytes(payload))
            else:
                reply.cancel(expired=kind == channel.EXPIRE)

    def _load(self, request: dict[str, Any]) -> None:
        function = request["function"]
        metadata = {
            "function-name": function["name"],
            "namespace": function["namespace"],
            "runtime": function["runtime"],
            "timeout": function["timeout"],
            "body-size-limit": function["maxBodyBytes"],
            "memory-limit": function["memoryBytes"] or None,
        }
        self._context = Context(metadata, self._context.dapr)
        self._has_sidecar = function["dapr"]
        self._services.tracing = function["tracing"]
        try:
            os.environ.update(request.get("env", {}))
            self._max_threads = max(1, int(os.environ.get("CHERRYPY_NUMTHREADS") or _DEFAULT_THREADS))
            self._main = load_handler(request["dir"])
        except BaseException as error:  # noqa: BLE001 - SystemExit during the import is also a load error.
            log_error(error)
            cause = describe_load_error(error, request["dir"])
            self._channel.send(channel.LOADED, 0, cause.encode(errors="replace"))
        else:
            self._channel.send(channel.LOADED, 0)

    def _enqueue_invocation(self, frame_id: int, payload: bytes) -> None:
        self._queue.put((Reply(self._channel, frame_id, self._replies), payload))
        if self._thread_count < len(self._replies) and self._thread_count < self._max_threads:
            self._thread_count += 1
            threading.Thread(
                target=self._run_invocations, name=f"polyfn-call-{self._thread_count}", daemon=True
            ).start()

    def _run_invocations(self) -> None:
        while True:
            self._invoke_handler(*self._queue.get())

    def _invoke_handler(self, reply: Reply, payload: bytes) -> None:
        if reply.expired:
            reply.send_failure()
            return
        try:
            event, context = Event(payload, reply, self._services), self._context
            if self._has_sidecar:
                context = Context(context, Dapr(self._services, event.tracer.traceparent))
            result = self._main(event, context)
            if hasattr(type(result), "__await__"):
                self._loop.send_async_result(reply, result)
            elif (stream := reply.send_result(result)) is None:
                return
            elif hasattr(stream, "__aiter__"):
                self._loop.send_async_result(reply, stream)
            else:
                reply.send_stream(stream)
        except BaseException as error:  # noqa: BLE001 - Any exception from a handler fails only its invocation.
            reply.fail(error)
