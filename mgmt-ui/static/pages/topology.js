import { Dialog, Opener } from "../components/dialog.js";
import { Field, Picker } from "../components/form.js";
import { Empty, PageHeader, Pending, queueLink } from "../components/layout.js";
import { exchangeName, exchangePath, request, within } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useLoad, useSettled } from "../lib/poll.js";
import { html, useRef, useState } from "../lib/preact.js";
import { amend, go, hrefWith, useRoute } from "../lib/route.js";
import { oneVhost } from "../lib/session.js";
import { Drawing } from "../topology/drawing.js";
import { busiestExchange, idOf, loadAround, loadVhost } from "../topology/graph.js";

const INTERVAL_MS = 4000;
const NAMED_QUEUES = 8;

/** @param {string} vhost @param {{queue?: string, exchange?: string}} centre */
function useGraph(vhost, { queue, exchange }) {
  const fallback = useRef(""); // chosen once, so that the drawing does not jump with the load
  /** @param {AbortSignal} signal */
  async function load(signal) {
    if (queue) return loadAround(vhost, "queue", queue, signal);
    if (exchange) return loadAround(vhost, "exchange", exchange, signal);
    const whole = !fallback.current && (await loadVhost(vhost, signal));
    if (whole) return whole;
    fallback.current ||= await busiestExchange(vhost, signal);
    return loadAround(vhost, "exchange", fallback.current, signal);
  }
  return useLoad(JSON.stringify([vhost, queue, exchange]), load, INTERVAL_MS);
}

/** @param {string} typed */
function parseHeaders(typed) {
  try {
    return JSON.parse(typed || "{}");
  } catch {
    throw new Error('Write the headers as JSON, such as {"region": "eu"}.');
  }
}

/** @param {string} vhost @param {string} name the exchange @param {string | undefined} key @param {string | undefined} headers */
function useTrace(vhost, name, key, headers) {
  const url = `warren/${exchangePath({ vhost, name })}/explain`;
  /** @param {AbortSignal} signal @returns {Promise<Api.Explanation>} */
  const explain = async (signal) =>
    request("POST", url, { body: { routing_key: key ?? "", headers: parseHeaders(headers ?? "") }, signal });
  return useLoad(
    useSettled(name && (key || headers) ? JSON.stringify([url, key, headers]) : null),
    explain,
    INTERVAL_MS,
  );
}

/** @param {{vhost: string, trace: import("../lib/poll.js").Loaded<Api.Explanation>}} props */
function Verdict({ vhost, trace: { data, error } }) {
  if (error)
    return html`<span class="error">${error.status === 404 ? "There is no such exchange." : error.message}</span>`;
  if (!data) return "Type a routing key to see where a message would go. Nothing is published.";
  if (data.queues.length === 0) {
    return html`<strong class="error">Reaches no queue.</strong> It stops at ${data.dead_ends.map(exchangeName).join(", ")}.`;
  }
  const named = data.queues
    .slice(0, NAMED_QUEUES)
    .map((name, i) => html`${i > 0 && ", "}${queueLink({ vhost, name })}`);
  return html`<strong>Reaches ${plural(data.queues.length, "queue")}:</strong> ${named}${data.queues.length > NAMED_QUEUES && ", …"}`;
}

/** @param {{vhost: string}} props */
function CentreDialog({ vhost }) {
  const [kind, setKind] = useState("exchange");
  /** @param {Record<string, string>} values */
  async function centre({ name }) {
    go(hrefWith({ queue: "", exchange: "", [kind]: name }));
    return "";
  }
  return html`<${Dialog} title="Centre the drawing" action="Centre" onSubmit=${centre}>
    <div class="pair">
      <${Field} label="On" choices=${["exchange", "queue"]} onValue=${setKind} />
      <${Picker} label="Name" name="name" required autofocus from=${within(`${kind}s`, vhost)} />
    </div>
  <//>`;
}

/** The exchange to trace from unless one is typed: the centre, or else the first that nothing feeds. @param {import("../topology/graph.js").Graph} [graph] */
function entrance(graph) {
  const exchanges = [...(graph?.nodes.values() ?? [])].filter(({ kind }) => kind === "exchange");
  const edges = [...(graph?.edges.values() ?? [])];
  const roots = exchanges.filter(
    ({ id }) => edges.some(({ from }) => from === id) && !edges.some(({ to }) => to === id),
  );
  return (exchanges.find(({ id }) => id === graph?.centre) ?? roots[0] ?? exchanges[0])?.name ?? "amq.default";
}

export function TopologyPage() {
  const { query, vhost: chosen } = useRoute();
  const vhost = oneVhost(chosen);
  const { data: graph, error } = useGraph(vhost, query);
  const from = query.from ?? entrance(graph);
  const trace = useTrace(vhost, graph ? from : "", query.key, query.headers);
  const centre = graph?.nodes.get(graph.centre);
  /** @param {string} name */
  const bound = (name) => ({
    name,
    value: query[name] ?? "",
    onValue: (/** @type {string} */ value) => amend({ [name]: value }),
  });

  function drawing() {
    if (!graph) return html`<${Pending} error=${error} />`;
    if (graph.nodes.size === 0)
      return html`<${Empty}>Nothing to draw yet. Queues and exchanges appear here as they are declared.<//>`;
    if (!trace.data) return html`<${Drawing} graph=${graph} vhost=${vhost} />`;
    return html`<${Drawing} graph=${graph.traced(trace.data.hops)} vhost=${vhost} origin=${idOf("exchange", from)} />`;
  }
  return html`
    <${PageHeader} title="Topology" detail=${centre ? `Around ${centre.name}, in ${vhost}` : `All of ${vhost}`}>
      ${(query.queue || query.exchange) && html`<a class="button" href=${hrefWith({ queue: "", exchange: "" })}>Reset</a>`}
      <${Opener} dialog=${html`<${CentreDialog} vhost=${vhost} />`}>Centre on…<//>
    <//>
    <section class="card">
      <div class="tracer">
        <${Picker} label="From exchange" from=${within("exchanges", vhost)} placeholder=${from} ...${bound("from")} />
        <${Field} label="Routing key" class="mono" ...${bound("key")} />
        <${Field} label="Headers, as JSON" class="mono" ...${bound("headers")} />
        <p role="status"><${Verdict} vhost=${vhost} trace=${trace} /></p>
      </div>
      ${drawing()}
      <footer class="legend">
        <span>Click to centre, and again to open.</span>
        <i class="exchange" />Exchange<i class="queue" />Queue<i class="line" />Binding<i class="line dead-letter" />Dead letters
      </footer>
    </section>`;
}
