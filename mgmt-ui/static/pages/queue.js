import { BindDialog, Bindings } from "../components/bindings.js";
import { DepthChart, RateChart } from "../components/chart.js";
import { Consumers } from "../components/consumers.js";
import { Destroy, Opener } from "../components/dialog.js";
import { Badge, Card, exchangeLink, Facts, PageHeader, Pending, Stat, Tabs, traits } from "../components/layout.js";
import { PublishDialog } from "../components/publish.js";
import { Settings } from "../components/settings.js";
import { change, queuePath, request, withQuery } from "../lib/api.js";
import { bytes, count, duration, plural } from "../lib/format.js";
import { QUEUE_ARGUMENTS, STREAM_ARGUMENTS } from "../lib/options.js";
import { HISTORY, usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { go, href, links } from "../lib/route.js";
import { keeps } from "../lib/streams.js";
import { Messages } from "./messages.js";

/** What an action would destroy, kept up to date while the user decides. @param {{queue: Api.Queue, purge?: boolean}} props */
function Loss({ queue, purge }) {
  /** @type {import("../lib/poll.js").Loaded<Api.Queue>} */
  const { data = queue } = usePoll(queuePath(queue));
  const lost = purge ? data.messages_ready + (data.messages_delayed ?? 0) : data.messages;
  const rest = purge ? "Unacknowledged messages stay." : `It cancels ${plural(data.consumers, "consumer")}.`;
  return html`This destroys <strong>${plural(lost, "message")}</strong> for good. ${rest}`;
}

/** @param {{queue: Api.Queue}} props */
function Header({ queue }) {
  const { vhost, name } = queue;
  const remove = () => request("DELETE", queuePath(queue)).then(() => go(href("queues")));
  const detail = html`Queue in ${vhost}<${Badge}>${queue.type}<//>${traits(queue)}`;
  const purge = html`<${Destroy} action="Purge" subject=${name} done="Purged ${name}." run=${() => change("DELETE", `${queuePath(queue)}/contents`)}>
    <${Loss} queue=${queue} purge />
  <//>`;
  return html`<${PageHeader} title=${name} parent=${["Queues", href("queues")]} detail=${detail}>
    <a class="button" href=${href("topology", { vhost, queue: name })}>Topology</a>
    ${queue.partition ? html`<a class="button" href=${links.stream({ vhost, name: queue.partition.stream })}>Stream</a>` : purge}
    <${Destroy} action="Delete" subject=${name} done="Deleted ${name}." run=${remove}><${Loss} queue=${queue} /><//>
    <${Opener} kind="primary" dialog=${html`<${PublishDialog} vhost=${vhost} queue=${name} />`}>Publish<//>
  <//>`;
}

/** @param {Record<string, number>} [reasons] */
const byReason = (reasons = {}) =>
  Object.entries(reasons)
    .filter(([, n]) => n > 0)
    .map(
      ([reason, n]) =>
        `${count(n)} ${reason.replace("maxlen", "over the length limit").replace("delivery_limit", "over the delivery limit")}`,
    )
    .join(", ") || "none";

/** @param {{queue: Api.Queue}} props */
function DeadLetters({ queue }) {
  const { vhost, dead_letter_exchange: name, dead_letter_routing_key: key } = queue;
  const rows = [
    ["Go to", name === undefined ? "nowhere: they are discarded" : exchangeLink({ vhost, name })],
    ["With the key", key && html`<code>${key}</code>`],
    ["Dead-lettered", byReason(queue.dead_lettered)],
    ["Not yet placed", queue.messages_dead_lettering > 0 && count(queue.messages_dead_lettering)],
    ["Discarded", byReason(queue.discarded)],
    ["Refused when full", queue.refused > 0 && count(queue.refused)],
  ];
  return html`<${Card} title="Dead letters"><${Facts} rows=${rows} /><//>`;
}

/** @param {{queue: Api.Queue}} props */
function QueueStats({ queue }) {
  const delayed = queue.messages_delayed ? `${count(queue.messages_delayed)} more wait for a retry` : null;
  return html`
    <div class="stats">
      <${Stat} label="Ready" value=${count(queue.messages_ready)} note=${delayed} link=${links.queue(queue, "messages")} />
      <${Stat} label="Unacked" value=${count(queue.messages_unacknowledged)} note=${plural(queue.consumers, "consumer")} />
      <${Stat} label="Oldest message" value=${queue.messages ? duration(queue.oldest_message_age_ms) : "–"} />
      <${Stat} label="Size" value=${bytes(queue.message_bytes)} />
    </div>`;
}

/** @param {{queue: Required<Api.Queue>}} props */
const StreamStats = ({ queue: { partition: p, retention, consumers } }) =>
  html`<div class="stats">
    <${Stat} label="Messages" value=${count(p.messages)} note=${plural(consumers, "AMQP consumer")} />
    <${Stat} label="Next offset" value=${count(p.next_offset)} note="the first is ${count(p.first_offset)}" />
    <${Stat} label="Size" value=${bytes(p.bytes)} note=${plural(p.segments, "segment")} />
    <${Stat} label="Keeps" value=${keeps(retention)} note="partition ${p.partition} of ${p.stream}" />
  </div>`;

/** @param {{queue: Api.Queue}} props */
function Summary({ queue }) {
  const bind = html`<${Opener} kind="small" dialog=${html`<${BindDialog} vhost=${queue.vhost} queue=${queue.name} />`}>Add binding<//>`;
  const consumers = html`<${Consumers} consumers=${queue.consumer_details} of="queue" />`;
  return html`
    <${queue.partition ? StreamStats : QueueStats} queue=${queue} />
    <div class="columns"><${RateChart} of=${queue} /><${DepthChart} of=${queue} /></div>
    <div class="columns">
      <${Card} title="Bindings" actions=${bind}><${Bindings} url="${queuePath(queue)}/bindings" direction="in" /><//>
      <${Settings} of=${queue} known=${queue.partition ? STREAM_ARGUMENTS : QUEUE_ARGUMENTS} />
    </div>
    ${queue.partition ? consumers : html`<div class="columns uneven">${consumers}<${DeadLetters} queue=${queue} /></div>`}`;
}

/** @param {{segments: string[]}} props */
export function QueuePage({ segments: [vhost, name, tab] }) {
  const browsing = tab === "messages";
  /** @type {import("../lib/poll.js").Loaded<Api.Queue>} */
  const { data: queue, error } = usePoll(withQuery(queuePath({ vhost, name }), browsing ? {} : HISTORY));
  if (!queue) return html`<${Pending} error=${error} />`;
  const tabs = [
    ["Summary", links.queue(queue), !browsing],
    [html`Messages<${Badge}>${count(queue.messages)}<//>`, links.queue(queue, "messages"), browsing],
  ];
  return html`<${Header} queue=${queue} /><${Tabs} label="Queue" tabs=${tabs} /><${browsing ? Messages : Summary} queue=${queue} />`;
}
