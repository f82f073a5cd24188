import { Destroy, Dialog, Opener } from "../components/dialog.js";
import { Check, Field, VhostField } from "../components/form.js";
import { Badge, Card, countCell, PageHeader, Pending, queueLink, Stat, TableFacts } from "../components/layout.js";
import { PagedTable, vhostColumn } from "../components/table.js";
import { change, request, within } from "../lib/api.js";
import { bytes, count, plural } from "../lib/format.js";
import { usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { go, href, links, route, useRoute } from "../lib/route.js";
import { oneVhost } from "../lib/session.js";
import { keeps, streamPath } from "../lib/streams.js";
import { GroupTable, ResetDialog } from "./groups.js";

/** A limit in the broker's unit, or its word for none. @param {string} typed @param {number} unit */
const limit = (typed, unit) => (typed ? String(Math.ceil(Number(typed) * unit)) : "-1");

/** @param {Record<string, string>} values */
async function declare({ vhost, name, partitions, days, size, compact }) {
  const policies = [compact && "compact", (days || size || !compact) && "delete"];
  const configs = {
    "retention.ms": limit(days, 86_400_000),
    "retention.bytes": limit(size, 1024 ** 2),
    "cleanup.policy": policies.filter(Boolean).join(","),
  };
  await change("PUT", streamPath({ vhost, name }), { partitions, configs });
  go(links.stream({ vhost, name }));
  return `Declared ${name}.`;
}

const StreamDialog = () =>
  html`<${Dialog} title="Add a stream" action="Add stream" onSubmit=${declare}>
    <${Field} label="Name" name="name" required help="Kafka clients know it as a topic of this name." />
    <div class="pair">
      <${VhostField} initial=${oneVhost(route.value.vhost)} />
      <${Field} label="Partitions" name="partitions" type="number" min="1" initial="1" required />
    </div>
    <div class="pair">
      <${Field} label="Days to keep" name="days" type="number" min="0.001" step="any" help="Empty for no limit." />
      <${Field} label="MiB to keep" name="size" type="number" min="1" help="In each partition. Empty for no limit." />
    </div>
    <${Check} label="Compact" name="compact" help="Keep only the last message of each key." />
  <//>`;

/** @param {Api.Stream} stream */
const reach = ({ kafka }) => !kafka && html`<${Badge}>AMQP only<//>`;

export function StreamsPage() {
  /** @type {(import("../components/table.js").Column<Api.Stream> | false)[]} */
  const columns = [
    { label: "Name", sort: "name", cell: (s) => html`<a href=${links.stream(s)}>${s.name}</a>${reach(s)}` },
    vhostColumn(),
    { label: "Keeps", kind: "optional", cell: (s) => keeps(s.retention) },
    { label: "Partitions", kind: "number", sort: "partitions", cell: (s) => count(s.partitions) },
    { label: "Messages", kind: "number", sort: "messages", cell: (s) => countCell(s.messages) },
    { label: "Size", kind: "number optional", sort: "bytes", cell: (s) => bytes(s.bytes) },
  ];
  return html`
    <${PageHeader} title="Streams"><${Opener} kind="primary" dialog=${html`<${StreamDialog} />`}>Add stream<//><//>
    <section class="card">
      <${PagedTable} url=${within("warren/streams", useRoute().vhost)} columns=${columns} search="Search streams"
        empty="No streams yet. One keeps its messages after they are read, over AMQP or Kafka." />
    </section>`;
}

/** @param {{stream: Api.Stream}} props */
function Partitions({ stream }) {
  /** @param {Api.Partition} partition */
  const queue = (partition) => ({ vhost: stream.vhost, name: partition.queue });
  /** @type {import("../components/table.js").Column<Api.Partition>[]} */
  const columns = [
    { label: "Partition", cell: (p) => p.partition },
    { label: "Queue", cell: (p) => queueLink(queue(p)) },
    { label: "First offset", kind: "number optional", cell: (p) => countCell(p.first_offset) },
    { label: "Next offset", kind: "number", cell: (p) => countCell(p.next_offset) },
    { label: "Messages", kind: "number optional", sort: "messages", cell: (p) => countCell(p.messages) },
    { label: "Size", kind: "number optional", sort: "bytes", cell: (p) => bytes(p.bytes) },
    {
      label: "Actions",
      kind: "controls",
      cell: (p) => html`<a class="button small" href=${links.queue(queue(p), "messages")}>Browse</a>`,
    },
  ];
  return html`<${PagedTable} url="${streamPath(stream)}/partitions" columns=${columns}
    rowKey=${(/** @type {Api.Partition} */ p) => p.partition} empty="Its queues have been deleted." />`;
}

/** @param {{segments: string[]}} props */
export function StreamPage({ segments: [vhost, name] }) {
  const url = streamPath({ vhost, name });
  /** @type {import("../lib/poll.js").Loaded<Api.Stream>} */
  const { data: stream, error } = usePoll(url);
  if (!stream) return html`<${Pending} error=${error} />`;
  const remove = () => request("DELETE", url).then(() => go(href("streams")));
  const addGroup = html`<${Opener} kind="small" dialog=${html`<${ResetDialog} vhost=${vhost} stream=${name} />`}>Place a group<//>`;
  return html`
    <${PageHeader} title=${name} parent=${["Streams", href("streams")]} detail=${html`Stream in ${vhost}${reach(stream)}`}>
      <${Destroy} action="Delete" subject=${name} done="Deleted ${name}." run=${remove}>
        This destroys <strong>${plural(stream.partitions, "partition")}</strong> for good, with all their messages and the offsets of groups in them.
      <//>
    <//>
    <div class="stats">
      <${Stat} label="Messages" value=${count(stream.messages)} />
      <${Stat} label="Size" value=${bytes(stream.bytes)} />
      <${Stat} label="Partitions" value=${count(stream.partitions)} />
      <${Stat} label="Keeps" value=${keeps(stream.retention)} />
    </div>
    <${Card} title="Partitions"><${Partitions} stream=${stream} /><//>
    <${Card} title="Groups" actions=${stream.kafka && addGroup}>
      <${GroupTable} url="${url}/groups" param="groups" empty="No Kafka consumer group reads it." />
    <//>
    ${stream.kafka && html`<${Card} title="Topic configs"><${TableFacts} table=${stream.configs ?? {}} /><//>`}`;
}
