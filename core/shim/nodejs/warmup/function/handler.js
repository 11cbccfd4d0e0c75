// A warm pod runs this before it loads a Function, so that the first real invocation runs compiled code.
module.exports = {
  /** @param {{data: unknown}} event */
  main: async (event) => ({ statusCode: 200, headers: { "X-Warm-Up": "true" }, body: event.data ?? "warm" }),
};
