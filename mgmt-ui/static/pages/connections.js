import { Dialog, Opener } from "../components/dialog.js";
import { Field } from "../components/form.js";
import { Badge, Card, countCell, PageHeader, Pending, Stat, TableFacts } from "../components/layout.js";
import { PagedTable, rateColumn, vhostColumn } from "../components/table.js";
import { path, request, user } from "../lib/api.js";
import { bytes, dateTime, duration, perSecond, plural, rateOf, text } from "../lib/format.js";
import { usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { go, href, links, useRoute } from "../lib/route.js";
import { may } from "../lib/session.js";
import { ChannelTable } from "./channels.js";

/** @param {Api.Connection} connection */
const title = (connection) => connection.user_provided_name || connection.name;

/** Kafka has no channels and no heartbeat of AMQP's kind. @param {Api.Connection} connection */
const isKafka = ({ protocol }) => protocol === "Kafka";

/** @param {Api.Connection} connection */
const badges = (connection) =>
  html`${isKafka(connection) && html`<${Badge}>Kafka<//>`}${connection.state !== "running" && html`<${Badge} tone="danger">${connection.state}<//>`}${connection.ssl && html`<${Badge}>TLS<//>`}`;

/** @param {Api.Connection} connection */
const age = (connection) => duration(Math.max(0, Date.now() - connection.connected_at));

/** @param {Api.Connection} connection */
function clientCell(connection) {
  const { product, version } = connection.client_properties ?? {};
  const details = [connection.user_provided_name && connection.name, `${text(product)} ${text(version)}`.trim()];
  return html`<a href=${links.connection(connection.name)}>${title(connection)}</a>${badges(connection)}
    <small>${details.filter(Boolean).join(" · ")}</small>`;
}

export function ConnectionsPage() {
  const { vhost } = useRoute();
  /** @type {(import("../components/table.js").Column<Api.Connection> | false)[]} */
  const columns = [
    { label: "Client", sort: "user_provided_name", cell: clientCell },
    { label: "User", sort: "user", cell: (c) => c.user },
    vhostColumn(),
    { label: "Node", kind: "optional", sort: "node", cell: (c) => c.node },
    { label: "Channels", kind: "number optional", sort: "channels", cell: (c) => !isKafka(c) && countCell(c.channels) },
    rateColumn("Publish", "publish"),
    rateColumn("Deliver", "deliver_get"),
    { label: "Open for", kind: "number optional", sort: "connected_at", cell: age },
  ];
  return html`
    <${PageHeader} title="Connections" />
    <section class="card">
      <${PagedTable} url=${vhost ? path`vhosts/${vhost}/connections` : "connections"} columns=${columns}
        search="Search by name or address" empty="No clients are connected." />
    </section>`;
}

/** @param {{connection: Api.Connection}} props */
function CloseDialog({ connection }) {
  /** @param {Record<string, string>} values */
  async function close({ reason }) {
    // fetch sends each character of a header as one byte.
    const utf8 = String.fromCharCode(...new TextEncoder().encode(reason));
    await request("DELETE", path`connections/${connection.name}`, { headers: reason ? { "X-Reason": utf8 } : {} });
    go(href("connections"));
    return `Closed ${title(connection)}.`;
  }
  const amqp = html`<p>This ends <strong>${plural(connection.channels, "channel")}</strong>. Unacknowledged messages go back to their
      ${" "}queues, and its exclusive queues are deleted.</p>
    <${Field} label="Reason" name="reason" maxlength="200" help="The client is told this." />`;
  return html`<${Dialog} title="Close ${title(connection)}?" action="Close connection" danger onSubmit=${close}>
    ${isKafka(connection) ? html`<p>A Kafka client is told no reason, and usually connects again by itself.</p>` : amqp}
  <//>`;
}

/** @param {{segments: string[]}} props */
export function ConnectionPage({ segments: [name] }) {
  const url = path`connections/${name}`;
  /** @type {import("../lib/poll.js").Loaded<Api.Connection>} */
  const { data: connection, error } = usePoll(url);
  if (!connection) return html`<${Pending} error=${error} />`;
  const detail = html`${connection.user} in ${connection.vhost}, on ${connection.node} · ${name}${badges(connection)}`;
  const closable = may.administer() || connection.user === user.value?.name;
  return html`
    <${PageHeader} title=${title(connection)} parent=${["Connections", href("connections")]} detail=${detail}>
      ${closable && html`<${Opener} kind="destructive" dialog=${html`<${CloseDialog} connection=${connection} />`}>Close connection<//>`}
    <//>
    <div class="stats">
      <${Stat} label="Publish" value=${perSecond(rateOf(connection, "publish"))} note="${bytes(connection.recv_oct_details?.rate)}/s from the client" />
      <${Stat} label="Deliver" value=${perSecond(rateOf(connection, "deliver_get"))} note="${bytes(connection.send_oct_details?.rate)}/s to the client" />
      <${Stat} label="Open for" value=${age(connection)} note=${dateTime(connection.connected_at)} />
      ${!isKafka(connection) && html`<${Stat} label="Heartbeat" value=${connection.timeout ? `${connection.timeout} s` : "off"} />`}
    </div>
    ${!isKafka(connection) && html`<${Card} title="Channels"><${ChannelTable} url="${url}/channels" /><//>`}
    <${Card} title="Client properties"><${TableFacts} table=${connection.client_properties ?? {}} /><//>`;
}
