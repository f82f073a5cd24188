import { DepthChart, RateChart } from "../components/chart.js";
import { Opener } from "../components/dialog.js";
import { Badge, Card, Empty, PageHeader, Pending, Stat } from "../components/layout.js";
import { exchangeName, within, withQuery } from "../lib/api.js";
import { bytes, count, duration, plural } from "../lib/format.js";
import { HISTORY, usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { href, links, useRoute } from "../lib/route.js";
import { may, oneVhost } from "../lib/session.js";
import { health } from "./cluster.js";
import { QueueDialog } from "./queues.js";

/** @param {Api.Named} queue */
const messagesLink = (queue) => links.queue(queue, "messages");

const clusterLink = () => href("cluster");

/** @type {Record<string, {label: string, tone: string, link?: (item: Api.Attention) => string} | undefined>} */
const KINDS = {
  damage: { label: "Damage", tone: "danger" },
  alarm: { label: "Alarm", tone: "danger" },
  node_down: { label: "Node down", tone: "danger", link: clusterLink },
  node_alarm: { label: "Alarm", tone: "danger", link: clusterLink },
  node_behind: { label: "Behind", tone: "warning", link: clusterLink },
  blocked: { label: "Blocked", tone: "danger", link: ({ name }) => links.connection(name) },
  held_back: { label: "Held back", tone: "danger", link: links.queue },
  discarding: { label: "Discarding", tone: "danger", link: links.queue },
  no_consumer: { label: "No consumer", tone: "warning", link: links.queue },
  growing: { label: "Growing", tone: "warning", link: links.queue },
  old_message: { label: "Old message", tone: "warning", link: messagesLink },
  unroutable: { label: "Unroutable", tone: "warning", link: links.exchange },
};

/** @param {Api.Attention} item */
function attentionRow(item) {
  const kind = KINDS[item.kind];
  return html`<li key=${item.kind + item.vhost + item.name}>
    <${Badge} tone=${kind?.tone}>${kind?.label ?? item.kind}<//>
    <div>
      ${kind?.link ? html`<a href=${kind.link(item)}>${exchangeName(item.name)}</a>` : item.name}
      ${item.vhost && item.vhost !== "/" && html`<span class="zero"> in ${item.vhost}</span>`}
      <small>${item.detail}</small>
    </div>
  </li>`;
}

function Attention() {
  /** @type {import("../lib/poll.js").Loaded<Api.Attention[]>} */
  const { data, error } = usePoll(within("warren/attention", useRoute().vhost));
  if (!data) return html`<${Card} title="Needs attention"><${Pending} error=${error} /><//>`;
  return html`<${Card} title="Needs attention">
    ${data.length ? html`<ul class="attention">${data.map(attentionRow)}</ul>` : html`<${Empty}>Nothing needs attention.<//>`}
  <//>`;
}

/** @param {{label: string, alarm: boolean, share: number, note: string, children: View}} props share is 1 at the alarm */
const Gauge = ({ label, alarm, share, note, children }) =>
  html`<div class="gauge">
    <span>${label}${alarm && html`<${Badge} tone="danger">alarm<//>`}</span><strong>${children}</strong>
    <progress class=${alarm ? "alarm" : null} aria-label="${label}: how near the alarm is" value=${Number.isFinite(share) ? share : 0} />
    <small>${note}</small>
  </div>`;

/** @param {Api.Node} node */
const nodeRow = (node) =>
  html`<li key=${node.name}>
    ${health(node)}
    <div>
      ${node.name}<span class="zero"> ${node.role}</span>
      ${node.running && html`<small>${bytes(node.mem_used)} of memory used, ${bytes(node.disk_free)} of disk free</small>`}
    </div>
  </li>`;

function Resources() {
  /** @type {import("../lib/poll.js").Loaded<Api.Node[]>} */
  const { data, error } = usePoll("nodes");
  const node = data?.[0];
  if (!node) return html`<${Card} title="Resources"><${Pending} error=${error} /><//>`;
  if (node.role !== "single") {
    return html`<${Card} title="Nodes" actions=${html`<a href=${clusterLink()}>Cluster</a>`}><ul class="attention">${data.map(nodeRow)}</ul><//>`;
  }
  return html`<${Card} title="Resources" actions=${html`<small>Up ${duration(node.uptime)}</small>`}>
    <${Gauge} label="Memory" alarm=${node.mem_alarm} share=${node.mem_used / node.mem_limit}
      note="Publishers wait as it nears ${bytes(node.mem_limit)}.">${bytes(node.mem_used)} used<//>
    <${Gauge} label="Disk" alarm=${node.disk_free_alarm} share=${node.disk_free_limit / node.disk_free}
      note="Publishers wait below ${bytes(node.disk_free_limit)} free.">${bytes(node.disk_free)} free<//>
  <//>`;
}

/** @param {{overview: Api.Overview}} props */
function Welcome({ overview }) {
  const vhost = oneVhost(useRoute().vhost);
  const amqp = overview.listeners?.find(({ protocol }) => protocol.startsWith("amqp"));
  const scheme = amqp?.protocol === "amqp/ssl" ? "amqps" : "amqp";
  const url = `${scheme}://USER:PASSWORD@${location.hostname}:${amqp?.port ?? 5672}/${encodeURIComponent(vhost)}`;
  return html`<${Card} title="Send your first message">
    <div class="welcome">
      <div>
        <p>Any RabbitMQ client connects to this address. In Python, with <code>pip install pika</code>:</p>
        <pre>${`import pika
url = "${url}"
channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
channel.queue_declare("hello", durable=True)
channel.confirm_delivery()
channel.basic_publish("", "hello", "Hello, Warren")`}</pre>
      </div>
      <div>
        <p>Or stay here: add a queue, then choose Publish on its page.</p>
        <${Opener} kind="primary" dialog=${html`<${QueueDialog} />`}>Add queue<//>
      </div>
    </div>
  <//>`;
}

export function OverviewPage() {
  /** @type {import("../lib/poll.js").Loaded<Api.Overview>} */
  const { data, error } = usePoll(withQuery("overview", HISTORY));
  const { vhost } = useRoute();
  if (!data) return html`<${Pending} error=${error} />`;
  const { queue_totals: depth, object_totals: totals } = data;
  const scope = vhost ? " · Totals and charts cover all your virtual hosts" : "";
  return html`
    <${PageHeader} title="Overview" detail="${data.cluster_name} · Warren ${data.warren_version}${scope}" />
    ${data.alarms.map((alarm) => html`<p class="banner" role="alert"><strong>The broker is short of ${alarm}.</strong> Publishers wait until that passes.</p>`)}
    ${totals.queues === 0 && html`<${Welcome} overview=${data} />`}
    <div class="stats">
      <${Stat} label="Messages" value=${count(depth.messages)} note="${count(depth.messages_unacknowledged)} unacked"
        link=${href("queues", { sort: "messages", reverse: true })} />
      <${Stat} label="Queues" value=${count(totals.queues)} note=${plural(totals.exchanges, "exchange")} link=${href("queues")} />
      <${Stat} label="Connections" value=${count(totals.connections)} note=${plural(totals.channels, "channel")} link=${href("connections")} />
      <${Stat} label="Consumers" value=${count(totals.consumers)} link=${href("queues", { sort: "consumers", reverse: true })} />
    </div>
    <div class="columns"><${RateChart} of=${data} /><${DepthChart} of=${depth} /></div>
    <div class="columns uneven"><${Attention} />${may.monitor() && html`<${Resources} />`}</div>`;
}
