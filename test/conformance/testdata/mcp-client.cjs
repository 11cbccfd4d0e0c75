// Starts the MCP server given by its arguments, with the official TypeScript client, and sends the
// tool calls that it reads as JSON from standard input. It prints the server's tools and each result.
const { readFileSync } = require("node:fs");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main() {
  const [command, ...args] = process.argv.slice(2);
  const client = new Client({ name: "conformance", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  // Once it has listed the tools, the client checks every result against its tool's output schema.
  const { tools } = await client.listTools();
  const results = [];
  for (const call of JSON.parse(readFileSync(0, "utf8"))) {
    results.push(await client.callTool(call).catch((error) => ({ isError: true, content: [{ text: error.message }] })));
  }
  await client.close();
  console.log(JSON.stringify({ tools, results }));
}

main();
