import { change, exchangeName, exchangePath, path, within } from "../lib/api.js";
import { pairs } from "../lib/format.js";
import { parseJSON } from "../lib/json.js";
import { BINDING_ARGUMENTS } from "../lib/options.js";
import { usePoll } from "../lib/poll.js";
import { html, useState } from "../lib/preact.js";
import { Destroy, Dialog } from "./dialog.js";
import { Field, Picker } from "./form.js";
import { Badge, exchangeLink, queueLink } from "./layout.js";
import { Options } from "./options.js";
import { PagedTable } from "./table.js";

/** @param {{vhost: string, source: string, destination_type: string, destination: string}} binding */
const between = ({ vhost, source, destination_type, destination }) =>
  path`bindings/${vhost}/e/${exchangeName(source)}/${destination_type[0]}/${destination}`;

/** Binds to a given queue, or from a given exchange. @param {{vhost: string, queue?: string, exchange?: string}} props */
export function BindDialog({ vhost, queue, exchange }) {
  const [kind, setKind] = useState("queue");
  /** @param {Record<string, string>} values */
  async function bind({ source = exchange ?? "", destination = queue ?? "", routing_key, options }) {
    const body = { routing_key, arguments: parseJSON(options) };
    await change("POST", between({ vhost, source, destination_type: kind, destination }), body);
    return `Bound ${destination} to ${source}.`;
  }
  return html`<${Dialog} title="Add a binding ${queue ? `to ${queue}` : `from ${exchange}`}" action="Bind" onSubmit=${bind}>
    ${
      queue
        ? html`<${Picker} label="From exchange" name="source" field="exchange" required from=${within("exchanges", vhost)} />`
        : html`<div class="pair">
            <${Field} label="To" choices=${["queue", "exchange"]} onValue=${setKind} />
            <${Picker} label="Name" name="destination" field=${kind} required from=${within(`${kind}s`, vhost)} />
          </div>`
    }
    <${Field} label="Routing key" name="routing_key" help="In a topic exchange, * stands for one word and # for any number." />
    <${Options} label="Arguments" name="options" known=${BINDING_ARGUMENTS} />
  <//>`;
}

/** @param {Api.Binding} binding */
function destinationCell({ vhost, destination: name, destination_type }) {
  if (destination_type === "queue") return queueLink({ vhost, name });
  return html`${exchangeLink({ vhost, name })}<${Badge}>exchange<//>`;
}

/** @param {{binding: Api.Binding}} props */
function AutoDeleteWarning({ binding: { vhost, source } }) {
  /** @type {import("../lib/poll.js").Loaded<Api.Exchange>} */
  const { data } = usePoll(exchangePath({ vhost, name: source }));
  return data?.auto_delete && html` <strong>${source} is auto-delete: removing its last binding deletes it.</strong>`;
}

/** The default exchange's bindings are implied, and cannot be removed. @param {Api.Binding} binding */
const unbindCell = (binding) =>
  binding.source &&
  html`<${Destroy} small action="Unbind" subject=${binding.destination} done="Removed the binding."
    run=${() => change("DELETE", between(binding) + path`/${binding.properties_key}`)}>
    ${binding.source} will stop routing “${binding.routing_key}” to it. Messages that are already queued stay.
    <${AutoDeleteWarning} binding=${binding} />
  <//>`;

/** @param {Api.Binding} binding */
const identity = (binding) => between(binding) + binding.properties_key;

/** @param {{url: string, direction: "in" | "out", empty: string}} props */
export function Bindings({ url, direction, empty }) {
  /** @type {import("./table.js").Column<Api.Binding>[]} */
  const columns = [
    direction === "in"
      ? { label: "From", cell: ({ vhost, source }) => exchangeLink({ vhost, name: source }) }
      : { label: "To", cell: destinationCell },
    { label: "Routing key", cell: (b) => html`<code>${b.routing_key}</code><small>${pairs(b.arguments)}</small>` },
    { label: "Actions", kind: "controls", cell: unbindCell },
  ];
  return html`<${PagedTable} url=${url} param=${direction} columns=${columns} rowKey=${identity} empty=${empty} />`;
}
