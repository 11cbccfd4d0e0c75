"use strict";
// Implements the subset of Express's request and response APIs that handlers written for Kyma use.

const { Readable, Writable } = require("node:stream");

/** @type {Record<string, string>} */
const SHORT_TYPES = { json: "application/json", html: "text/html", text: "text/plain", xml: "application/xml" };

class Request extends Readable {
  /**
   * @param {import("./event.js").FunctionEvent} event
   * @param {string} target
   * @param {string} peer
   */
  constructor(event, target, peer) {
    super();
    this.method = event.method;
    this.url = target;
    this.originalUrl = target;
    this.path = event.path;
    this.query = event.query;
    this.params = {};
    this.headers = event.headers;
    this.rawBody = event.rawBody;
    // Kyma does not parse a multipart body, so its handlers expect the raw bytes.
    this.body = this.is("multipart/") ? event.rawBody : event.data;
    this.ip = peer.replace(/^\[|]?:\d+$/g, "");
    this.hostname = event.headers.host.replace(/:\d+$/, "");
    this.protocol = event.headers["x-forwarded-proto"] ?? "http";
    event.signal.addEventListener("abort", () => this.destroy());
  }

  /** @override */
  _read() {
    if (this.rawBody.length > 0) this.push(this.rawBody);
    this.push(null);
  }

  /** @param {string} name */
  get(name) {
    return this.headers[name.toLowerCase()];
  }

  /** @param {string} name */
  header(name) {
    return this.get(name);
  }

  /** @param {string} type A media type pattern, such as `json`, `text/*` or `image/png`. */
  is(type) {
    return this.headers["content-type"]?.toLowerCase().includes(type.replace("*", "")) ? type : false;
  }
}

class Response extends Writable {
  #reply;

  /** @param {import("./reply.js").Reply} reply */
  constructor(reply) {
    super({ decodeStrings: false });
    this.#reply = reply;
    this.on("pipe", (/** @type {Readable} */ source) => {
      reply.piped = true;
      source.on("error", (error) => reply.fail(error));
    });
    this.on("error", (error) => reply.fail(error));
    reply.signal.addEventListener("abort", () => this.destroy());
  }

  /**
   * @override
   * @param {string | Buffer} chunk
   * @param {BufferEncoding} encoding
   * @param {() => void} done
   */
  _write(chunk, encoding, done) {
    this.#reply.write(decodeChunk(chunk, encoding), done);
  }

  /**
   * @override
   * @param {() => void} done
   */
  _final(done) {
    this.#reply.end();
    done();
  }

  /**
   * @override
   * @param {any[]} args
   */
  end(...args) {
    if (this.writableEnded) return this;
    if (this.#reply.started) return super.end(...args);
    // Send the body in a single frame, so that the shim can set Content-Length.
    const [chunk, encoding] = args.filter((arg) => typeof arg !== "function");
    this.#reply.end(decodeChunk(chunk, encoding));
    return super.end(args.find((arg) => typeof arg === "function"));
  }

  get statusCode() {
    return this.#reply.status;
  }

  set statusCode(status) {
    this.#reply.status = status;
  }

  get headersSent() {
    return this.#reply.started;
  }

  /** @param {number} status */
  status(status) {
    this.statusCode = status;
    return this;
  }

  /**
   * @param {string | object} name
   * @param {unknown} [value]
   */
  set(name, value) {
    this.#reply.setHeaders(typeof name === "string" ? { [name]: value } : name);
    return this;
  }

  /** @param {string} name */
  get(name) {
    return this.#reply.headers.get(name.toLowerCase());
  }

  header = this.set;
  setHeader = this.set;
  getHeader = this.get;

  /** @param {string} name */
  hasHeader(name) {
    return this.get(name) !== undefined;
  }

  /** @param {string} name */
  removeHeader(name) {
    this.#reply.headers.delete(name.toLowerCase());
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  append(name, value) {
    return this.set(name, [this.get(name) ?? [], value].flat());
  }

  /** @param {string} type */
  type(type) {
    return this.set("content-type", SHORT_TYPES[type] ?? type);
  }

  contentType = this.type;

  /**
   * @param {number} status
   * @param {(string | object)[]} rest An optional status text, and headers.
   */
  writeHead(status, ...rest) {
    this.#reply.setHeaders(rest.find((arg) => typeof arg === "object"));
    return this.status(status);
  }

  flushHeaders() {
    if (!this.headersSent) this.write("");
  }

  /** @param {unknown} [body] */
  send(body) {
    return this.end(body);
  }

  /** @param {unknown} value */
  json(value) {
    if (!this.hasHeader("content-type")) this.type("json");
    return this.end(JSON.stringify(value));
  }

  /** @param {number} status */
  sendStatus(status) {
    return this.status(status).end(require("node:http").STATUS_CODES[status]);
  }

  /** @param {[string] | [number, string]} args */
  redirect(...args) {
    const [status, location] = args.length === 1 ? [302, args[0]] : args;
    return this.status(status).set("location", location.replace(/[^\x21-\x7e]+/g, encodeURI)).end();
  }
}

/**
 * @param {unknown} chunk
 * @param {BufferEncoding} [encoding]
 */
function decodeChunk(chunk, encoding = "utf8") {
  return typeof chunk === "string" && encoding !== "utf8" ? Buffer.from(chunk, encoding) : chunk;
}

exports.Request = Request;
exports.Response = Response;
