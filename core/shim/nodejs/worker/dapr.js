"use strict";

const { toDataMembers } = require("./values.js");

/** @typedef {{method?: string, metadata?: Record<string, unknown>}} Options */

/**
 * Returns `context.dapr`. The shim sends the requests to the sidecar.
 * @param {import("./services.js").Services} services
 * @param {() => string | undefined} traceparent
 */
function createDaprClient(services, traceparent) {
  /** @type {(name: string, target: string, key: string, data?: unknown, options?: Options) => Promise<any>} */
  const runOperation = async (name, target, key, data, { method, metadata = {} } = {}) => {
    const strings = Object.fromEntries(Object.entries(metadata).map(([item, value]) => [item, String(value)]));
    const dapr = { name, target, key: String(key ?? ""), method, metadata: strings, ...toDataMembers(data) };
    return (await services.sendRequest({ dapr, traceparent: traceparent() })).data;
  };
  return {
    /** @type {(appId: string, path: string, data?: unknown, options?: Options) => Promise<any>} */
    invoke: (appId, path, data, options) => runOperation("invoke", appId, path, data, options),
    /** @type {(pubsub: string, topic: string, data: unknown, options?: Options) => Promise<void>} */
    publish: (pubsub, topic, data, options) => runOperation("publish", pubsub, topic, data, options),
    /** @type {(store: string, key: string, value: unknown, options?: Options) => Promise<void>} */
    saveState: (store, key, value, options) => runOperation("saveState", store, key, value, options),
    /** @type {(store: string, key: string, options?: Options) => Promise<any>} */
    getState: (store, key, options) => runOperation("getState", store, key, undefined, options),
    /** @type {(store: string, key: string, options?: Options) => Promise<void>} */
    deleteState: (store, key, options) => runOperation("deleteState", store, key, undefined, options),
    /** @type {(store: string, name: string, options?: Options) => Promise<Record<string, string>>} */
    getSecret: (store, name, options) => runOperation("getSecret", store, name, undefined, options),
  };
}

module.exports = { createDaprClient };
