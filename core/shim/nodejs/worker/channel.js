"use strict";
// Exchanges frames with the shim. The Go package core/shim/worker defines the protocol.

const net = require("node:net");

const Kind = Object.freeze({
  load: 1, invoke: 2, cancel: 3, expire: 4, ack: 5, ping: 6, result: 7,
  loaded: 11, response: 12, start: 13, chunk: 14, end: 15, fail: 16, pong: 17, span: 18, request: 19,
});
const Format = Object.freeze({ none: 0, bytes: 1, text: 2, json: 3, jsonLines: 4 });

const HEADER_BYTES = 9;
const RESPONSE_HEADER_BYTES = 7;
const SLAB_BYTES = 64 * 1024;
/** The time slice for dispatching frames. After it, the channel yields to the event loop to flush responses. */
const SLICE_MS = 2;

/** @typedef {string | Uint8Array} Body */

class Channel {
  #socket = new net.Socket({ fd: 3, readable: true, writable: true });
  #receive;

  /** @type {Buffer[]} */
  #input = [];
  #inputBytes = 0;
  #neededBytes = HEADER_BYTES;
  #yielding = false;

  #slab = Buffer.allocUnsafe(SLAB_BYTES);
  #flushed = 0;
  #written = 0;

  /** @param {(kind: number, id: number, payload: Buffer) => void} receive */
  constructor(receive) {
    this.#receive = receive;
    this.#socket.on("data", (/** @type {Buffer} */ chunk) => {
      this.#input.push(chunk);
      this.#inputBytes += chunk.length;
      if (!this.#yielding) this.#dispatchFrames();
    });
    this.#socket.on("error", () => process.exit(1));
    this.#socket.on("end", () => process.exit(0));
    process.on("exit", this.flush);
  }

  /**
   * @param {number} kind
   * @param {number} id
   * @param {Body} [payload]
   */
  send(kind, id, payload = "") {
    const size = Buffer.byteLength(payload);
    this.#writeBody(payload, this.#reserveFrame(kind, id, size));
    return size;
  }

  /**
   * Sends a complete response, or the first part of a streamed response.
   * @param {number} kind
   * @param {number} id
   * @param {number} format
   * @param {number} status
   * @param {string} head
   * @param {Body} body
   */
  sendResponse(kind, id, format, status, head, body) {
    const size = Buffer.byteLength(body);
    const offset = this.#reserveFrame(kind, id, RESPONSE_HEADER_BYTES + head.length + size);
    this.#slab[offset] = format;
    this.#slab.writeUInt16BE(status, offset + 1);
    this.#slab.writeUInt32BE(head.length, offset + 3);
    if (head) this.#slab.write(head, offset + RESPONSE_HEADER_BYTES, "latin1");
    this.#writeBody(body, offset + RESPONSE_HEADER_BYTES + head.length);
    return size;
  }

  flush = () => {
    if (this.#flushed === this.#written) return;
    this.#socket.write(this.#slab.subarray(this.#flushed, this.#written));
    this.#flushed = this.#written;
    if (this.#slab.length > SLAB_BYTES) this.#allocateSlab(SLAB_BYTES);
  };

  /** @param {number} size */
  #allocateSlab(size) {
    this.#slab = Buffer.allocUnsafe(size);
    this.#flushed = this.#written = 0;
  }

  /**
   * Writes a frame's header and returns the offset of its payload.
   * @param {number} kind
   * @param {number} id
   * @param {number} size
   */
  #reserveFrame(kind, id, size) {
    if (this.#written + HEADER_BYTES + size > this.#slab.length) {
      this.flush();
      this.#allocateSlab(Math.max(SLAB_BYTES, HEADER_BYTES + size));
    }
    const offset = this.#written;
    if (offset === this.#flushed) process.nextTick(this.flush);
    this.#slab.writeUInt32BE(size, offset);
    this.#slab.writeUInt32BE(id, offset + 4);
    this.#slab[offset + 8] = kind;
    this.#written += HEADER_BYTES + size;
    return offset + HEADER_BYTES;
  }

  /**
   * @param {Body} body
   * @param {number} offset
   */
  #writeBody(body, offset) {
    if (typeof body !== "string") this.#slab.set(body, offset);
    else if (body) this.#slab.write(body, offset);
  }

  #dispatchFrames = () => {
    this.#yielding = false;
    if (this.#inputBytes < this.#neededBytes) return;
    const input = this.#input.length === 1 ? this.#input[0] : Buffer.concat(this.#input);
    const sliceEnd = Date.now() + SLICE_MS;
    let offset = 0;
    while (!this.#yielding) {
      const remaining = input.length - offset;
      this.#neededBytes = remaining < HEADER_BYTES ? HEADER_BYTES : HEADER_BYTES + input.readUInt32BE(offset);
      if (remaining < this.#neededBytes) break;
      const end = offset + this.#neededBytes;
      this.#receive(input[offset + 8], input.readUInt32BE(offset + 4), input.subarray(offset + HEADER_BYTES, end));
      offset = end;
      this.#neededBytes = HEADER_BYTES;
      this.#yielding = offset < input.length && Date.now() > sliceEnd;
    }
    this.#input = offset < input.length ? [input.subarray(offset)] : [];
    this.#inputBytes = input.length - offset;
    if (this.#yielding) setImmediate(this.#dispatchFrames);
  };
}

exports.Channel = Channel;
exports.Format = Format;
exports.Kind = Kind;
