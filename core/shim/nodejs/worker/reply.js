"use strict";
// Encodes a handler's return value and streamed output as frames.

const { Format, Kind } = require("./channel.js");
const { encode, encodeHead, detectFormat, isResponse, isStream } = require("./values.js");

/** The maximum number of unacknowledged bytes of a stream. */
const WINDOW_BYTES = 256 * 1024;

/** The response to one invocation. It ends exactly once; later writes are dropped. */
class Reply {
  status = 200;
  started = false;
  ended = false;
  /** Whether a stream is piped into the response, and will end it. */
  piped = false;
  /**
   * The Express-compatible response, created when the handler first accesses it.
   * @type {import("node:stream").Writable | undefined}
   */
  response;

  #channel;
  #id;
  #openReplies;
  /** @type {Map<string, unknown> | undefined} */
  #headers;
  /** @type {AbortController | undefined} */
  #abortController;
  #unacknowledgedBytes = 0;
  /** @type {(() => void) | undefined} */
  #resume;

  /**
   * @param {import("./channel.js").Channel} channel
   * @param {number} id
   * @param {Map<number, Reply>} open The open replies by id. This reply is removed from it when it ends.
   */
  constructor(channel, id, open) {
    this.#channel = channel;
    this.#id = id;
    this.#openReplies = open.set(id, this);
  }

  /** The response's headers, keyed by lowercase name. */
  get headers() {
    return (this.#headers ??= new Map());
  }

  /** Aborts when the client disconnects or the invocation times out. */
  get signal() {
    return (this.#abortController ??= new AbortController()).signal;
  }

  /**
   * The third argument of a handler written for Kyma.
   * @type {(body?: unknown, status?: number, headers?: object) => void}
   */
  callback = (body, status, headers) => {
    this.status = status ?? this.status;
    this.setHeaders(headers);
    this.send(body);
  };

  /** @param {any} headers An object, a Map or a Headers. */
  setHeaders(headers) {
    if (!headers) return;
    for (const [name, value] of Symbol.iterator in headers ? headers : Object.entries(headers)) {
      this.headers.set(name.toLowerCase(), value);
    }
    if (headers.getSetCookie) this.headers.set("set-cookie", headers.getSetCookie());
  }

  /**
   * Sends the handler's return value.
   * @param {any} value
   * @param {boolean} awaited Whether the handler returned a promise. If not, it may write after it has returned.
   */
  sendResult(value, awaited) {
    if (this.ended || this.piped) return;
    try {
      if (this.started) {
        if (awaited) (this.response ?? this).end();
      } else if (isResponse(value)) {
        this.callback(value.body, value.statusCode, value.headers);
      } else if (value?.[Symbol.toStringTag] === "Response") {
        this.#sendFetched(value);
      } else {
        this.send(value === this.response ? undefined : value);
      }
    } catch (error) {
      this.fail(error);
    }
  }

  /** @param {any} value A complete body, or a stream of chunks. */
  send(value) {
    if (!isStream(value)) return this.end(value);
    this.piped = true;
    this.#sendStream(value).catch((error) => this.fail(error));
  }

  /**
   * Sends `value` as a chunk, and calls `resume` once fewer than WINDOW_BYTES are unacknowledged.
   * @param {unknown} value
   * @param {() => void} resume
   */
  write(value, resume) {
    if (this.ended) return resume();
    const format = detectFormat(value);
    const isJSON = format === Format.json;
    const body = isJSON ? `${encode(value)}\n` : encode(value);
    this.#unacknowledgedBytes += this.started
      ? this.#channel.send(Kind.chunk, this.#id, body)
      : this.#sendFirstPart(Kind.start, isJSON ? Format.jsonLines : format, body);
    this.#channel.flush();
    if (this.#unacknowledgedBytes < WINDOW_BYTES) resume();
    else this.#resume = resume;
  }

  /** @param {unknown} [value] */
  end(value) {
    if (this.ended) return;
    if (this.started) this.#channel.send(Kind.end, this.#id, encode(value));
    else this.#sendFirstPart(Kind.response, detectFormat(value), encode(value));
    this.#finish();
  }

  /** @param {unknown} error */
  fail(error) {
    if (!this.#abortController?.signal.aborted || error !== this.#abortController.signal.reason) console.error(error);
    this.#sendFailure();
  }

  /** @param {number} bytes */
  acknowledge(bytes) {
    this.#unacknowledgedBytes -= bytes;
    if (this.#unacknowledgedBytes < WINDOW_BYTES) this.#resumeWriter();
  }

  /** Handles a client disconnect: stops a stream and aborts `signal`. The handler keeps running. */
  cancel() {
    if (this.started) this.#sendFailure();
    (this.#abortController ??= new AbortController()).abort();
  }

  expire() {
    this.#sendFailure();
    this.cancel();
  }

  #sendFailure() {
    if (this.ended) return;
    this.#channel.send(Kind.fail, this.#id);
    this.#finish();
  }

  #finish() {
    this.ended = true;
    this.#openReplies.delete(this.#id);
    this.#resumeWriter();
  }

  #resumeWriter() {
    const resume = this.#resume;
    this.#resume = undefined;
    resume?.();
  }

  /**
   * @param {number} kind
   * @param {number} format
   * @param {import("./channel.js").Body} body
   */
  #sendFirstPart(kind, format, body) {
    const status = Number(this.status);
    if (!Number.isInteger(status) || status < 200 || status > 599) {
      throw new RangeError(`the response status ${this.status} is not between 200 and 599`);
    }
    const size = this.#channel.sendResponse(kind, this.#id, format, status, this.#headers ? encodeHead(this.#headers) : "", body);
    this.started = true;
    return size;
  }

  /** @param {Response} fetched */
  #sendFetched(fetched) {
    this.status = fetched.status;
    this.setHeaders(fetched.headers);
    // fetch has already decompressed the body, so Content-Encoding no longer applies.
    if (fetched.url) this.headers.delete("content-encoding");
    this.send(fetched.body);
  }

  /** @param {any} source */
  async #sendStream(source) {
    this.signal.addEventListener("abort", () => source.destroy?.(this.signal.reason));
    for await (const chunk of source) {
      await new Promise((resolve) => this.write(chunk, () => resolve(undefined)));
      if (this.ended) return;
    }
    this.end();
  }
}

exports.Reply = Reply;
