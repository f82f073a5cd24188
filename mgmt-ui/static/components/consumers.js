import { count } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { links } from "../lib/route.js";
import { Badge, Card, queueLink } from "./layout.js";
import { Table } from "./table.js";

const MAX_ROWS = 100;

/** @param {Api.Consumer} consumer */
const tagCell = ({ consumer_tag, ack_required, exclusive, active }) =>
  html`<code>${consumer_tag}</code>${[
    !ack_required && "auto-ack",
    exclusive && "exclusive",
    !active && "standing by",
  ].map((trait) => trait && html`<${Badge}>${trait}<//>`)}`;

/** @param {{consumers?: Api.Consumer[], of: "queue" | "channel"}} props */
export function Consumers({ consumers = [], of }) {
  /** @type {import("./table.js").Column<Api.Consumer>[]} */
  const columns = [
    of === "channel"
      ? { label: "Queue", cell: ({ queue }) => queueLink(queue) }
      : {
          label: "Channel",
          cell: ({ channel_details: { name, user } }) =>
            html`<a href=${links.channel(name)}>${name}</a><small>${user}</small>`,
        },
    { label: "Tag", kind: "optional", cell: tagCell },
    {
      label: "Prefetch",
      kind: "number",
      cell: (consumer) => (consumer.prefetch_count ? count(consumer.prefetch_count) : "unlimited"),
    },
  ];
  return html`<${Card} title="Consumers">
    <${Table} columns=${columns} rows=${consumers.slice(0, MAX_ROWS)} empty="Nothing is consuming."
      rowKey=${(/** @type {Api.Consumer} */ consumer) => consumer.channel_details.name + consumer.consumer_tag} />
    ${consumers.length > MAX_ROWS && html`<footer><span>The first ${MAX_ROWS} of ${count(consumers.length)}</span></footer>`}
  <//>`;
}
