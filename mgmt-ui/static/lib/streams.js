import { path } from "./api.js";
import { bytes, duration } from "./format.js";

/** @param {Api.Named} stream */
export const streamPath = ({ vhost, name }) => path`warren/streams/${vhost}/${name}`;

/** @param {Api.Named} group */
export const groupPath = ({ vhost, name }) => path`warren/groups/${vhost}/${name}`;

/** What a stream keeps, in words. @param {Api.Retention} retention */
export const keeps = ({ max_age_ms, max_bytes, compact }) =>
  [
    max_age_ms >= 0 && duration(max_age_ms),
    max_bytes >= 0 && `${bytes(max_bytes)} a partition`,
    compact && "last of each key",
  ]
    .filter(Boolean)
    .join(", ") || "everything";

/** The value of a datetime-local input, in Unix milliseconds. @param {string} typed */
export const localTime = (typed) => Math.max(0, new Date(typed).getTime());
