import { ApiError, get, queuePath, withQuery } from "./api.js";

export const PAGE_SIZE = 50;
const PREVIEW_BYTES = 300;

/**
 * Reads a page of messages. One request of a search covers only part of a deep queue, so this repeats until it finds some.
 * @param {Api.Named} queue
 * @param {{cursor?: string, search?: string, offset?: string, time?: string}} from the last two are for a stream, and yield to the cursor
 * @param {AbortSignal} signal
 * @param {(scanned: number) => void} onProgress
 * @returns {Promise<Api.Messages>}
 */
export async function browse(queue, { cursor, search, offset, time }, signal, onProgress) {
  for (let scanned = 0; ; ) {
    onProgress(scanned);
    const query = { cursor, search, offset, time, limit: PAGE_SIZE, truncate: PREVIEW_BYTES };
    /** @type {Api.Messages} */
    const page = await get(withQuery(`warren/${queuePath(queue)}/messages`, query), signal);
    scanned += page.scanned;
    if (page.items.length > 0 || !page.next) return { ...page, scanned };
    cursor = page.next;
  }
}

/** @param {Api.Named} queue @param {string} id @param {number} truncate in bytes; 0 for the whole body */
export async function readMessage(queue, id, truncate) {
  /** @type {Api.Messages} */
  const { items } = await get(withQuery(`warren/${queuePath(queue)}/messages`, { cursor: id, limit: 1, truncate }));
  if (items[0]?.id !== id) throw new ApiError(410, `Message ${id} has left the queue.`);
  return items[0];
}

/** The message's deaths, latest first. Clients can write this header too. @param {Api.Message} message @returns {Api.Death[]} */
export function deathsOf(message) {
  const deaths = message.properties.headers?.["x-death"];
  return Array.isArray(deaths)
    ? deaths.flatMap((d) => (d && typeof d === "object" && !Array.isArray(d) ? [d] : []))
    : [];
}
