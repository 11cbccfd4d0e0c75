"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");

const FILE_NAMES = ["handler.js", "handler.mjs", "handler.cjs"];

/** @param {string} dir */
function findHandler(dir) {
  return FILE_NAMES.map((name) => path.join(dir, "function", name)).find((file) => fs.existsSync(file));
}

/**
 * Returns the `main` export of the CommonJS or ES handler module in the app directory `dir`.
 * @param {string} dir
 * @returns {Promise<Function>}
 */
async function loadHandler(dir) {
  const file = findHandler(dir);
  if (!file) throw new Error("the source has no handler.js");
  const exported = await loadModule(file);
  const owner = [exported, exported?.default].find((candidate) => typeof candidate?.main === "function");
  if (!owner) throw new Error(`${path.basename(file)} does not export a function named main`);
  return owner.main.bind(owner);
}

/**
 * Tries `require` first: it is faster, and returns exports that `import` cannot detect statically.
 * @param {string} file
 */
async function loadModule(file) {
  try {
    return require(file);
  } catch (error) {
    const { code } = /** @type {NodeJS.ErrnoException} */ (error ?? {});
    if (code !== "ERR_REQUIRE_ESM" && code !== "ERR_REQUIRE_ASYNC_MODULE") throw error;
    return import(pathToFileURL(file).href);
  }
}

/**
 * Formats an error and its location in the user's code as one line.
 * @param {unknown} error
 * @param {string} dir
 */
function describeLoadError(error, dir) {
  if (!(error instanceof Error)) return `the handler threw ${require("node:util").inspect(error)}`;
  const code = path.join(fs.realpathSync(dir), "function", path.sep);
  const summary = `${error.name}: ${error.message.split("\n")[0].replaceAll(code, "")}`;
  const location = findLocation(error.stack ?? "", code) ?? (error instanceof SyntaxError && findLocation(checkSyntax(dir), code));
  return location ? `${summary} (${location})` : summary;
}

/**
 * @param {string} trace
 * @param {string} code The directory of the user's files.
 */
function findLocation(trace, code) {
  const [, ...matches] = trace.replaceAll(pathToFileURL(code).href, code).split(code);
  return matches.map((match) => /^[^\n:]+:\d+/.exec(match)?.[0]).find(Boolean);
}

/**
 * Returns the stderr of `node --check`, which has the line number that an ES module's SyntaxError lacks.
 * @param {string} dir
 */
function checkSyntax(dir) {
  const file = findHandler(dir) ?? "";
  const { stderr } = require("node:child_process").spawnSync(process.execPath, ["--input-type=module", "--check"], {
    input: fs.readFileSync(file),
    encoding: "utf8",
  });
  return stderr.replace("[stdin]", fs.realpathSync(file));
}

module.exports = { describeLoadError, loadHandler };
