import json
import os

import bottle
from bottle import request

CASES = {
    "/": lambda: "Hello World!",
    "/bytes": lambda: request.body.read(),  # noqa: PLW0108 - Each request has its own body.
    "/json": lambda: json.dumps(request.json, separators=(",", ":")),
    "/event": lambda: f"{request.get_header('ce-type')} {len(request.json)}",
    "/request": lambda: request.get_header("Host"),
    "/stream": lambda: ("x" * 100 for _ in range(100)),
}

bottle.BaseRequest.MEMFILE_MAX = 32 << 20
app = bottle.Bottle()
for path, case in CASES.items():
    app.route(path, method="ANY", callback=case)
app.run(
    server="cheroot", host="127.0.0.1", port=int(os.environ["PORT"]), quiet=True, numthreads=50, request_queue_size=128
)
