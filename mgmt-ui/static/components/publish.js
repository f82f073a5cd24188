import { change, exchangeName, exchangePath } from "../lib/api.js";
import { parseJSON } from "../lib/json.js";
import { PROPERTIES } from "../lib/options.js";
import { html } from "../lib/preact.js";
import { Dialog } from "./dialog.js";
import { Check, Field } from "./form.js";
import { Options } from "./options.js";

/** Publishes to an exchange, or straight to a queue. @param {{vhost: string, exchange?: string, queue?: string}} props */
export function PublishDialog({ vhost, exchange = "", queue }) {
  /** @param {Record<string, string>} values */
  async function publish({ routing_key = queue ?? "", payload, persistent, base64, headers, properties }) {
    /** @type {{routed: boolean}} */
    const { routed } = await change("POST", `${exchangePath({ vhost, name: exchange })}/publish`, {
      routing_key,
      payload,
      payload_encoding: base64 ? "base64" : "string",
      properties: { ...parseJSON(properties), headers: parseJSON(headers), delivery_mode: persistent ? 2 : 1 },
    });
    if (!routed) throw new Error("Published, but no queue received it.");
    return "Published the message.";
  }
  return html`<${Dialog} title="Publish to ${queue ?? exchangeName(exchange)}" action="Publish" onSubmit=${publish}>
    ${!queue && html`<${Field} label="Routing key" name="routing_key" />`}
    <${Field} label="Body" name="payload" multiline rows="6" />
    <div class="pair">
      <${Check} label="Persistent" name="persistent" initial help="Survives a restart, in a durable queue." />
      <${Check} label="Base64" name="base64" help="Decode the body, to send binary data." />
    </div>
    <${Options} label="Headers" name="headers" />
    <${Options} label="Properties" name="properties" known=${PROPERTIES} closed />
  <//>`;
}
