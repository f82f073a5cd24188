import { Destroy, Dialog, notify, Opener } from "../components/dialog.js";
import { Check, Field, VhostField } from "../components/form.js";
import { Badge, countCell, PageHeader, Pending } from "../components/layout.js";
import { byName, Table, vhostColumn } from "../components/table.js";
import { change, exchangeName, path, requireUnused, within } from "../lib/api.js";
import { count } from "../lib/format.js";
import { usePoll } from "../lib/poll.js";
import { html, useState } from "../lib/preact.js";
import { route, useRoute } from "../lib/route.js";
import { may, oneVhost } from "../lib/session.js";

/** @type {Record<Api.Shovel["state"], "good" | "warning" | "danger" | undefined>} */
const TONES = { running: "good", starting: "warning", paused: undefined, terminated: "danger" };

const SOURCE = { prefix: "src", label: "Source", keyHelp: "The binding key, such as orders.#" };
const DESTINATION = { prefix: "dest", label: "Destination", keyHelp: "Leave it empty to keep each message's own." };

/** The fields of one end, which are named as the keys of a definition. @param {{end: typeof SOURCE}} props */
function EndFields({ end: { prefix, label, keyHelp } }) {
  const [kind, setKind] = useState("queue");
  return html`
    <${Field} label="${label} URI" name="${prefix}-uri" type="password" autocomplete="new-password"
      help="amqp[s]://USER:PASSWORD@HOST/VHOST. Leave it empty for this virtual host." />
    <div class="pair">
      <${Field} label="${label} kind" choices=${["queue", "exchange"]} value=${kind} onValue=${setKind} />
      <${Field} label="${label} name" name="${prefix}-${kind}" required />
    </div>
    ${kind === "exchange" && html`<${Field} label="${label} key" name="${prefix}-exchange-key" help=${keyHelp} />`}`;
}

function ShovelDialog() {
  /** @param {Record<string, string>} values */
  async function save({ name, vhost, once, ...ends }) {
    await requireUnused(within("shovels", vhost), name);
    const here = path`amqp:///${vhost}`;
    const given = Object.fromEntries(Object.entries(ends).filter(([, text]) => text));
    const value = { "src-uri": here, "dest-uri": here, ...given, "src-delete-after": once ? "queue-length" : "never" };
    await change("PUT", path`parameters/shovel/${vhost}/${name}`, { value });
    return `Added ${name}.`;
  }
  return html`<${Dialog} title="New shovel" action="Add shovel" onSubmit=${save}>
    <div class="pair"><${Field} label="Name" name="name" required /><${VhostField} initial=${oneVhost(route.value.vhost)} /></div>
    <${EndFields} end=${SOURCE} />
    <${EndFields} end=${DESTINATION} />
    <${Check} label="Only once" name="once" help="Move what the source queue holds now, then delete the shovel." />
  <//>`;
}

/** @param {string} uri @param {string} [queue] @param {string} [exchange] @param {string} [key] */
function endCell(uri, queue, exchange, key) {
  const onExchange = exchange === undefined ? "each message's exchange" : `exchange ${exchangeName(exchange)}`;
  return html`${queue ? `queue ${queue}` : onExchange} ${key && html`<code>${key}</code>`}<small>${uri}</small>`;
}

/** @param {Api.Shovel} shovel */
function stateCell({ state, blocked_status, reason }) {
  const blocked = blocked_status === "blocked";
  return html`<${Badge} tone=${blocked ? "warning" : TONES[state]}>${blocked ? "blocked" : state}<//><small>${reason}</small>`;
}

/** @param {Api.Shovel} shovel */
function controls({ vhost, name, state }) {
  /** @param {string} label @param {string} method @param {string} url @param {string} done */
  const button = (label, method, url, done) => {
    const act = () =>
      change(method, url).then(
        () => notify(`${done} ${name}.`),
        (error) => notify(error.message),
      );
    return html`<button type="button" class="small" onClick=${act}>${label}</button>`;
  };
  const [shovel, paused] = [path`shovels/vhost/${vhost}/${name}`, path`warren/shovels/${vhost}/${name}/paused`];
  return html`
    ${state === "paused" ? button("Resume", "DELETE", paused, "Resumed") : button("Pause", "PUT", paused, "Paused")}
    ${state !== "paused" && button("Restart", "DELETE", `${shovel}/restart`, "Restarted")}
    <${Destroy} small action="Delete" subject=${name} done="Deleted ${name}." run=${() => change("DELETE", shovel)}>
      It stops moving messages. Those in a source queue stay there.
    <//>`;
}

export function ShovelsPage() {
  /** @type {import("../lib/poll.js").Loaded<Api.Shovel[]>} */
  const { data, error } = usePoll(within("shovels", useRoute().vhost));
  /** @type {(import("../components/table.js").Column<Api.Shovel> | false)[]} */
  const columns = [
    { label: "Name", kind: "wide", cell: (s) => html`${s.name}${s.owner && html`<small>as ${s.owner}</small>`}` },
    vhostColumn(),
    { label: "From", kind: "wide", cell: (s) => endCell(s.src_uri, s.src_queue, s.src_exchange, s.src_exchange_key) },
    { label: "To", kind: "wide", cell: (s) => endCell(s.dest_uri, s.dest_queue, s.dest_exchange, s.dest_exchange_key) },
    { label: "State", kind: "wide", cell: stateCell },
    {
      label: "Forwarded",
      kind: "number",
      cell: (s) =>
        html`${countCell(s.forwarded)}${s.unroutable > 0 && html`<small>${count(s.unroutable)} unroutable</small>`}`,
    },
    may.setPolicies() && { label: "Actions", kind: "controls", cell: controls },
  ];
  const empty = "No shovels. One moves messages from a queue or an exchange to another, here or on another broker.";
  return html`
    <${PageHeader} title="Shovels">
      ${may.setPolicies() && html`<${Opener} kind="primary" dialog=${html`<${ShovelDialog} />`}>Add shovel<//>`}
    <//>
    <section class="card">
      ${data ? html`<${Table} columns=${columns} rows=${data} rowKey=${byName} empty=${empty} />` : html`<${Pending} error=${error} />`}
    </section>`;
}
