import { BindDialog, Bindings } from "../components/bindings.js";
import { RateChart } from "../components/chart.js";
import { Destroy, Opener } from "../components/dialog.js";
import { Badge, Card, Empty, exchangeLink, Facts, PageHeader, Pending, traits } from "../components/layout.js";
import { PublishDialog } from "../components/publish.js";
import { Settings } from "../components/settings.js";
import { exchangeName, exchangePath, request, withQuery } from "../lib/api.js";
import { ago, count, plural } from "../lib/format.js";
import { EXCHANGE_ARGUMENTS } from "../lib/options.js";
import { HISTORY, usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { go, href } from "../lib/route.js";

const RATES = [
  ["publish_in", "In", "in"],
  ["publish_out", "Routed", "out"],
];

/** @param {{exchange: Api.Exchange}} props */
function Loss({ exchange }) {
  /** @type {import("../lib/poll.js").Loaded<Api.Page<unknown>>} */
  const { data } = usePoll(`${exchangePath(exchange)}/bindings/source?page=1&page_size=1`);
  const delayed = exchange.messages_delayed ? ` and ${plural(exchange.messages_delayed, "delayed message")}` : "";
  return html`This destroys <strong>${data ? plural(data.total_count, "binding") : "the bindings"}${delayed}</strong>${" "}
    from it, and any that lead to it. Queues and their messages stay.`;
}

/** @param {{exchange: Api.Exchange}} props */
function Header({ exchange }) {
  const { vhost } = exchange;
  const name = exchangeName(exchange.name);
  const remove = () => request("DELETE", exchangePath(exchange)).then(() => go(href("exchanges")));
  const detail = html`Exchange in ${vhost}<${Badge}>${exchange.type}<//>${traits(exchange)}`;
  return html`<${PageHeader} title=${name} parent=${["Exchanges", href("exchanges")]} detail=${detail}>
    <a class="button" href=${href("topology", { vhost, exchange: name })}>Topology</a>
    ${!name.startsWith("amq.") && html`<${Destroy} action="Delete" subject=${name} done="Deleted ${name}." run=${remove}><${Loss} exchange=${exchange} /><//>`}
    ${!exchange.internal && html`<${Opener} kind="primary" dialog=${html`<${PublishDialog} vhost=${vhost} exchange=${name} />`}>Publish<//>`}
  <//>`;
}

/** @param {{exchange: Api.Exchange}} props */
function Unroutable({ exchange }) {
  const { vhost, alternate_exchange: alternate } = exchange;
  /** @param {string} key */
  const trace = (key) =>
    href("topology", { vhost, exchange: exchangeName(exchange.name), from: exchangeName(exchange.name), key });
  const recent = (exchange.unroutable_keys ?? []).map(({ routing_key: key, at }) => [
    ago(at),
    html`<a href=${trace(key)}><code>${key || '""'}</code></a>`,
  ]);
  const rows = [
    ["Reached no queue", count(exchange.unroutable)],
    ["Alternate exchange", alternate === undefined ? "none" : exchangeLink({ vhost, name: alternate })],
    ...recent,
  ];
  return html`<${Card} title="Unroutable messages"><${Facts} rows=${rows} /><//>`;
}

/** @param {{segments: string[]}} props */
export function ExchangePage({ segments: [vhost, name] }) {
  const url = exchangePath({ vhost, name });
  /** @type {import("../lib/poll.js").Loaded<Api.Exchange>} */
  const { data: exchange, error } = usePoll(withQuery(url, HISTORY));
  if (!exchange) return html`<${Pending} error=${error} />`;
  const bind = html`<${Opener} kind="small" dialog=${html`<${BindDialog} vhost=${vhost} exchange=${name} />`}>Add binding<//>`;
  const bindings = html`
    <${Card} title="Bindings" actions=${bind}>
      <${Bindings} url="${url}/bindings/source" direction="out" empty="Nothing is bound to it." />
    <//>
    <div class="columns">
      <${Card} title="Fed by"><${Bindings} url="${url}/bindings/destination" direction="in" empty="No exchange routes to it." /><//>
      <${Settings} of=${exchange} known=${EXCHANGE_ARGUMENTS} />
    </div>`;
  return html`
    <${Header} exchange=${exchange} />
    ${Boolean(exchange.messages_delayed) && html`<p>Holding ${plural(exchange.messages_delayed ?? 0, "delayed message")}.</p>`}
    <div class="columns uneven"><${RateChart} of=${exchange} rates=${RATES} /><${Unroutable} exchange=${exchange} /></div>
    ${exchange.name ? bindings : html`<${Card} title="Bindings"><${Empty}>The default exchange routes to the queue that the routing key names.<//><//>`}`;
}
