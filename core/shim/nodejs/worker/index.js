"use strict";
// The Node.js worker: it loads the handler and invokes it for each request that the shim sends.

const { Channel, Kind } = require("./channel.js");
const { createDaprClient } = require("./dapr.js");
const { FunctionEvent } = require("./event.js");
const { describeLoadError, loadHandler } = require("./load.js");
const { Reply } = require("./reply.js");
const { Services } = require("./services.js");

/**
 * @typedef {object} LoadRequest
 * @property {string} dir
 * @property {Record<string, string>} [env]
 * @property {{name: string, namespace: string, runtime: string, timeout: number,
 *   maxBodyBytes: number, tracing: boolean, dapr: boolean}} function
 */

const channel = new Channel(handleFrame);
const services = new Services(channel);
/** @type {Map<number, Reply>} */
const replies = new Map();

/** @type {Function} */
let main;
/** @type {object} */
let context;
let hasSidecar = false;

/**
 * @param {number} kind
 * @param {number} id
 * @param {Buffer} payload
 */
function handleFrame(kind, id, payload) {
  switch (kind) {
    case Kind.invoke:
      return invokeHandler(id, payload);
    case Kind.ack:
      return replies.get(id)?.acknowledge(payload.readUInt32BE(0));
    case Kind.cancel:
      return replies.get(id)?.cancel();
    case Kind.expire:
      return replies.get(id)?.expire();
    case Kind.ping:
      return channel.send(Kind.pong, id);
    case Kind.result:
      return services.onResult(id, JSON.parse(payload.toString()));
    case Kind.load:
      return handleLoad(JSON.parse(payload.toString()));
  }
}

/** @param {LoadRequest} request */
async function handleLoad({ dir, env, function: fn }) {
  context = {
    "function-name": fn.name,
    namespace: fn.namespace,
    runtime: fn.runtime,
    timeout: fn.timeout,
    "body-size-limit": fn.maxBodyBytes / 2 ** 20,
  };
  context = withDapr(() => undefined);
  hasSidecar = fn.dapr;
  services.tracing = fn.tracing;
  try {
    Object.assign(process.env, env);
    process.chdir(dir);
    main = await loadHandler(dir);
    channel.send(Kind.loaded, 0);
  } catch (error) {
    console.error(error);
    channel.send(Kind.loaded, 0, describeLoadError(error, dir));
  }
}

/**
 * @param {number} id
 * @param {Buffer} payload
 */
function invokeHandler(id, payload) {
  const reply = new Reply(channel, id, replies);
  try {
    const event = new FunctionEvent(payload, reply, services);
    const result = main(event, hasSidecar ? withDapr(() => event.tracer.traceparent()) : context, reply.callback);
    if (typeof result?.then === "function") {
      result.then(
        (/** @type {unknown} */ value) => reply.sendResult(value, true),
        (/** @type {unknown} */ error) => reply.fail(error),
      );
    } else {
      reply.sendResult(result, false);
    }
  } catch (error) {
    reply.fail(error);
  }
}

/**
 * Returns the context with a Dapr client, which is not enumerable so that the context stays serializable.
 * @param {() => string | undefined} traceparent
 */
function withDapr(traceparent) {
  return Object.defineProperty({ ...context }, "dapr", { value: createDaprClient(services, traceparent) });
}

// An error in one invocation's timer or unhandled promise must not terminate the other invocations.
process.on("uncaughtException", (error) => console.error("Uncaught error:", error));
