import { Dialog, notify, Opener } from "../components/dialog.js";
import { Picker } from "../components/form.js";
import { change, queuePath, within } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { readMessage } from "../lib/messages.js";
import { download } from "../lib/payload.js";
import { usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";

/** @typedef {{queue: Api.Queue, ids: string[], all: boolean, onDone: () => void}} Choice all overrides ids */

/**
 * @param {Choice} choice
 * @param {{to: string} | {to_origin: true} | {delete: true}} destination
 * @param {string} verb
 */
async function move({ queue, ids, all, onDone }, destination, verb) {
  /** @type {{moved: number, no_origin: number}} */
  const { moved, no_origin } = await change("POST", `warren/${queuePath(queue)}/move`, {
    ...(all ? { all } : { ids }),
    ...destination,
  });
  onDone();
  const missed = all ? 0 : ids.length - moved - no_origin;
  return [
    `${verb} ${plural(moved, "message")}.`,
    no_origin > 0 ? `${count(no_origin)} had no queue to go back to, and stayed.` : [],
    missed > 0 ? `${count(missed)} had gone to a consumer or left the queue.` : [],
  ]
    .flat()
    .join(" ");
}

/** @param {Choice} choice */
async function save({ queue, ids }) {
  const messages = [];
  for (const id of ids) messages.push(await readMessage(queue, id, 0));
  download(`${queue.name}-messages.json`, JSON.stringify(messages, null, 2));
}

/** How many "all" is, kept up to date while the user decides. @param {{queue: Api.Queue}} props */
function All({ queue }) {
  /** @type {import("../lib/poll.js").Loaded<Api.Queue>} */
  const { data = queue } = usePoll(queuePath(queue));
  return `all ${plural(data.messages - data.messages_unacknowledged, "message")}`;
}

/** What can be done with the chosen messages. @param {Choice} choice */
export function MessageActions(choice) {
  const { queue, ids, all } = choice;
  const what = all ? "all messages" : plural(ids.length, "message");
  const counted = all ? html`<${All} queue=${queue} />` : what;
  const disabled = ids.length === 0;
  const sendBack = html`<${Dialog} title="Send back ${what}?" action="Send back" onSubmit=${() => move(choice, { to_origin: true }, "Sent back")}>
    <p>Of ${counted}, each dead letter returns to the queue that it died in. Other messages stay in ${queue.name}.</p>
  <//>`;
  const moveTo = html`<${Dialog} title="Move ${what}" action="Move"
    onSubmit=${(/** @type {Record<string, string>} */ { to }) => move(choice, { to }, "Moved")}>
    ${all && html`<p>This moves <strong>${counted}</strong>.</p>`}
    <${Picker} label="To queue" name="to" field="queue" required from=${within("queues", queue.vhost)} help="They join the end of it." />
  <//>`;
  const remove = html`<${Dialog} title="Delete ${what}?" action="Delete" danger onSubmit=${() => move(choice, { delete: true }, "Deleted")}>
    <p>This destroys <strong>${counted}</strong> in ${queue.name} for good. Nothing is dead-lettered.</p>
  <//>`;
  return html`<div class="actions">
    <${Opener} disabled=${disabled} dialog=${sendBack}>Send back<//>
    <${Opener} disabled=${disabled} dialog=${moveTo}>Move<//>
    <button disabled=${disabled || all} onClick=${() => save(choice).catch((error) => notify(error.message))}>Download</button>
    <${Opener} disabled=${disabled} kind="destructive" dialog=${remove}>Delete chosen<//>
  </div>`;
}
