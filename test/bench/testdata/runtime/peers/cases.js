const { Readable } = require("node:stream");

const chunk = "x".repeat(100);

const cases = {
  "/": () => "Hello World!",
  "/bytes": (_, body) => body,
  "/json": (_, body) => JSON.stringify(JSON.parse(body)),
  "/event": (request, body) => `${request.headers["ce-type"]} ${JSON.parse(body).length}`,
  "/request": (request) => request.headers.host,
};

require("node:http")
  .createServer((request, response) => {
    if (request.url === "/stream") return Readable.from(Array(100).fill(chunk)).pipe(response);
    const parts = [];
    request.on("data", (part) => parts.push(part));
    request.on("end", () => response.end(cases[request.url](request, Buffer.concat(parts))));
  })
  .listen(Number(process.env.PORT), "127.0.0.1");
