const chunk = "x".repeat(100);

const cases = {
  "/": () => "Hello World!",
  "/bytes": (event) => event.data,
  "/json": (event) => event.data,
  "/event": (event) => `${event.type} ${event.data.length}`,
  "/request": (event) => event.extensions.request.get("Host"),
  *"/stream"() {
    for (let i = 0; i < 100; i++) yield chunk;
  },
};

exports.main = (event) => cases[event.path](event);
