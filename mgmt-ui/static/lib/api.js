import { parseJSON } from "./json.js";
import { Store } from "./store.js";

const READ_TIMEOUT_MS = 10_000;
const GATEWAY_FAILURES = [502, 503, 504];

/** Who is signed in: null for nobody, undefined until that is known. */
export const user = new Store(/** @type {Api.User | null | undefined} */ (undefined));
/** When the broker stopped answering, or 0 while it answers. */
export const lostAt = new Store(0);
/** Why the node that is asked cannot reach its cluster's leader, if it has said so. */
export const lostBecause = new Store("");
/** Counts the changes made from this page, so that views can reload at once. */
export const changes = new Store(0);

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} reason */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/**
 * A template tag that escapes each value as one path segment.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/** Adds the parameters that have a value. @param {string} base @param {Query} query */
export function withQuery(base, query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "" && value !== false);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${base}?${text}` : base;
}

/** The path of a list, in one vhost or, for "", in all. @param {string} list @param {string} vhost */
export const within = (list, vhost) => (vhost ? list + path`/${vhost}` : list);

/** The default exchange is "" in JSON, and has this name in paths. @param {string} name */
export const exchangeName = (name) => name || "amq.default";

/** @param {Api.Named} queue */
export const queuePath = ({ vhost, name }) => path`queues/${vhost}/${name}`;

/** @param {Api.Named} exchange */
export const exchangePath = ({ vhost, name }) => path`exchanges/${vhost}/${exchangeName(name)}`;

/** Notes that the broker does not serve. @param {string} reason "" if nothing answered */
function lost(reason) {
  lostBecause.set(reason);
  lostAt.set(lostAt.value || Date.now());
  return new ApiError(0, reason ? `The broker cannot serve this now: ${reason}.` : "The broker did not answer.");
}

/** @typedef {{body?: unknown, headers?: Record<string, string>, signal?: AbortSignal}} Options */

/** @param {string} method @param {string} url @param {Options} options */
async function send(method, url, { body, headers, signal }) {
  // Browsers resolve these segments even when escaped, so the request would go to another object.
  if (/\/\.\.?(\/|\?|$)/.test(url)) throw new ApiError(400, "A browser cannot address the name “.” or “..”.");
  const signals = [signal ?? [], method === "GET" ? AbortSignal.timeout(READ_TIMEOUT_MS) : []].flat();
  const response = await fetch(`api/${url}`, {
    method,
    headers: { "X-Requested-With": "warren", "Content-Type": "application/json", ...headers },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: AbortSignal.any(signals),
  }).catch(() => signal?.throwIfAborted());
  // The broker itself may refuse with 503, but then says why in JSON.
  const isJSON = response?.headers.get("Content-Type")?.startsWith("application/json");
  if (!response || (GATEWAY_FAILURES.includes(response.status) && !isJSON)) throw lost("");
  const { error, reason } = response.ok ? {} : await response.json().catch(() => ({}));
  if (error === "unavailable") throw lost(reason);
  lostAt.set(0);
  if (response.ok) return response;
  if (error === "not_authenticated") user.set(null);
  if (error === "not_authorised")
    throw new ApiError(response.status, `${reason}. An administrator sets tags and permissions under Admin, Users.`);
  throw new ApiError(response.status, reason ?? `The broker answered with status ${response.status}.`);
}

/** Gets an answer byte for byte. @param {string} url */
export const fetchFile = async (url) => (await send("GET", url, {})).blob();

/**
 * @template T
 * @param {string} method
 * @param {string} url relative to the API's root
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function request(method, url, options = {}) {
  const response = await send(method, url, options);
  return parseJSON((await response.text()) || "null");
}

/**
 * @template T
 * @param {string} url
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export const get = (url, signal) => request("GET", url, { signal });

/**
 * Makes a request that changes something, and has every view reload. One that fails may have done a part.
 * @template T
 * @param {string} method
 * @param {string} url
 * @param {unknown} [body]
 * @returns {Promise<T>}
 */
export async function change(method, url, body) {
  try {
    return await request(method, url, { body });
  } finally {
    changes.set(changes.value + 1);
  }
}

/** Throws if the list has that name, because a PUT would silently replace its owner. @param {string} list @param {string} name */
export async function requireUnused(list, name) {
  /** @type {{name: string}[]} */
  const all = await get(`${list}?columns=name`);
  if (all.some((item) => item.name === name)) throw new ApiError(409, "This name is already in use.");
}
