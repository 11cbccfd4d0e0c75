"""This test handler selects its behavior by request path. handler.js is the Node.js equivalent."""

import asyncio
import datetime
import io
import itertools
import json
import os
import re
import sys
import time

invocation_counter = itertools.count(1)
produced = 0


def wait_for_file(path):
    while not os.path.exists(path):
        time.sleep(0.005)


def respond(event, body):
    return {"statusCode": 200, "headers": {"Content-Type": event.headers["Content-Type"]}, "body": body}


def set_status(event):
    event.setResponseStatus(404)
    event.setResponseHeader("X-Reason", "gone")
    event["extensions"]["response"].content_type = "text/html"


def throw(event):
    raise RuntimeError("the secret cause")


def spin(event):
    print("spinning")
    re.match(r"(a+)+$", "a" * 64 + "!")  # The backtracking match never releases the GIL.


def wait(event, message, result):
    print(message)
    wait_for_file(event.query["until"])
    return result


def stream(event):
    yield "one\n"
    wait_for_file(event.query["until"])
    yield "two\n"


def broken_stream(event):
    yield "one\n"
    raise RuntimeError("midway")


def stream_endlessly(event):
    global produced
    try:
        while True:
            produced += 65536
            yield bytes(65536)
    finally:
        print("stream closed")


def emit(event):
    event.emitCloudEvent("order.created", "shop", event.data, {"eventtypeversion": "v1"})
    return "emitted"


def trace(event):
    with event.tracer.start_as_current_span("outer"):
        inner = event.tracer.start_span("inner", attributes={"count": 2, "ratio": 0.5, "ok": True, "tags": ["a"]})
        inner.record_exception(RuntimeError("declined"))
        inner.set_status("ERROR", "declined")
        inner.end()
    return event.headers.get("traceparent")


def describe_request(event):
    request = event["extensions"]["request"]
    return [request.method, request.path, request.query.get(key="a"), request.headers.get("X-Name"), request.json]


async def async_result(event):
    await asyncio.sleep(0)
    return {"statusCode": 201, "body": "async"}


async def async_stream(event):
    for word in ("a", "b"):
        await asyncio.sleep(0)
        yield word


async def async_endless(event):
    for chunk in stream_endlessly(event):
        yield chunk


async def async_throw(event):
    throw(event)


def call_dapr(event, context):
    operation, *args = event.data
    options = args.pop() if isinstance(args[-1], dict) and args[-1].keys() & {"method", "metadata"} else {}
    try:
        method = getattr(context.dapr, re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", operation))
        return {"result": method(*args, **options)}
    except RuntimeError as error:
        return {"error": str(error)}


def call_dapr_after_wait(event, context):
    wait(event, "waiting", None)
    return context["dapr"].get_secret("secrets", "password")


def log_delivery(event):
    print(f"delivered {event.get('ce-topic')} {json.dumps(event.data, separators=(',', ':'))}")
    return event.data


WITH_CONTEXT = {"/context": lambda event, context: context, "/dapr": call_dapr, "/dapr/late": call_dapr_after_wait}
PATHS = {
    "/dapr/events": log_delivery,
    "/": lambda event: "hello",
    "/pid": lambda event: os.getpid(),
    "/count": lambda event: next(invocation_counter),
    "/env": lambda event: os.environ,
    "/echo": lambda event: respond(event, event.rawBody),
    "/echo-data": lambda event: respond(event, event.data),
    "/return": lambda event: event["data"],
    "/bytes": lambda event: b"\x00\xff",
    "/nothing": lambda event: print("only logs"),
    "/status": set_status,
    "/files": lambda event: {
        "fields": event.data,
        "files": [{**file, "data": file.data.hex()} for file in event.files],
    },
    "/throw": throw,
    "/unsendable": lambda event: object(),
    "/exit": lambda event: os._exit(3),
    "/never": lambda event: time.sleep(3600),
    "/spin": spin,
    "/block": lambda event: wait(event, "blocking", "unblocked"),
    "/wait": lambda event: wait(event, "waiting", "waited"),
    "/stream": stream,
    "/values": lambda event: ({"n": n} for n in (1, 2)),
    "/broken-stream": broken_stream,
    "/endless": stream_endlessly,
    "/produced": lambda event: produced,
    "/emit": emit,
    "/trace": trace,
    "/request": describe_request,
    "/async": async_result,
    "/async/stream": async_stream,
    "/async/endless": async_endless,
    "/async/throw": async_throw,
    "/async/never": lambda event: asyncio.sleep(3600),
    "/sys-exit": lambda event: sys.exit(1),
    "/file": lambda event: io.BytesIO(b"a\nb"),
    "/rich": lambda event: {"day": datetime.date(2020, 1, 2), "set": {1}, "bytes": b"a"},
    "/nan": lambda event: {"n": float("nan")},
    "/absent": lambda event: [
        event["data"],
        event.data,
        event.get("data", "default"),
        "data" in event,
        event["ce-eventtypeversion"],
    ],
    "/backing": lambda event: [event.ceHeaders.pop("method"), "method" in event, event.req.method],
}


def main(event, context):
    if event.path in WITH_CONTEXT:
        return WITH_CONTEXT[event.path](event, context)
    if event.path in PATHS:
        return PATHS[event.path](event)
    return {**event, "isBytes": isinstance(event.data, bytes)}
