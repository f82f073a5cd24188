import { Dialog, Opener } from "../components/dialog.js";
import { Field, Picker } from "../components/form.js";
import { Empty, PageHeader, Pending, queueLink } from "../components/layout.js";
import { exchangeName, exchangePath, request, within } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { parseJSON } from "../lib/json.js";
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
    return parseJSON(typed || "{}");
  } catch {
    throw new Error('Write the headers as JSON, such as {"region": "eu"}.');
  }
}

/** @typedef {{vhost: string, from: string, key?: string, headers?: string}} Question */

/** @param {Question} question @param {AbortSignal} signal */
async function explain({ vhost, from, key = "", headers = "" }, signal) {
  const body = { routing_key: key, headers: parseHeaders(headers) };
  /** @type {Api.Explanation} */
  const answer = await request("POST", `warren/${exchangePath({ vhost, name: from })}/explain`, { body, signal });
  return { ...answer, from };
}

/** @param {Question | null} question */
function useTrace(question) {
  const asked = useSettled(question && JSON.stringify(question));
  return useLoad(asked, (signal) => explain(parseJSON(asked ?? ""), signal), INTERVAL_MS);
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

export function TopologyPage() {
  const { query, vhost: chosen } = useRoute();
  const vhost = oneVhost(chosen);
  const { data: graph, error } = useGraph(vhost, query);
  const { key, headers } = query;
  const from = query.from ?? graph?.entrance()?.name ?? "amq.default";
  const trace = useTrace(graph && (key || headers) ? { vhost, from, key, headers } : null);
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
    return html`<${Drawing} graph=${graph.traced(trace.data.hops)} vhost=${vhost} origin=${idOf("exchange", trace.data.from)} />`;
  }
  return html`
    <${PageHeader} title="Topology" detail=${centre ? `Around ${centre.name}, in virtual host ${vhost}` : `All of virtual host ${vhost}`}>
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
        <span><i class="exchange" />Exchange</span><span><i />Queue</span>
        <span><i class="line" />Binding</span><span><i class="line dead-letter" />Dead letters</span>
      </footer>
    </section>`;
}
