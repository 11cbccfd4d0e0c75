// This test handler selects its behavior by request path. handler.py is the Python equivalent.
const fs = require("node:fs");
const { Readable } = require("node:stream");
const { setTimeout: sleep } = require("node:timers/promises");

let invocationCount = 0;
let produced = 0;

async function waitForFile(path) {
  while (!fs.existsSync(path)) await sleep(5);
}

const paths = {
  "/": () => "hello",
  "/pid": () => process.pid,
  "/count": () => ++invocationCount,
  "/env": () => process.env,
  "/context": (_event, context) => context,
  "/echo": (event) => ({ statusCode: 200, headers: { "Content-Type": event.headers["content-type"] }, body: event.rawBody }),
  "/echo-data": (event) => ({ statusCode: 200, headers: { "Content-Type": event.headers["content-type"] }, body: event.data }),
  "/return": (event) => event.data,
  "/bytes": () => new Uint8Array([9, 0, 255, 9]).subarray(1, 3),
  "/nothing": () => console.log("only logs"),
  "/status": (event) => {
    event.setResponseStatus(404);
    event.setResponseHeader("X-Reason", "gone");
    event.setResponseContentType("text/html");
  },
  "/files": (event) => ({ fields: event.data, files: event.files.map((file) => ({ ...file, data: file.data.toString("hex") })) }),
  "/throw": () => {
    throw new Error("the secret cause");
  },
  "/unsendable": () => () => {},
  "/exit": () => process.exit(3),
  "/never": () => new Promise(() => {}),
  "/spin": () => {
    console.log("spinning");
    for (;;);
  },
  "/block": ({ query }) => {
    console.log("blocking");
    while (!fs.existsSync(query.until));
    return "unblocked";
  },
  "/wait": async ({ query }) => {
    console.log("waiting");
    await waitForFile(query.until);
    return "waited";
  },
  async *"/stream"({ query }) {
    yield "one\n";
    await waitForFile(query.until);
    yield "two\n";
  },
  *"/values"() {
    yield { n: 1 };
    yield { n: 2 };
  },
  *"/broken-stream"() {
    yield "one\n";
    throw new Error("midway");
  },
  *"/endless"() {
    try {
      for (;;) {
        produced += 65536;
        yield Buffer.alloc(65536);
      }
    } finally {
      console.log("stream closed");
    }
  },
  "/produced": () => produced,
  "/emit": async ({ emitCloudEvent, data }) => {
    await emitCloudEvent("order.created", "shop", data, { eventtypeversion: "v1" });
    return "emitted";
  },
  "/trace": (event) =>
    event.tracer.startActiveSpan("outer", async (outer) => {
      await sleep(1);
      const inner = event.tracer.startSpan("inner", { attributes: { count: 2, ratio: 0.5, ok: true, tags: ["a"] } });
      inner.recordException(new Error("declined"));
      inner.setStatus({ code: 2, message: "declined" }).end();
      outer.end();
      return event.headers.traceparent;
    }),
  "/dapr": ({ data: [operation, ...args] }, { dapr }) =>
    dapr[operation](...args).then((result) => ({ result: result ?? null }), (error) => ({ error: error.message })),
  "/dapr/late": async ({ query }, { dapr }) => {
    console.log("waiting");
    await waitForFile(query.until);
    return dapr.getSecret("secrets", "password");
  },
  "/dapr/events": ({ data, ...event }) => {
    console.log("delivered", event["ce-topic"], JSON.stringify(data));
    return data;
  },
  "/request": ({ extensions: { request } }) => [request.method, request.path, request.query.a, request.get("X-Name"), request.body],

  "/res/send": ({ extensions: { response } }) => {
    response.status(201).set("X-A", "1").send("a");
    return "ignored";
  },
  "/res/json": ({ extensions: { response } }) => response.append("Set-Cookie", "a=1").append("Set-Cookie", "b=2").json("a"),
  "/res/status": ({ extensions: { response } }) => response.status(404),
  "/res/redirect": ({ extensions: { response } }) => response.redirect("/é"),
  "/res/pipe": async ({ extensions: { response } }) => void Readable.from(["a", "b"]).pipe(response),
  "/res/later": ({ extensions: { response } }) => {
    response.writeHead(202, { "X-A": "1" }).write("a");
    setTimeout(() => response.end("b"), 10);
  },
  "/res/unended": async ({ extensions: { response } }) => void response.write("a"),
  "/callback": (_event, _context, callback) => callback("a", 203, { "X-A": "1" }),
  "/fetch-response": () => new Response("a", { status: 201, headers: { "X-A": "1" } }),
  "/stray-errors": () => {
    Promise.reject(new Error("forgotten"));
    setImmediate(() => paths["/throw"]());
    return "fine";
  },
};

const describeEvent = ({ extensions, rawBody, files, ...event }) => ({ ...event, isBytes: Buffer.isBuffer(event.data) });

module.exports = { main: (event, ...rest) => (paths[event.path] ?? describeEvent)(event, ...rest) };
