import { exchangePath, path, queuePath, withQuery } from "./api.js";
import { Store, useStore } from "./store.js";

/**
 * The address after "#/". Its `vhost` is the one chosen in the switcher, or "" for all.
 * @typedef {{path: string, segments: string[], query: Record<string, string | undefined>, vhost: string}} Route
 */

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment; // typed by hand, with a bare %
  }
}

/** @returns {Route} */
function parse() {
  const [path, ...search] = location.hash.replace(/^#\/?/, "").split("?");
  const query = Object.fromEntries(new URLSearchParams(search.join("?")));
  return { path, segments: path.split("/").map(decode), query, vhost: query.vhost ?? "" };
}

export const route = new Store(parse());
addEventListener("hashchange", () => route.set(parse()));

export const useRoute = () => useStore(route);

/** A link that keeps the chosen vhost. @param {string} to @param {import("./api.js").Query} [query] */
export const href = (to, query) => withQuery(`#/${to}`, { vhost: route.value.vhost, ...query });

/** A link to this view with some parameters changed. @param {import("./api.js").Query} query */
export const hrefWith = (query) => href(route.value.path, { ...route.value.query, ...query });

/** @param {string} link */
export const go = (link) => location.assign(link);

/** Changes parameters without adding to the history, as typing should. @param {import("./api.js").Query} query */
export function amend(query) {
  history.replaceState(null, "", hrefWith(query));
  route.set(parse());
}

export const links = {
  /** @param {Api.Named} queue @param {string} [tab] @param {import("./api.js").Query} [query] */
  queue: (queue, tab, query) => href(queuePath(queue) + (tab ? `/${tab}` : ""), query),
  /** @param {Api.Named} stream */
  stream: ({ vhost, name }) => href(path`streams/${vhost}/${name}`),
  /** @param {Api.Named} group */
  group: ({ vhost, name }) => href(path`groups/${vhost}/${name}`),
  /** @param {Api.Named} exchange */
  exchange: (exchange) => href(exchangePath(exchange)),
  /** @param {string} name */
  connection: (name) => href(path`connections/${name}`),
  /** @param {string} name */
  channel: (name) => href(path`channels/${name}`),
  /** @param {string} name */
  user: (name) => href(path`users/${name}`),
  /** @param {string} name */
  vhost: (name) => href(path`vhosts/${name}`),
};
