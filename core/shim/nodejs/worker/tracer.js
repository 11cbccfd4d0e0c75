"use strict";
// Implements OpenTelemetry's Tracer and Span interfaces. The shim exports the spans.

/** @typedef {import("./services.js").Services} Services */
/** @typedef {Record<string, unknown>} Attributes */
/** @typedef {Date | number | [number, number]} Time */
/** @typedef {{kind?: number, attributes?: Attributes, startTime?: Time}} SpanOptions */
/** @typedef {{getValue?: (key: symbol) => any}} Context */

const TRACEPARENT = /^00-([\da-f]{32})-[\da-f]{16}-([\da-f]{2})$/;
/** The context key under which `trace.setSpan` of the OpenTelemetry API stores a span. */
const SPAN_KEY = Symbol.for("OpenTelemetry Context Key SPAN");
const STATUS_NAMES = ["UNSET", "OK", "ERROR"];
const KIND_NAMES = ["INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"];

/**
 * Stores the active span. It is created on first use, because it adds overhead to every promise.
 * @type {import("node:async_hooks").AsyncLocalStorage<{tracer: Tracer, span: Span}> | undefined}
 */
let activeSpans;

class Tracer {
  #services;
  #invocationTraceparent;

  /**
   * @param {Services} services
   * @param {string | undefined} traceparent The W3C traceparent of the invocation's span.
   */
  constructor(services, traceparent) {
    this.#services = services;
    this.#invocationTraceparent = traceparent;
  }

  /** Returns the W3C traceparent header that makes an outgoing request a child of the active span. */
  traceparent() {
    const current = activeSpans?.getStore();
    return (current?.tracer === this && current.span.traceparent()) || this.#invocationTraceparent;
  }

  /**
   * @param {string} name
   * @param {SpanOptions} [options]
   * @param {Context} [context]
   */
  startSpan(name, options, context) {
    const parent = context?.getValue?.(SPAN_KEY)?.traceparent?.() ?? this.traceparent();
    return new Span(this.#services, name, parent, options ?? {});
  }

  /**
   * @param {string} name
   * @param {any[]} args Options and a context, both optional, and then the function to run.
   */
  startActiveSpan(name, ...args) {
    const run = args.pop();
    const span = this.startSpan(name, ...args);
    if (!span.isRecording()) return run(span);
    activeSpans ??= new (require("node:async_hooks").AsyncLocalStorage)();
    return activeSpans.run({ tracer: this, span }, run, span);
  }
}

class Span {
  #services;
  #traceId;
  #flags;
  #recording;
  #ended = false;
  #data;

  /**
   * @param {Services} services
   * @param {string} name
   * @param {string | undefined} parent
   * @param {SpanOptions} options
   */
  constructor(services, name, parent, options) {
    const [, traceId = "0".repeat(32), flags = "00"] = TRACEPARENT.exec(parent ?? "") ?? [];
    this.#services = services;
    this.#traceId = traceId;
    this.#flags = flags;
    this.#recording = services.tracing && (parseInt(flags, 16) & 1) === 1;
    this.#data = {
      parent,
      id: generateRandomHex() + generateRandomHex(),
      name: String(name),
      kind: KIND_NAMES[options.kind ?? 0],
      start: toMicroseconds(options.startTime),
      attributes: { ...options.attributes },
      events: /** @type {object[]} */ ([]),
      status: "UNSET",
      message: "",
    };
  }

  spanContext() {
    return { traceId: this.#traceId, spanId: this.#data.id, traceFlags: parseInt(this.#flags, 16) };
  }

  /** Returns this span's traceparent, or its parent's if this span is not exported. */
  traceparent() {
    return this.#recording ? `00-${this.#traceId}-${this.#data.id}-${this.#flags}` : this.#data.parent;
  }

  isRecording() {
    return this.#recording && !this.#ended;
  }

  /**
   * @param {string} key
   * @param {unknown} value
   */
  setAttribute(key, value) {
    return this.setAttributes({ [key]: value });
  }

  /** @param {Attributes} attributes */
  setAttributes(attributes) {
    Object.assign(this.#data.attributes, attributes);
    return this;
  }

  /**
   * @param {string} name
   * @param {Attributes} [attributes]
   * @param {Time} [time]
   */
  addEvent(name, attributes, time) {
    this.#data.events.push({ name: String(name), attributes: { ...attributes }, time: toMicroseconds(time) });
    return this;
  }

  /** @param {any} error */
  recordException(error) {
    this.addEvent("exception", {
      "exception.type": error?.name,
      "exception.message": error?.message ?? String(error),
      "exception.stacktrace": error?.stack,
    });
  }

  /** @param {{code: number, message?: string}} status */
  setStatus({ code, message = "" }) {
    this.#data.status = STATUS_NAMES[code];
    this.#data.message = String(message);
    return this;
  }

  /** @param {string} name */
  updateName(name) {
    this.#data.name = String(name);
    return this;
  }

  /** @param {Time} [time] */
  end(time) {
    if (this.isRecording()) this.#services.recordSpan({ ...this.#data, end: toMicroseconds(time) });
    this.#ended = true;
  }
}

function generateRandomHex() {
  return Math.floor(Math.random() * 2 ** 32).toString(16).padStart(8, "0");
}

/** @param {Time} time */
function toMicroseconds(time = performance.timeOrigin + performance.now()) {
  return Math.round(Array.isArray(time) ? time[0] * 1e6 + time[1] / 1e3 : Number(time) * 1e3);
}

exports.Tracer = Tracer;
