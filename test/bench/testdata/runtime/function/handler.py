CASES = {
    "/": lambda event: "Hello World!",
    "/bytes": lambda event: event.data,
    "/json": lambda event: event.data,
    "/event": lambda event: f"{event.type} {len(event.data)}",
    "/request": lambda event: event.extensions.request.get_header("Host"),
    "/stream": lambda event: ("x" * 100 for _ in range(100)),
}


def main(event, context):
    return CASES[event.path](event)
