import { Destroy, Dialog, Opener } from "../components/dialog.js";
import { Field, VhostField } from "../components/form.js";
import { Badge, Card, PageHeader, TableFacts } from "../components/layout.js";
import { Options } from "../components/options.js";
import { PagedTable, vhostColumn } from "../components/table.js";
import { change, path, request, requireUnused, within } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { parseJSON } from "../lib/json.js";
import { OPERATOR_POLICY_KEYS, POLICY_KEYS } from "../lib/options.js";
import { useLoad, useSettled } from "../lib/poll.js";
import { html, useState } from "../lib/preact.js";
import { route, useRoute } from "../lib/route.js";
import { may, oneVhost } from "../lib/session.js";

const SHOWN_MATCHES = 12;
const QUEUE_TARGETS = ["queues", "classic_queues", "quorum_queues", "streams"];
const DISCARDING = ["max-length", "max-length-bytes", "message-ttl", "expires"];

const ORDINARY = {
  list: "policies",
  noun: "policy",
  keys: POLICY_KEYS,
  targets: [...QUEUE_TARGETS, "exchanges", "all"],
  editable: may.setPolicies,
};
const OPERATOR = {
  list: "operator-policies",
  noun: "operator policy",
  keys: OPERATOR_POLICY_KEYS,
  targets: QUEUE_TARGETS,
  editable: may.administer,
};
/** @typedef {typeof ORDINARY} Kind */

/** What a pattern matches now. @param {{vhost: string, pattern: string, target: string}} props */
function Matches({ vhost, pattern, target }) {
  const body = { pattern: useSettled(pattern), "apply-to": target };
  /** @type {import("../lib/poll.js").Loaded<Api.Preview>} */
  const { data, error } = useLoad(
    body.pattern ? JSON.stringify([vhost, body]) : null,
    (signal) => request("POST", path`warren/policies/${vhost}/preview`, { body, signal }),
    0,
  );
  if (!data)
    return html`<span class="matches ${error && "error"}">${error?.message ?? "A regular expression, such as ^orders\\."}</span>`;
  const names = [...data.queues, ...data.exchanges].slice(0, SHOWN_MATCHES);
  const counts = [
    target !== "exchanges" && plural(data.queue_count, "queue"),
    !target.endsWith("queues") && plural(data.exchange_count, "exchange"),
  ];
  return html`<span class="matches" role="status">
    <span>Matches <strong>${counts.filter(Boolean).join(" and ")}</strong></span>
    ${names.map((name) => html`<${Badge}>${name}<//>`)}${data.queue_count + data.exchange_count > names.length && "…"}
  </span>`;
}

/** @param {string[]} keys */
const lossWarning = (keys) =>
  keys.some((key) => DISCARDING.includes(key)) &&
  html`<p class="error" role="status">
    Saving acts at once on the queues that match, and can discard messages that they hold now.
    ${keys.includes("expires") && " A queue that expires is deleted with all its messages."}
  </p>`;

/** @param {{kind: Kind, policy?: Api.Policy}} props */
function PolicyDialog({ kind, policy }) {
  const [vhost, setVhost] = useState(policy?.vhost ?? oneVhost(route.value.vhost));
  const [pattern, setPattern] = useState(policy?.pattern ?? "");
  const [target, setTarget] = useState(policy?.["apply-to"] ?? "queues");
  /** @param {Record<string, string>} values */
  async function save({ name = policy?.name ?? "", priority, definition }) {
    if (!policy) await requireUnused(within(kind.list, vhost), name);
    const body = { pattern, "apply-to": target, priority: Number(priority), definition: parseJSON(definition) };
    await change("PUT", kind.list + path`/${vhost}/${name}`, body);
    return `Saved ${name}.`;
  }
  return html`<${Dialog} title=${policy ? `Edit ${policy.name}` : `New ${kind.noun}`} action="Save" onSubmit=${save}>
    ${!policy && html`<div class="pair"><${Field} label="Name" name="name" required /><${VhostField} value=${vhost} onValue=${setVhost} /></div>`}
    <div class="pair">
      <${Field} label="Apply to" name="apply-to" choices=${[...new Set([...kind.targets, policy?.["apply-to"] ?? target])]} value=${target} onValue=${setTarget} />
      <${Field} label="Priority" name="priority" type="number" initial=${String(policy?.priority ?? 0)} help="Only the highest that matches applies." />
    </div>
    <${Field} label="Pattern" name="pattern" class="mono" required=${!policy} value=${pattern} onValue=${setPattern}
      help=${html`<${Matches} vhost=${vhost} pattern=${pattern} target=${target} />`} />
    <${Options} label="Definition" name="definition" known=${kind.keys} initial=${policy?.definition} note=${lossWarning} />
  <//>`;
}

/** @param {Kind} kind @param {Api.Policy} policy */
const controls = (kind, policy) => html`
  <${Opener} kind="small" dialog=${html`<${PolicyDialog} kind=${kind} policy=${policy} />`}>Edit<//>
  <${Destroy} small action="Delete" subject=${policy.name} done="Deleted ${policy.name}."
    run=${() => change("DELETE", kind.list + path`/${policy.vhost}/${policy.name}`)}>
    Its settings stop applying at once.<${Matches} vhost=${policy.vhost} pattern=${policy.pattern || "^"} target=${policy["apply-to"]} />
  <//>`;

/** @param {{kind: Kind, empty: string}} props */
function PolicyTable({ kind, empty }) {
  const url = within(kind.list, useRoute().vhost);
  const paging = kind === OPERATOR ? { param: "operator" } : { search: "Search policies" };
  /** @type {(import("../components/table.js").Column<Api.Policy> | false)[]} */
  const columns = [
    { label: "Name", kind: "wide", cell: (p) => html`${p.name}<small>priority ${p.priority}</small>` },
    vhostColumn(),
    { label: "Pattern", kind: "wide", cell: (p) => html`<code>${p.pattern}</code><small>${p["apply-to"]}</small>` },
    { label: "Definition", cell: (p) => html`<${TableFacts} table=${p.definition} />` },
    kind.editable() && { label: "Actions", kind: "controls", cell: (p) => controls(kind, p) },
  ];
  return html`<${PagedTable} url=${url} ...${paging} columns=${columns} empty=${empty} />`;
}

/** @param {Kind} kind @param {string} style */
const addButton = (kind, style) =>
  kind.editable() &&
  html`<${Opener} kind=${style} dialog=${html`<${PolicyDialog} kind=${kind} />`}>Add ${kind.noun}<//>`;

export const PoliciesPage = () => html`
  <${PageHeader} title="Policies">${addButton(ORDINARY, "primary")}<//>
  <section class="card">
    <${PolicyTable} kind=${ORDINARY} empty="No policies. One sets TTLs, limits or dead-lettering on all that match a pattern, with no redeclare." />
  </section>
  <${Card} title="Operator policies" actions=${addButton(OPERATOR, "small")}>
    <${PolicyTable} kind=${OPERATOR} empty="None. They cap the limits that applications and policies set." />
  <//>`;
