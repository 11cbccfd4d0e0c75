"""Runs async handlers on one event loop, which is started by the first async invocation."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .reply import Reply

if TYPE_CHECKING:
    import asyncio


class EventLoop:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def run_when_idle(self, action: Callable[[], None]) -> None:
        """Schedule action on the event loop, or call it immediately if the loop has not started."""
        if self._loop is None:
            action()
        else:
            self._loop.call_soon_threadsafe(action)

    def send_async_result(self, reply: Reply, pending: Any) -> None:
        """Send the result of an awaitable, or the chunks of an async iterable."""
        import asyncio

        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, name="polyfn-asyncio", daemon=True).start()
        asyncio.run_coroutine_threadsafe(_send_async_result(reply, pending), self._loop)


async def _send_async_result(reply: Reply, pending: Any) -> None:
    import asyncio

    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    if task is not None:
        reply.interrupt = lambda: loop.call_soon_threadsafe(task.cancel)
    try:
        stream = reply.send_result(await pending) if hasattr(pending, "__await__") else pending
        if hasattr(stream, "__aiter__"):
            await _send_stream(reply, stream)
        elif stream is not None:
            reply.interrupt = None  # A thread cannot be interrupted, and must not be reported as canceled.
            await asyncio.to_thread(reply.send_stream, stream)
    except BaseException as error:  # noqa: BLE001 - Any exception from a handler fails only its invocation.
        if isinstance(error, asyncio.CancelledError) and reply.cancelled:
            reply.send_failure()
        else:
            reply.fail(error)


async def _send_stream(reply: Reply, chunks: Any) -> None:
    import asyncio

    loop, capacity = asyncio.get_running_loop(), asyncio.Event()
    reply.on_progress = lambda: loop.call_soon_threadsafe(capacity.set)
    try:
        async for chunk in chunks:
            reply.write(chunk)
            while reply.is_window_full():
                await capacity.wait()
                capacity.clear()
            if reply.cancelled:
                break
    finally:
        if hasattr(chunks, "aclose"):
            await chunks.aclose()
    reply.end()
