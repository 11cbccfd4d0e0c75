"use strict";

const querystring = require("node:querystring");
const { Request, Response } = require("./express.js");
const { Tracer } = require("./tracer.js");
const { toDataMembers, decode } = require("./values.js");

/** @typedef {import("./reply.js").Reply} Reply */

const HEAD_OFFSET = 17;
const NO_BYTES = Buffer.alloc(0);
/** The attributes also exposed without the `ce-` prefix. The allowlist protects keys such as `method` and `headers`. */
const BARE_ATTRIBUTES = new Set([
  "id", "source", "type", "specversion", "time", "subject", "datacontenttype", "dataschema", "eventtypeversion",
]);

/** A handler's first argument. Its helpers are getters, so that they can be destructured. */
class FunctionEvent {
  #reply;
  #services;
  /** @type {Tracer | undefined} */
  #tracer;

  /**
   * @param {Buffer} frame
   * @param {Reply} reply
   * @param {import("./services.js").Services} services
   */
  constructor(frame, reply, services) {
    this.#reply = reply;
    this.#services = services;

    const extrasOffset = HEAD_OFFSET + frame.readUInt32BE(1);
    const bodyOffset = extrasOffset + frame.readUInt32BE(5);
    const bodyEnd = bodyOffset + frame.readUInt32BE(9);
    const head = frame.toString("latin1", HEAD_OFFSET, extrasOffset).split("\n");
    const target = head[1];
    const queryIndex = target.indexOf("?");

    this.method = head[0];
    this.path = queryIndex < 0 ? target : target.slice(0, queryIndex);
    this.query = queryIndex < 0 ? {} : { ...querystring.parse(target.slice(queryIndex + 1), "&", "=", { maxKeys: 0 }) };
    /** @type {Record<string, string>} */
    this.headers = {};
    for (let i = 3; i < head.length; i += 2) this.headers[head[i]] = head[i + 1];
    this.rawBody = bodyOffset === bodyEnd ? NO_BYTES : frame.subarray(bodyOffset, bodyEnd);
    this.data = decode(frame[0], frame, bodyOffset + frame.readUInt32BE(13));
    this.body = this.data;
    /** @type {{field: string, filename: string, contentType: string, data: Buffer}[]} */
    this.files = [];
    this.extensions = new Extensions(this, reply, target, head[2]);
    if (extrasOffset < bodyOffset) this.#addExtras(JSON.parse(frame.toString("utf8", extrasOffset, bodyOffset)));
  }

  /** @param {{attributes?: object, files?: any[]}} extras */
  #addExtras({ attributes = {}, files = [] }) {
    const event = /** @type {Record<string, unknown>} */ (this);
    for (const [name, value] of Object.entries(attributes)) {
      event[`ce-${name}`] = value;
      if (BARE_ATTRIBUTES.has(name)) event[name] = value;
    }
    this.files = files.map(({ start, end, ...file }) => ({ ...file, data: this.rawBody.subarray(start, end) }));
  }

  get signal() {
    return this.#reply.signal;
  }

  get tracer() {
    return (this.#tracer ??= new Tracer(this.#services, this.headers.traceparent));
  }

  get setResponseStatus() {
    return (/** @type {number} */ status) => void (this.#reply.status = status);
  }

  get setResponseHeader() {
    return (/** @type {string} */ name, /** @type {unknown} */ value) => this.#reply.setHeaders({ [name]: value });
  }

  get setResponseContentType() {
    return (/** @type {string} */ type) => this.setResponseHeader("content-type", type);
  }

  /** @returns {(type: string, source: string, data?: unknown, attributes?: object) => Promise<{status: number}>} */
  get emitCloudEvent() {
    return (type, source, data, attributes) => this.publishCloudEvent({ type, source, ...toDataMembers(data), ...attributes });
  }

  /** @returns {(event: object) => Promise<{status: number}>} */
  get publishCloudEvent() {
    return (event) => this.#services.sendRequest({ event, traceparent: this.tracer.traceparent() });
  }

  /** @returns {(id: string, type: string, data?: unknown) => object} */
  get buildResponseCloudEvent() {
    const { source, specversion, eventtypeversion } = /** @type {Record<string, unknown>} */ (this);
    return (id, type, data) => ({ id, type, source, specversion, eventtypeversion, ...toDataMembers(data) });
  }
}

/** Creates the Express-compatible request and response on first use. */
class Extensions {
  #event;
  #reply;
  #target;
  #peer;
  /** @type {Request | undefined} */
  #request;

  /**
   * @param {FunctionEvent} event
   * @param {Reply} reply
   * @param {string} target
   * @param {string} peer
   */
  constructor(event, reply, target, peer) {
    this.#event = event;
    this.#reply = reply;
    this.#target = target;
    this.#peer = peer;
  }

  get request() {
    return (this.#request ??= new Request(this.#event, this.#target, this.#peer));
  }

  get response() {
    return (this.#reply.response ??= new Response(this.#reply));
  }
}

exports.FunctionEvent = FunctionEvent;
