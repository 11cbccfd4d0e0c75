"use strict";

const { Kind } = require("./channel.js");
const { decode } = require("./values.js");

/** @typedef {{status: number, error?: string, format: number, data?: string}} ServiceResult */

/** The operations that the shim performs for a handler. */
class Services {
  tracing = false;

  #channel;
  #lastID = 0;
  /** @type {Map<number, (result: ServiceResult) => void>} */
  #pending = new Map();

  /** @param {import("./channel.js").Channel} channel */
  constructor(channel) {
    this.#channel = channel;
  }

  /** @param {object} span */
  recordSpan(span) {
    this.#channel.send(Kind.span, 0, JSON.stringify(span));
  }

  /**
   * Requests that the shim publish an event or call Dapr. Rejects on failure.
   * @param {{event?: object, dapr?: object, traceparent: string | undefined}} request
   */
  async sendRequest(request) {
    const id = (this.#lastID = (this.#lastID + 1) >>> 0);
    this.#channel.send(Kind.request, id, JSON.stringify(request));
    /** @type {ServiceResult} */
    const { status, error, format, data = "" } = await new Promise((resolve) => this.#pending.set(id, resolve));
    if (error) throw Object.assign(new Error(error), status ? { response: { status } } : {});
    return { status, data: decode(format, Buffer.from(data, "base64")) };
  }

  /**
   * @param {number} id
   * @param {ServiceResult} result
   */
  onResult(id, result) {
    this.#pending.get(id)?.(result);
    this.#pending.delete(id);
  }
}

exports.Services = Services;
