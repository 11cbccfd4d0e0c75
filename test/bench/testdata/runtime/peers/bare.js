require("node:http")
  .createServer((_request, response) => {
    response.setHeader("Content-Type", "text/plain; charset=utf-8");
    response.end("Hello World!");
  })
  .listen(Number(process.env.PORT), "127.0.0.1");
