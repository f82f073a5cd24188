import { Destroy, Dialog, Opener } from "../components/dialog.js";
import { Field } from "../components/form.js";
import { Badge, countCell, Empty, PageHeader, Pending, Stat } from "../components/layout.js";
import { byName, Table } from "../components/table.js";
import { change, path } from "../lib/api.js";
import { bytes, count, duration, plural } from "../lib/format.js";
import { usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { may } from "../lib/session.js";

/** @param {string} name */
const nodePath = (name) => path`warren/cluster/nodes/${name}`;

/** @type {Record<string, string | undefined>} */
const TONES = { ok: "good", behind: "warning", filling: "warning", "not started": "warning" };

/** @param {Api.Node} node */
export const health = ({ condition }) => html`<${Badge} tone=${TONES[condition] ?? "danger"}>${condition}<//>`;

/** @param {Record<string, string>} values */
async function add({ name, address }) {
  await change("PUT", nodePath(name.trim()), { address: address.trim() });
  return `Added ${name}. Start it with an empty data directory.`;
}

const NodeDialog = () =>
  html`<${Dialog} title="Add a node" action="Add node" onSubmit=${add}>
    <p>Add it here, then start it with the cluster's secret and an empty data directory. It votes once it has caught up.</p>
    <${Field} label="Name" name="name" required help="Its --node-name." />
    <${Field} label="Address" name="address" required placeholder="mq4.example.com:25672" help="Where the other nodes reach it." />
  <//>`;

/** @param {Api.Node} node */
const removal = ({ name, role }) =>
  html`<${Destroy} small action="Remove" subject=${name} done="Removed ${name}." run=${() => change("DELETE", nodePath(name))}>
    It stops serving clients and keeping a copy, and can come back only with an empty data directory.
    ${role === "leader" && " The others elect a new leader, and you sign in again."}
  <//>`;

/** A column of what only a node that runs can tell. @param {string} label @param {(node: Api.Node) => View} cell */
const measure = (label, cell) => ({
  label,
  kind: "number optional",
  cell: (/** @type {Api.Node} */ node) => node.running && cell(node),
});

/** @param {Api.Node} node */
const lagCell = ({ lag, lag_bytes }) =>
  lag ? html`${bytes(lag_bytes)}<small>${plural(lag, "entry", "entries")}</small>` : countCell(0);

/** @param {{cluster: Api.Cluster}} props */
function Totals({ cluster: { leader, term, nodes, majority, spare } }) {
  const inSync = nodes.filter((node) => node.in_sync).length;
  return html`<div class="stats">
    <${Stat} label="Leader" value=${leader} note="term ${count(term)}" />
    <${Stat} label="In sync" value="${inSync} of ${nodes.length}" />
    <${Stat} label="A confirm takes" value=${plural(majority, "node")} />
    <${Stat} label="Can lose" value=${spare ? plural(spare, "node") : "no node"} />
  </div>`;
}

export function ClusterPage() {
  /** @type {import("../lib/poll.js").Loaded<Api.Cluster>} */
  const { data, error } = usePoll("warren/cluster");
  if (!data) return html`<${Pending} error=${error} />`;
  const editable = data.clustered && may.administer();
  /** @type {(import("../components/table.js").Column<Api.Node> | false)[]} */
  const columns = [
    { label: "Node", cell: (n) => html`${n.name}<small>${n.address}</small>` },
    { label: "Role", cell: (n) => n.role },
    { label: "Health", cell: health },
    { label: "Lag", kind: "number", cell: lagCell },
    measure("Clients", (n) => countCell(n.sockets_used)),
    measure("Memory", (n) => bytes(n.mem_used)),
    measure("Disk free", (n) => bytes(n.disk_free)),
    measure("Up for", (n) => duration(n.uptime)),
    { label: "Version", kind: "optional", cell: (n) => n.warren_version },
    editable && { label: "Actions", kind: "controls", cell: removal },
  ];
  return html`
    <${PageHeader} title="Cluster" detail=${data.name}>
      ${editable && html`<${Opener} kind="primary" dialog=${html`<${NodeDialog} />`}>Add node<//>`}
    <//>
    ${data.clustered && html`<${Totals} cluster=${data} />`}
    <section class="card">
      <${Table} columns=${columns} rows=${data.nodes} rowKey=${byName} />
      ${!data.clustered && html`<${Empty}>This is a single node. Start it with <code>--cluster-peers</code> to make it the first of a cluster.<//>`}
    </section>`;
}
