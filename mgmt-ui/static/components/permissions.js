import { change, get, path, within } from "../lib/api.js";
import { html, useState } from "../lib/preact.js";
import { links, route } from "../lib/route.js";
import { oneVhost } from "../lib/session.js";
import { Destroy, Dialog, Opener } from "./dialog.js";
import { Field, Picker, VhostField } from "./form.js";
import { Card } from "./layout.js";
import { PagedTable } from "./table.js";

/** @typedef {{list: string, noun: string, empty: string, rights: ["configure" | "write" | "read", string, string][]}} Kind */

/** @type {Kind} */
const PLAIN = {
  list: "permissions",
  noun: "permission",
  empty: "None. A user needs one to connect to a virtual host.",
  rights: [
    ["configure", "Configure", "The names it may declare and delete."],
    ["write", "Write", "The exchanges it may publish to, and queues it may bind."],
    ["read", "Read", "The queues it may consume and purge, and exchanges it may bind from."],
  ],
};

/** @type {Kind} */
const TOPIC = {
  list: "topic-permissions",
  noun: "topic permission",
  empty: "None, so every routing key is allowed.",
  rights: [
    ["write", "Write", "The routing keys it may publish with."],
    ["read", "Read", "The routing keys it may bind with."],
  ],
};

/** Throws if there is one, because a PUT would silently replace it. @param {Kind} kind @param {string} vhost @param {string} user @param {string} exchange */
async function requireNone(kind, vhost, user, exchange) {
  /** @type {Api.Permission[]} */
  const all = await get(path`vhosts/${vhost}/` + kind.list);
  if (all.some((p) => p.user === user && (p.exchange ?? "") === exchange))
    throw new Error(`${user} already has this ${kind.noun} in ${vhost}. Use Edit to change it.`);
}

/** Asks for whatever `given` leaves open. @param {{kind: Kind, given: Partial<Api.Permission>}} props */
function PermissionDialog({ kind, given }) {
  const [vhost, setVhost] = useState(given.vhost ?? oneVhost(route.value.vhost));
  /** @param {Record<string, string>} values */
  async function save({ user = given.user ?? "", exchange = given.exchange ?? "", configure, write, read }) {
    if (!given.user || !given.vhost) await requireNone(kind, vhost, user, exchange);
    await change("PUT", kind.list + path`/${vhost}/${user}`, {
      ...(kind === TOPIC ? { exchange } : { configure }),
      write,
      read,
    });
    return `Set the ${kind.noun} of ${user} in ${vhost}.`;
  }
  const title = `Set a ${kind.noun}${given.user ? ` for ${given.user}` : ""}${given.vhost ? ` in ${given.vhost}` : ""}`;
  return html`<${Dialog} title=${title} action="Save" onSubmit=${save}>
    ${!given.user && html`<${Picker} label="User" name="user" from="users" required />`}
    ${!given.vhost && html`<${VhostField} value=${vhost} onValue=${setVhost} />`}
    ${kind === TOPIC && !given.exchange && html`<${Picker} label="Exchange" name="exchange" from=${within("exchanges", vhost)} required />`}
    <p><small>Each is a regular expression. <code>.*</code> allows all, and an empty one nothing.</small></p>
    ${kind.rights.map(([name, label, help]) => html`<${Field} class="mono" label=${label} name=${name} help=${help} initial=${given[name] ?? ".*"} />`)}
  <//>`;
}

/** @param {Kind} kind @param {Api.Permission} permission */
const permissionPath = (kind, { vhost, user, exchange }) =>
  kind.list + path`/${vhost}/${user}` + (exchange ? path`/${exchange}` : "");

/** @param {Kind} kind @param {Api.Permission} permission */
function controls(kind, permission) {
  const { user, vhost, exchange } = permission;
  return html`
    <${Opener} kind="small" dialog=${html`<${PermissionDialog} kind=${kind} given=${permission} />`}>Edit<//>
    <${Destroy} small action="Remove" subject="this ${kind.noun}" done="Removed the ${kind.noun}."
      run=${() => change("DELETE", permissionPath(kind, permission))}>
      ${exchange ? `${user} will be free to use any routing key on ${exchange}.` : `${user} will lose all access to ${vhost}.`}
    <//>`;
}

/** @param {{kind: Kind, user?: string, vhost?: string}} props */
function PermissionCard({ kind, user, vhost = "" }) {
  const url = (user ? path`users/${user}/` : path`vhosts/${vhost}/`) + kind.list;
  const paging = kind === TOPIC ? { param: "topics" } : { search: user ? "Search virtual hosts" : "Search users" };
  /** @type {(import("./table.js").Column<Api.Permission> | false)[]} */
  const columns = [
    user
      ? { label: "Virtual host", cell: (p) => html`<a href=${links.vhost(p.vhost)}>${p.vhost}</a>` }
      : { label: "User", cell: (p) => html`<a href=${links.user(p.user)}>${p.user}</a>` },
    kind === TOPIC && { label: "Exchange", cell: (p) => p.exchange },
    ...kind.rights.map(([name, label]) => ({
      label,
      cell: (/** @type {Api.Permission} */ p) =>
        p[name] ? html`<code>${p[name]}</code>` : html`<span class="zero">nothing</span>`,
    })),
    { label: "Actions", kind: "controls", cell: (p) => controls(kind, p) },
  ];
  const dialog = html`<${PermissionDialog} kind=${kind} given=${user ? { user } : { vhost }} />`;
  return html`<${Card} title=${kind === TOPIC ? "Topic permissions" : "Permissions"} actions=${html`<${Opener} kind="small" dialog=${dialog}>Set ${kind.noun}<//>`}>
    <${PagedTable} url=${url} ...${paging} columns=${columns} empty=${kind.empty}
      rowKey=${(/** @type {Api.Permission} */ p) => permissionPath(kind, p)} />
  <//>`;
}

/** The permissions of one user, or in one vhost. @param {{user?: string, vhost?: string}} props */
export const Permissions = (props) =>
  [PLAIN, TOPIC].map((kind) => html`<${PermissionCard} kind=${kind} ...${props} />`);
