import { notify } from "../components/dialog.js";
import { Pending, queueLink, TableFacts } from "../components/layout.js";
import { exchangeName } from "../lib/api.js";
import { bytes, count, dateTime, text } from "../lib/format.js";
import { deathsOf, readMessage } from "../lib/messages.js";
import { bodyOf, download, hexDump, layOutJSON } from "../lib/payload.js";
import { useLoad } from "../lib/poll.js";
import { html, useMemo } from "../lib/preact.js";

const SHOWN_BYTES = 64 * 1024;
/** The headers that repeat what the death history shows. */
const DEATH_HEADER = /^x-(death$|(first|last)-death-)/;

/** @param {Api.Message} message */
function formatBody(message) {
  if (message.payload_encoding === "base64")
    return html`<pre class="hex" tabindex="0">${hexDump(bodyOf(message))}</pre>`;
  const tokens = layOutJSON(message.payload)?.map(({ text, kind }) =>
    kind ? html`<span class=${kind}>${text}</span>` : text,
  );
  return html`<pre tabindex="0">${tokens ?? message.payload}</pre>`;
}

/** @param {string} vhost @param {Api.Death} death */
const deathRow = (vhost, death) =>
  html`<li>
    <strong>${text(death.reason)}</strong> in ${queueLink({ vhost, name: text(death.queue) })}
    ${typeof death.count === "number" && death.count > 1 && `, ${count(death.count)} times`}
    <small>
      ${dateTime(Number(text(death.time)) * 1000)}, sent to ${exchangeName(text(death.exchange))}${" as "}
      ${[death["routing-keys"]].flat().map(text).join(", ")}
    </small>
  </li>`;

/** @param {{queue: Api.Named, message: Api.Message}} props */
function Envelope({ queue, message }) {
  const { headers = {}, delivery_mode, ...properties } = message.properties;
  const deaths = deathsOf(message);
  const others = Object.entries(headers).filter(([name]) => deaths.length === 0 || !DEATH_HEADER.test(name));
  const delivery = {
    exchange: exchangeName(message.exchange),
    "routing key": message.routing_key,
    arrived: dateTime(message.arrived_at),
    persistent: delivery_mode === 2,
    redelivered: message.redelivered,
    ...(message.delivery_count > 0 && { "delivery count": message.delivery_count }),
  };
  return html`<div>
    ${deaths.length > 0 && html`<h3>Death history</h3><ol class="deaths">${deaths.map((death) => deathRow(queue.vhost, death))}</ol>`}
    <h3>Properties</h3><${TableFacts} table=${{ ...delivery, ...properties }} />
    ${others.length > 0 && html`<h3>Headers</h3><${TableFacts} table=${Object.fromEntries(others)} />`}
  </div>`;
}

/** @param {{queue: Api.Named, id: string}} props */
export function MessageDetail({ queue, id }) {
  const { data: message, error } = useLoad(id, () => readMessage(queue, id, SHOWN_BYTES), 0);
  const body = useMemo(() => message && formatBody(message), [message]);
  if (!message) return html`<${Pending} error=${error} />`;
  const save = () =>
    readMessage(queue, id, 0).then(
      (whole) => download(`${queue.name}-${id}.bin`, bodyOf(whole)),
      (error) => notify(error.message),
    );
  const cut =
    message.payload_bytes > SHOWN_BYTES && `: the first ${bytes(SHOWN_BYTES)} of ${bytes(message.payload_bytes)}`;
  return html`<div class="message-detail">
    <div><header><h3>Body${cut}</h3><button class="small" onClick=${save}>Download body</button></header>${body}</div>
    <${Envelope} queue=${queue} message=${message} />
  </div>`;
}
