"use strict";
// Converts between a handler's values and their wire format.

const { Format } = require("./channel.js");

const RESPONSE_KEYS = new Set(["statusCode", "headers", "body"]);
const INVALID_HEADER_CHARACTER = /[^\t\x20-\x7e\x80-\xff]/;

/** @param {any} value */
function isResponse(value) {
  return Number.isInteger(value?.statusCode) && Object.keys(value).every((key) => RESPONSE_KEYS.has(key));
}

/** @param {any} value */
function isStream(value) {
  return typeof value === "object" && value !== null &&
    (Symbol.asyncIterator in value || value[Symbol.toStringTag] === "Generator");
}

/** @param {unknown} value */
function detectFormat(value) {
  if (typeof value === "string") return Format.text;
  if (value === undefined || value === null) return Format.none;
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer ? Format.bytes : Format.json;
}

/**
 * @param {any} value
 * @returns {import("./channel.js").Body}
 */
function encode(value) {
  switch (detectFormat(value)) {
    case Format.text:
      return value;
    case Format.none:
      return "";
    case Format.bytes:
      return new Uint8Array(value.buffer ?? value, value.byteOffset ?? 0, value.byteLength);
  }
  const json = JSON.stringify(value);
  if (json === undefined) throw new TypeError(`a ${typeof value} cannot be sent as a response`);
  return json;
}

/** @param {Map<string, unknown>} headers */
function encodeHead(headers) {
  let head = "";
  for (const [name, values] of headers) {
    for (const value of Array.isArray(values) ? values : [values]) {
      if (value === undefined || value === null) continue;
      if (INVALID_HEADER_CHARACTER.test(name + value)) {
        throw new TypeError(`the response header ${JSON.stringify(name)} has a character that HTTP does not allow`);
      }
      head += `${name}\n${value}\n`;
    }
  }
  return head;
}

/**
 * @param {number} format
 * @param {Buffer} bytes
 * @param {number} offset The index of the first data byte.
 * @returns {any}
 */
function decode(format, bytes, offset = 0) {
  switch (format) {
    case Format.json:
      return JSON.parse(bytes.toString("utf8", offset));
    case Format.text:
      return bytes.toString("utf8", offset);
    case Format.bytes:
      return bytes.subarray(offset);
  }
}

/**
 * Returns data as the members of a structured CloudEvent.
 * @param {unknown} data
 */
function toDataMembers(data) {
  if (data === undefined) return {};
  if (detectFormat(data) === Format.bytes) {
    return { datacontenttype: "application/octet-stream", data_base64: Buffer.from(encode(data)).toString("base64") };
  }
  return { datacontenttype: typeof data === "string" ? "text/plain" : "application/json", data };
}

module.exports = { toDataMembers, decode, encode, encodeHead, detectFormat, isResponse, isStream };
