import { Sparkline } from "../components/chart.js";
import { Dialog, Opener } from "../components/dialog.js";
import { Check, Field, VhostField } from "../components/form.js";
import { Badge, countCell, PageHeader, queueLink, traits } from "../components/layout.js";
import { Options } from "../components/options.js";
import { PagedTable, rateColumn, vhostColumn } from "../components/table.js";
import { change, queuePath, within } from "../lib/api.js";
import { duration } from "../lib/format.js";
import { parseJSON } from "../lib/json.js";
import { QUEUE_ARGUMENTS, STREAM_ARGUMENTS } from "../lib/options.js";
import { html, useState } from "../lib/preact.js";
import { go, links, route, useRoute } from "../lib/route.js";
import { oneVhost } from "../lib/session.js";

const QUERY = {
  lengths_age: 120,
  columns:
    "name,vhost,type,durable,auto_delete,exclusive,policy,consumers,oldest_message_age_ms," +
    "messages_details,messages_ready,messages_unacknowledged,message_stats",
};

/** @param {Record<string, string>} values */
async function declare({ vhost, name, type, durable, auto_delete, options }) {
  await change("PUT", queuePath({ vhost, name }), {
    durable: Boolean(durable),
    auto_delete: Boolean(auto_delete),
    arguments: { ...(type !== "default" && { "x-queue-type": type }), ...parseJSON(options) },
  });
  go(links.queue({ vhost, name }));
  return `Declared ${name}.`;
}

export function QueueDialog() {
  const [type, setType] = useState("default");
  return html`<${Dialog} title="Add a queue" action="Add queue" onSubmit=${declare}>
    <${Field} label="Name" name="name" required />
    <div class="pair">
      <${VhostField} initial=${oneVhost(route.value.vhost)} />
      <${Field} label="Type" name="type" field="x-queue-type" choices=${["default", "classic", "quorum", "stream"]} onValue=${setType}
        help="Quorum keeps every message on disk, and a stream keeps it after it is read." />
    </div>
    <div class="pair">
      <${Check} label="Durable" name="durable" initial help="Survives a restart." />
      <${Check} label="Auto-delete" name="auto_delete" help="Goes when its last consumer does." />
    </div>
    <${Options} label="Arguments" name="options" known=${type === "stream" ? STREAM_ARGUMENTS : QUEUE_ARGUMENTS} />
  <//>`;
}

/** @param {Api.Queue} queue */
const consumersCell = (queue) =>
  queue.messages_ready > 0 && queue.consumers === 0 && queue.type !== "stream"
    ? html`<${Badge} tone="warning">none<//>`
    : countCell(queue.consumers);

export function QueuesPage() {
  /** @type {(import("../components/table.js").Column<Api.Queue> | false)[]} */
  const columns = [
    {
      label: "Name",
      sort: "name",
      cell: (q) => html`${queueLink(q)}${q.type !== "classic" && html`<${Badge}>${q.type}<//>`}${traits(q)}`,
    },
    vhostColumn(),
    {
      label: "Depth, 2 min",
      kind: "optional figure",
      sort: "messages",
      cell: (q) => html`<${Sparkline} details=${q.messages_details} />`,
    },
    { label: "Ready", kind: "number", sort: "messages_ready", cell: (q) => countCell(q.messages_ready) },
    {
      label: "Unacked",
      kind: "number optional",
      sort: "messages_unacknowledged",
      cell: (q) => countCell(q.messages_unacknowledged),
    },
    { label: "Consumers", kind: "number", sort: "consumers", cell: consumersCell },
    rateColumn("Publish", "publish"),
    rateColumn("Deliver", "deliver_get"),
    {
      label: "Oldest",
      kind: "number optional",
      sort: "oldest_message_age_ms",
      cell: ({ oldest_message_age_ms: age }) => (age ? duration(age) : null),
    },
  ];
  return html`
    <${PageHeader} title="Queues"><${Opener} kind="primary" dialog=${html`<${QueueDialog} />`}>Add queue<//><//>
    <section class="card">
      <${PagedTable} url=${within("queues", useRoute().vhost)} query=${QUERY} columns=${columns} search="Search queues"
        empty="No queues yet. Applications declare their own, or you can add one." />
    </section>`;
}
