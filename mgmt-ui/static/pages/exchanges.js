import { Dialog, Opener } from "../components/dialog.js";
import { Check, Field, VhostField } from "../components/form.js";
import { Badge, countCell, exchangeLink, PageHeader, traits } from "../components/layout.js";
import { Options } from "../components/options.js";
import { PagedTable, rateColumn, vhostColumn } from "../components/table.js";
import { change, exchangePath, within } from "../lib/api.js";
import { count } from "../lib/format.js";
import { parseJSON } from "../lib/json.js";
import { EXCHANGE_ARGUMENTS, ROUTING_TYPES } from "../lib/options.js";
import { html, useState } from "../lib/preact.js";
import { go, links, route, useRoute } from "../lib/route.js";
import { oneVhost } from "../lib/session.js";

const DELAYED = "x-delayed-message";
const QUERY = { columns: "name,vhost,type,durable,auto_delete,internal,policy,unroutable,message_stats" };

/** @type {Record<string, string>} */
const TYPE_HELP = {
  direct: "Matches the whole routing key.",
  topic: "Matches patterns such as order.*.eu.",
  fanout: "Copies to every binding.",
  headers: "Matches the message's headers.",
  "x-consistent-hash": "Spreads keys over queues, by weight.",
  [DELAYED]: "Holds a message for x-delay ms.",
};

/** @param {Record<string, string>} values */
async function declare({ vhost, name, type, routing, durable, auto_delete, internal, options }) {
  await change("PUT", exchangePath({ vhost, name }), {
    type,
    durable: Boolean(durable),
    auto_delete: Boolean(auto_delete),
    internal: Boolean(internal),
    arguments: { "x-delayed-type": routing, ...parseJSON(options) },
  });
  go(links.exchange({ vhost, name }));
  return `Declared ${name}.`;
}

function ExchangeDialog() {
  const [type, setType] = useState("direct");
  return html`<${Dialog} title="Add an exchange" action="Add exchange" onSubmit=${declare}>
    <${Field} label="Name" name="name" required />
    <div class="pair">
      <${VhostField} initial=${oneVhost(route.value.vhost)} />
      <${Field} label="Type" name="type" choices=${Object.keys(TYPE_HELP)} help=${TYPE_HELP[type]} onValue=${setType} />
    </div>
    ${type === DELAYED && html`<${Field} label="Then routes as" name="routing" field="x-delayed-type" choices=${ROUTING_TYPES} />`}
    <div class="pair">
      <${Check} label="Durable" name="durable" initial help="Survives a restart." />
      <${Check} label="Auto-delete" name="auto_delete" help="Goes when its last binding does." />
      <${Check} label="Internal" name="internal" help="Clients cannot publish to it." />
    </div>
    <${Options} label="Arguments" name="options" known=${EXCHANGE_ARGUMENTS} />
  <//>`;
}

export function ExchangesPage() {
  /** @type {(import("../components/table.js").Column<Api.Exchange> | false)[]} */
  const columns = [
    { label: "Name", sort: "name", cell: (x) => html`${exchangeLink(x)}${traits(x)}` },
    vhostColumn(),
    { label: "Type", sort: "type", cell: (x) => x.type },
    rateColumn("In", "publish_in"),
    rateColumn("Out", "publish_out"),
    {
      label: "Unroutable",
      kind: "number",
      sort: "unroutable",
      cell: ({ unroutable: n }) => (n ? html`<${Badge} tone="warning">${count(n)}<//>` : countCell(n)),
    },
  ];
  return html`
    <${PageHeader} title="Exchanges"><${Opener} kind="primary" dialog=${html`<${ExchangeDialog} />`}>Add exchange<//><//>
    <section class="card">
      <${PagedTable} url=${within("exchanges", useRoute().vhost)} query=${QUERY} columns=${columns} search="Search exchanges" empty="No exchanges." />
    </section>`;
}
