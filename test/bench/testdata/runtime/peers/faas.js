// The runtime behind Knative's Node.js functions.
const { PORT, FUNC_LOG_LEVEL } = process.env;
require("faas-js-runtime").start(async () => "Hello World!", { port: Number(PORT), logLevel: FUNC_LOG_LEVEL });
