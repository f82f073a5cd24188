/**
 * Something that a form offers by name. Without `unit` or `choices` its value is text.
 * @typedef {object} Option
 * @property {string} key
 * @property {string} label
 * @property {string} help
 * @property {string} [unit] makes it a number; may be ""
 * @property {(string | boolean)[]} [choices]
 */

/** What both a policy and, with "x-" in front, a queue argument can set. @type {Option[]} */
const QUEUE_SETTINGS = [
  { key: "message-ttl", label: "Message TTL", unit: "ms", help: "A message expires after waiting this long." },
  { key: "expires", label: "Queue expiry", unit: "ms", help: "The queue is deleted when unused for this long." },
  { key: "max-length", label: "Max length", unit: "messages", help: "How many ready messages the queue holds." },
  { key: "max-length-bytes", label: "Max size", unit: "bytes", help: "The total size of the ready bodies it holds." },
  {
    key: "overflow",
    label: "Overflow",
    choices: ["drop-head", "reject-publish", "reject-publish-dlx"],
    help: "When full, drop the oldest message or refuse the new one.",
  },
  {
    key: "dead-letter-exchange",
    label: "Dead-letter exchange",
    help: "Gets rejected, expired and dropped messages. Empty means the default exchange.",
  },
  { key: "dead-letter-routing-key", label: "Dead-letter routing key", help: "Replaces a dead letter's routing key." },
  {
    key: "dead-letter-strategy",
    label: "Dead-letter strategy",
    choices: ["at-most-once", "at-least-once"],
    help: "At least once keeps a dead letter until a queue takes it.",
  },
  {
    key: "delivery-limit",
    label: "Delivery limit",
    unit: "returns",
    help: "A message that comes back more often is dead-lettered. -1 for no limit.",
  },
  {
    key: "delayed-retry-type",
    label: "Delayed retry",
    choices: ["all", "failed", "returned", "disabled"],
    help: "Which requeued messages wait before their next delivery.",
  },
  {
    key: "delayed-retry-min",
    label: "Retry delay",
    unit: "ms",
    help: "The wait is this times the number of attempts.",
  },
  { key: "delayed-retry-max", label: "Longest retry delay", unit: "ms", help: "The wait grows no further than this." },
  {
    key: "consumer-timeout",
    label: "Consumer timeout",
    unit: "ms",
    help: "How long a consumer may take to acknowledge.",
  },
];

/** @type {Option[]} */
export const QUEUE_ARGUMENTS = [
  ...QUEUE_SETTINGS.map((option) => ({ ...option, key: `x-${option.key}` })),
  {
    key: "x-max-priority",
    label: "Max priority",
    unit: "",
    help: "Turns on priorities, from 0 up to this (at most 255).",
  },
  {
    key: "x-single-active-consumer",
    label: "Single active consumer",
    choices: [true, false],
    help: "Only one consumer gets messages; the others stand by.",
  },
];

/** The same, for streams. @type {Option[]} */
const STREAM_SETTINGS = [
  { key: "max-age", label: "Max age", help: "How long a stream keeps messages, such as 7D or 12h." },
  {
    key: "stream-max-segment-size-bytes",
    label: "Segment size",
    unit: "bytes",
    help: "A stream drops whole segments, so keep this well below its max size.",
  },
];

/** @type {Option[]} */
export const STREAM_ARGUMENTS = [
  ...STREAM_SETTINGS,
  { key: "max-length-bytes", label: "Max size", unit: "bytes", help: "How much the stream keeps." },
].map((option) => ({ ...option, key: `x-${option.key}` }));

export const ROUTING_TYPES = ["direct", "topic", "fanout", "headers", "x-consistent-hash"];

/** @type {Option[]} */
export const EXCHANGE_ARGUMENTS = [
  { key: "alternate-exchange", label: "Alternate exchange", help: "Gets the messages that match no binding." },
];

export const POLICY_KEYS = [...QUEUE_SETTINGS, ...STREAM_SETTINGS, ...EXCHANGE_ARGUMENTS];
export const OPERATOR_POLICY_KEYS = QUEUE_SETTINGS.filter(({ key }) => !key.startsWith("dead-letter-"));

/** @type {Option[]} */
export const BINDING_ARGUMENTS = [
  {
    key: "x-match",
    label: "Header match",
    choices: ["all", "any", "all-with-x", "any-with-x"],
    help: "For a headers exchange: how many of the other arguments a message must match.",
  },
];

/** @type {Option[]} */
export const PROPERTIES = [
  { key: "content_type", label: "Content type", help: "Such as application/json." },
  { key: "content_encoding", label: "Content encoding", help: "Such as gzip." },
  { key: "message_id", label: "Message id", help: "Lets consumers recognise a repeat." },
  { key: "correlation_id", label: "Correlation id", help: "Ties a reply to its request." },
  { key: "reply_to", label: "Reply to", help: "The queue for the answer." },
  { key: "expiration", label: "Expiration", help: "Milliseconds that the message may wait in a queue." },
  { key: "priority", label: "Priority", unit: "", help: "Higher goes first, in a queue that has priorities." },
  { key: "timestamp", label: "Timestamp", unit: "s", help: "Unix time." },
  { key: "type", label: "Type", help: "The application's name for this kind of message." },
  { key: "app_id", label: "Application", help: "What published it." },
];
