import { exchangeName, exchangePath, get, queuePath, within, withQuery } from "../lib/api.js";
import { count, pairs } from "../lib/format.js";

/** A vhost with at most this many queues, and as many exchanges, is drawn whole. */
const WHOLE_OBJECTS = 30;
const WHOLE_BINDINGS = 150;
/** Around a centre: how many bindings of one object are drawn, how far they are followed, and when that stops. */
const FAN = 10;
const STEPS = 4;
const ENOUGH_NODES = 30;

const COLUMNS = {
  queue: "name,messages,consumers,dead_letter_exchange,dead_letter_routing_key,message_stats",
  exchange: "name,type,alternate_exchange,message_stats",
};

/** @typedef {"queue" | "exchange"} Kind */
/** @typedef {Partial<Api.Queue & Api.Exchange> & {name: string}} Described */
/** @typedef {{id: string, kind: Kind | "more", name: string, object?: Described, missing?: boolean, of?: GraphNode}} GraphNode */
/** @typedef {{from: string, to: string, via: "binding" | "dead-letter" | "alternate", labels: Set<string>, lit?: boolean}} Edge */

/** @param {string} kind @param {string} name */
export const idOf = (kind, name) => `${kind}:${kind === "exchange" ? exchangeName(name) : name}`;

export class Graph {
  /** @type {Map<string, GraphNode>} */
  nodes = new Map();
  /** @type {Map<string, Edge>} */
  edges = new Map();
  /** The id of the centre, or "" if the whole vhost is here. */
  centre = "";

  /** @param {GraphNode["kind"]} kind @param {string} name */
  node(kind, name) {
    const id = idOf(kind, name);
    const node = this.nodes.get(id) ?? { id, kind, name: kind === "exchange" ? exchangeName(name) : name };
    this.nodes.set(id, node);
    return node;
  }

  /** Parallel links share one edge. @param {GraphNode} from @param {GraphNode} to @param {Edge["via"]} via @param {string} label */
  link(from, to, via, label) {
    const id = JSON.stringify([from.id, to.id, via]);
    const edge = this.edges.get(id) ?? { from: from.id, to: to.id, via, labels: new Set() };
    this.edges.set(id, edge);
    if (label) edge.labels.add(label);
    return edge;
  }

  /** @param {Omit<Api.Binding, "vhost" | "properties_key">} binding */
  bind({ source, destination, destination_type, routing_key, arguments: table }) {
    return this.link(
      this.node("exchange", source),
      this.node(destination_type, destination),
      "binding",
      routing_key || pairs(table),
    );
  }

  /** Gives a node its numbers, and the links that its settings imply. @param {Kind} kind @param {Described} object */
  describe(kind, object) {
    const node = Object.assign(this.node(kind, object.name), { object });
    const { alternate_exchange: alternate, dead_letter_exchange: dead, dead_letter_routing_key: key } = object;
    if (alternate !== undefined) this.link(node, this.node("exchange", alternate), "alternate", "alternate");
    if (dead === undefined) return;
    const target = dead === "" && key ? this.node("queue", key) : this.node("exchange", dead);
    this.link(node, target, "dead-letter", dead && key ? `as ${key}` : "dead letters");
  }

  /** Where messages most likely enter: the centre, or else the exchange with the most bindings from it and the fewest to it. */
  entrance() {
    const bindings = [...this.edges.values()].filter(({ via }) => via === "binding");
    /** @param {GraphNode} node */
    const weight = ({ id }) => bindings.reduce((sum, { from, to }) => sum + Number(from === id) - Number(to === id), 0);
    const exchanges = [...this.nodes.values()].filter(({ kind }) => kind === "exchange");
    exchanges.sort((a, b) => weight(b) - weight(a) || a.id.localeCompare(b.id));
    return exchanges.find(({ id }) => id === this.centre) ?? exchanges.at(0);
  }

  /** A copy with the path of a message lit, and added where it was not drawn. @param {Api.Explanation["hops"]} hops */
  traced(hops) {
    const copy = Object.assign(new Graph(), structuredClone({ ...this }));
    const drawn = hops.filter(
      (hop, i) => i < ENOUGH_NODES || this.nodes.has(idOf(hop.destination_type, hop.destination)),
    );
    // An edge shows its first label, so those that matched go before the rest.
    for (const edge of copy.edges.values()) edge.labels.clear();
    for (const hop of drawn) {
      const [from, to] = [copy.node("exchange", hop.source), copy.node(hop.destination_type, hop.destination)];
      (hop.via === "alternate" ? copy.link(from, to, "alternate", "alternate") : copy.bind(hop)).lit = true;
    }
    for (const [id, { labels }] of this.edges) for (const label of labels) copy.edges.get(id)?.labels.add(label);
    return copy;
  }
}

