import { Badge, Empty, Pending } from "../components/layout.js";
import { Search } from "../components/table.js";
import { ago, bytes, count, dateTime, plural, text } from "../lib/format.js";
import { browse, deathsOf, readMessage } from "../lib/messages.js";
import { bodyOf, hex } from "../lib/payload.js";
import { useLoad, useSettled } from "../lib/poll.js";
import { html, useEffect, useState } from "../lib/preact.js";
import { amend, go, hrefWith, useRoute } from "../lib/route.js";
import { localTime } from "../lib/streams.js";
import { MessageDetail } from "./message.js";
import { MessageActions } from "./message-actions.js";

/** @param {{queue: Api.Named, message: Api.Message, open: boolean, chosen?: boolean, onChoose?: () => void}} props */
function Row({ queue, message, open, chosen, onChoose }) {
  const { id, state } = message;
  const [death] = deathsOf(message);
  const preview = message.payload_encoding === "base64" ? hex(bodyOf(message).subarray(0, 48)) : message.payload;
  return html`<li class=${chosen ? "chosen" : null}>
    <div class="message">
      ${onChoose ? html`<input type="checkbox" aria-label="Choose message ${id}" checked=${chosen} onChange=${onChoose} />` : html`<span class="offset" title="Offset">${message.offset}</span>`}
      <button aria-expanded=${open} onClick=${() => amend({ open: open ? "" : id })}>
        <span class="routing-key">${message.routing_key || "(no key)"}</span>
        <code>${preview || "(empty)"}</code>
        <span>
          ${state !== "ready" && html`<${Badge}>${state}<//>`}
          ${death && html`<${Badge} tone="warning">${text(death.reason)}<//>`}
        </span>
        <small>${bytes(message.payload_bytes)}</small>
        <small title=${dateTime(message.arrived_at)}>${ago(message.arrived_at)}</small>
      </button>
    </div>
    ${open && html`<${MessageDetail} queue=${queue} id=${id} />`}
  </li>`;
}

/** @param {{queue: Api.Queue, page: Api.Messages, search?: string}} props */
function List({ queue, page: { items, next }, search }) {
  const { open, cursor } = useRoute().query;
  const [marked, setMarked] = useState(/** @type {string[] | "all"} */ ([]));
  const shown = items.map(({ id }) => id);
  const all = marked === "all";
  const ids = shown.filter((id) => all || marked.includes(id));
  const wholePage = ids.length === shown.length;
  /** @param {string} id */
  const toggle = (id) => setMarked(ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id]);
  const offerAll = wholePage && !all && !search && Boolean(next || cursor);
  return html`
    <div class="toolbar selection">
      <label class="check">
        <input type="checkbox" checked=${wholePage} indeterminate=${ids.length > 0 && !wholePage} onChange=${() => setMarked(wholePage ? [] : shown)} />
        ${all ? "The whole queue is chosen" : ids.length ? `${count(ids.length)} chosen` : "Choose all on this page"}
      </label>
      ${offerAll && html`<button class="small" onClick=${() => setMarked("all")}>Choose the whole queue</button>`}
      <${MessageActions} queue=${queue} ids=${ids} all=${all} onDone=${() => setMarked([])} />
    </div>
    <ol class="messages">${items.map(
      (message) => html`<${Row} key=${message.id} queue=${queue} message=${message} open=${message.id === open}
        chosen=${ids.includes(message.id)} onChoose=${() => toggle(message.id)} />`,
    )}</ol>`;
}

/** A stream's messages, which cannot be taken out of it. @param {{queue: Api.Queue, page: Api.Messages}} props */
function Log({ queue, page }) {
  const { open } = useRoute().query;
  return html`<ol class="messages log">${page.items.map(
    (message) => html`<${Row} key=${message.id} queue=${queue} message=${message} open=${message.id === open} />`,
  )}</ol>`;
}

/** Chooses where to start in a stream. */
function Seek() {
  const { offset = "", at = "" } = useRoute().query;
  /** @param {string} name @returns {(event: {currentTarget: HTMLInputElement}) => void} */
  const seek = (name) => (event) =>
    amend({ offset: "", at: "", cursor: "", open: "", [name]: event.currentTarget.value });
  return html`<div class="seek">
    <label>From offset <input type="number" min="0" value=${offset} onInput=${seek("offset")} /></label>
    <label>or time <input type="datetime-local" step="1" value=${at} onChange=${seek("at")} /></label>
  </div>`;
}

/** Says so if the message that a link opens is gone. @param {{queue: Api.Named, id: string}} props */
function Gone({ queue, id }) {
  const { error } = useLoad(id, () => readMessage(queue, id, 1), 0);
  return error?.status === 410 && html`<${Empty}>Message ${id} is gone, or has a new id after a restart.<//>`;
}

/** A snapshot that is not polled, so that rows hold still while they are read and chosen. @param {{queue: Api.Queue}} props */
export function Messages({ queue }) {
  const { query } = useRoute();
  const { cursor, open } = query;
  const search = useSettled(query.search);
  const place = useSettled(query.at ? `time ${localTime(query.at)}` : `offset ${query.offset ?? ""}`);
  const [unit, start] = place.split(" ");
  const [reloads, setReloads] = useState(0);
  const [scanned, setScanned] = useState(0);
  const key = JSON.stringify([cursor, search, place, reloads]);
  const { data, error, loading } = useLoad(
    key,
    (signal) => browse(queue, { cursor, search, [unit]: start }, signal, setScanned),
    0,
  );
  useEffect(() => void scrollTo(0, 0), [cursor]);

  function body() {
    if (loading && scanned)
      return html`<${Empty}>Searched ${count(scanned)} of ${plural(queue.messages, "message")}…<//>`;
    if (!loading && error?.status === 410)
      return html`<${Empty}>This page of messages is gone. <a href=${hrefWith({ cursor: "", open: "" })}>Go to the first</a><//>`;
    if (loading || !data) return html`<${Pending} error=${loading ? undefined : error} />`;
    const none = search
      ? `No match in ${plural(data.scanned, "message")}.`
      : cursor || start
        ? "No more messages."
        : "The queue is empty.";
    return html`
      ${open && !data.items.some(({ id }) => id === open) && html`<${Gone} key=${open} queue=${queue} id=${open} />`}
      ${data.items.length ? html`<${queue.partition ? Log : List} key=${key} queue=${queue} page=${data} search=${search} />` : html`<${Empty}>${none}<//>`}
      <footer>
        <span>${plural(data.items.length, "message")} shown. Looking consumes nothing.</span>
        <button disabled=${!cursor && !start} onClick=${() => go(hrefWith({ cursor: "", open: "", offset: "", at: "" }))}>First</button>
        <button disabled=${!data.next} onClick=${() => go(hrefWith({ cursor: data.next, open: "" }))}>${search ? "Search on" : "Next"}</button>
      </footer>`;
  }
  return html`<section class="card">
    <div class="toolbar">
      <${Search} label="Search bodies, keys and properties" />
      ${queue.partition && html`<${Seek} />`}
      <button onClick=${() => setReloads(reloads + 1)}>Refresh</button>
    </div>
    ${body()}
  </section>`;
}
