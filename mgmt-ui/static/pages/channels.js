import { Consumers } from "../components/consumers.js";
import { Badge, countCell, PageHeader, Pending, Stat } from "../components/layout.js";
import { PagedTable, rateColumn, vhostColumn } from "../components/table.js";
import { path } from "../lib/api.js";
import { count, perSecond, rateOf } from "../lib/format.js";
import { usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { href, links, useRoute } from "../lib/route.js";

/** @param {Api.Channel} channel */
const modes = ({ confirm, transactional }) =>
  [confirm && "confirms", transactional && "transactions"].map((mode) => mode && html`<${Badge}>${mode}<//>`);

/** @param {Api.Channel} channel */
const prefetch = ({ prefetch_count }) => (prefetch_count ? count(prefetch_count) : "–");

/** @param {{url: string, search?: string}} props */
export function ChannelTable({ url, search }) {
  /** @type {(import("../components/table.js").Column<Api.Channel> | false)[]} */
  const columns = [
    { label: "Channel", sort: "name", cell: (c) => html`<a href=${links.channel(c.name)}>${c.name}</a>${modes(c)}` },
    { label: "User", kind: "optional", sort: "user", cell: (c) => c.user },
    vhostColumn(),
    { label: "Consumers", kind: "number optional", sort: "consumer_count", cell: (c) => countCell(c.consumer_count) },
    { label: "Prefetch", kind: "number", sort: "prefetch_count", cell: prefetch },
    {
      label: "Unacked",
      kind: "number",
      sort: "messages_unacknowledged",
      cell: (c) => countCell(c.messages_unacknowledged),
    },
    rateColumn("Publish", "publish"),
    rateColumn("Deliver", "deliver_get"),
    rateColumn("Ack", "ack"),
  ];
  return html`<${PagedTable} url=${url} columns=${columns} search=${search} empty="No channels are open." />`;
}

export function ChannelsPage() {
  const { vhost } = useRoute();
  return html`
    <${PageHeader} title="Channels" />
    <section class="card"><${ChannelTable} url=${vhost ? path`vhosts/${vhost}/channels` : "channels"} search="Search channels" /></section>`;
}

/** @param {{segments: string[]}} props */
export function ChannelPage({ segments: [name] }) {
  /** @type {import("../lib/poll.js").Loaded<Api.Channel>} */
  const { data: channel, error } = usePoll(path`channels/${name}`);
  const connection = channel?.connection_details.name ?? "";
  /** @type {import("../lib/poll.js").Loaded<Api.Connection>} */
  const { data: client } = usePoll(connection ? path`connections/${connection}?columns=user_provided_name` : null, 0);
  if (!channel) return html`<${Pending} error=${error} />`;
  const detail = html`<span>${channel.user} in ${channel.vhost}, on <a href=${links.connection(connection)}>${client?.user_provided_name ?? connection}</a></span>${modes(channel)}`;
  return html`
    <${PageHeader} title="Channel ${channel.number}" parent=${["Channels", href("channels")]} detail=${detail} />
    <div class="stats">
      <${Stat} label="Publish" value=${perSecond(rateOf(channel, "publish"))} note="${count(channel.messages_unconfirmed)} unconfirmed" />
      <${Stat} label="Deliver" value=${perSecond(rateOf(channel, "deliver_get"))} note="${perSecond(rateOf(channel, "redeliver"))} redelivered" />
      <${Stat} label="Ack" value=${perSecond(rateOf(channel, "ack"))} />
      <${Stat} label="Unacked" value=${count(channel.messages_unacknowledged)} note="Prefetch ${channel.prefetch_count || "unlimited"}" />
    </div>
    <${Consumers} consumers=${channel.consumer_details} of="channel" />`;
}