/**
 * @template T
 * @param {string} url
 * @param {import("../lib/api.js").Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Api.Page<T>>}
 */
const firstPage = (url, query, signal) => get(withQuery(url, { page: 1, ...query }), signal);

/** The whole vhost, or null if it is too large to read as one drawing. @param {string} vhost @param {AbortSignal} signal */
export async function loadVhost(vhost, signal) {
  /** @param {Kind} kind @returns {Promise<Api.Page<Described>>} */
  const list = (kind) =>
    firstPage(within(`${kind}s`, vhost), { page_size: WHOLE_OBJECTS, columns: COLUMNS[kind] }, signal);
  const [queues, exchanges] = await Promise.all([list("queue"), list("exchange")]);
  if (queues.page_count > 1 || exchanges.page_count > 1) return null;
  /** @type {Api.Page<Api.Binding>} */
  const bindings = await firstPage(within("bindings", vhost), { page_size: WHOLE_BINDINGS }, signal);
  if (bindings.page_count > 1) return null;

  const graph = new Graph();
  for (const binding of bindings.items) if (binding.source) graph.bind(binding);
  for (const queue of queues.items) graph.describe("queue", queue);
  for (const exchange of exchanges.items) {
    const builtIn = exchangeName(exchange.name).startsWith("amq.");
    if (!builtIn || graph.nodes.has(idOf("exchange", exchange.name))) graph.describe("exchange", exchange);
  }
  for (const node of graph.nodes.values()) node.missing = !node.object;
  return graph;
}

/** @param {string} vhost @param {AbortSignal} signal */
export async function busiestExchange(vhost, signal) {
  const query = { page_size: 1, columns: "name", sort: "message_stats.publish_in", sort_reverse: true };
  /** @type {Api.Page<Described>} */
  const { items } = await firstPage(within("exchanges", vhost), query, signal);
  return exchangeName(items[0]?.name ?? "");
}

/**
 * What leads to one object and from it. The cost does not grow with the vhost.
 * @param {string} vhost
 * @param {Kind} kind
 * @param {string} name
 * @param {AbortSignal} signal
 */
export async function loadAround(vhost, kind, name, signal) {
  const graph = new Graph();
  graph.centre = graph.node(kind, name).id;
  /** @param {GraphNode} node */
  const urlOf = ({ kind, name }) => (kind === "queue" ? queuePath : exchangePath)({ vhost, name });

  /** @param {GraphNode} node */
  async function describe(node) {
    if (node.kind === "more" || node.object || node.missing) return;
    try {
      graph.describe(node.kind, await get(withQuery(urlOf(node), { columns: COLUMNS[node.kind] }), signal));
    } catch (error) {
      if (/** @type {{status?: number}} */ (error).status !== 404) throw error;
      node.missing = true;
    }
  }

  /** @param {GraphNode} node @param {boolean} outward */
  async function expand(node, outward) {
    await describe(node);
    if (!node.object || (outward && node.kind === "queue")) return;
    const side = node.kind === "queue" ? "" : outward ? "/source" : "/destination";
    /** @type {Api.Page<Api.Binding>} */
    const { items, total_count } = await firstPage(`${urlOf(node)}/bindings${side}`, { page_size: FAN }, signal);
    for (const binding of items) if (binding.source || node.id === idOf("exchange", "")) graph.bind(binding);
    if (total_count === items.length) return;
    const more = Object.assign(graph.node("more", node.id + side), {
      name: `${count(total_count - items.length)} more bindings`,
      of: node,
    });
    graph.link(outward ? node : more, outward ? more : node, "binding", "");
  }

  for (const outward of [true, false]) {
    const seen = new Set([graph.centre]);
    let frontier = [graph.centre];
    for (let step = 0; step < STEPS && (step === 0 || graph.nodes.size < ENOUGH_NODES); step++) {
      await Promise.all(
        [...graph.nodes.values()].filter(({ id }) => frontier.includes(id)).map((node) => expand(node, outward)),
      );
      const ends = [...graph.edges.values()].map(({ from, to }) => (outward ? [from, to] : [to, from]));
      frontier = ends.filter(([near, far]) => frontier.includes(near) && !seen.has(far)).map(([, far]) => far);
      for (const id of frontier) seen.add(id);
    }
  }
  await Promise.all([...graph.nodes.values()].map(describe));
  return graph;
}
