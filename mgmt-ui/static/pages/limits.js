import { Destroy, Dialog, Opener } from "../components/dialog.js";
import { Field, Picker } from "../components/form.js";
import { Card, PageHeader } from "../components/layout.js";
import { PagedTable } from "../components/table.js";
import { change, path, within } from "../lib/api.js";
import { count } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { useRoute } from "../lib/route.js";
import { may } from "../lib/session.js";

/** @typedef {{owner: "vhost" | "user", label: string, names: string[]}} Kind */
/** @typedef {{owner: string, name: string, value: number}} Limit */

/** @type {Kind} */
const VHOST = { owner: "vhost", label: "Virtual host", names: ["max-connections", "max-queues"] };
/** @type {Kind} */
const USER = { owner: "user", label: "User", names: ["max-connections", "max-channels"] };

/** @param {Kind} kind @param {Omit<Limit, "value">} limit */
const limitPath = (kind, { owner, name }) => path`${kind.owner}-limits/${owner}/${name}`;

/** @param {{kind: Kind, limit?: Limit}} props */
function LimitDialog({ kind, limit }) {
  /** @param {Record<string, string>} values */
  async function save({ owner = limit?.owner ?? "", name = limit?.name ?? "", value }) {
    await change("PUT", limitPath(kind, { owner, name }), { value: Number(value) });
    return `Set ${name} of ${owner}.`;
  }
  return html`<${Dialog} title=${limit ? `Edit ${limit.name} of ${limit.owner}` : "Set a limit"} action="Save" onSubmit=${save}>
    ${
      !limit &&
      html`<div class="pair">
        <${Picker} label=${kind.label} name="owner" field=${kind.owner} from="${kind.owner}s" required />
        <${Field} label="Limit" name="name" choices=${kind.names} />
      </div>`
    }
    <${Field} label="At most" name="value" type="number" min="0" required initial=${limit?.value} help="Any more are refused. Those that exist stay." />
  <//>`;
}

/** @param {Kind} kind @param {Limit} limit */
const controls = (kind, limit) => html`
  <${Opener} kind="small" dialog=${html`<${LimitDialog} kind=${kind} limit=${limit} />`}>Edit<//>
  <${Destroy} small action="Remove" subject="this limit" done="Removed the limit." run=${() => change("DELETE", limitPath(kind, limit))}>
    ${limit.owner} will have no ${limit.name}.
  <//>`;

/** @param {{kind: Kind, url: string}} props */
function LimitCard({ kind, url }) {
  /** @param {Api.Limits} set */
  const rowsOf = (set) => Object.entries(set.value).map(([name, value]) => ({ owner: set[kind.owner], name, value }));
  const paging = kind === VHOST ? { param: "vhosts" } : { search: "Search users" };
  /** @type {(import("../components/table.js").Column<Limit> | false)[]} */
  const columns = [
    { label: kind.label, cell: ({ owner }) => owner },
    { label: "Limit", cell: ({ name }) => html`<code>${name}</code>` },
    { label: "At most", kind: "number", cell: ({ value }) => (value < 0 ? "unlimited" : count(value)) },
    may.administer() && { label: "Actions", kind: "controls", cell: (limit) => controls(kind, limit) },
  ];
  const add =
    may.administer() && html`<${Opener} kind="small" dialog=${html`<${LimitDialog} kind=${kind} />`}>Set limit<//>`;
  return html`<${Card} title="${kind.label} limits" actions=${add}>
    <${PagedTable} url=${url} ...${paging} columns=${columns} rowsOf=${rowsOf} empty="No limits."
      rowKey=${(/** @type {Limit} */ limit) => limitPath(kind, limit)} />
  <//>`;
}

export const LimitsPage = () => html`
  <${PageHeader} title="Limits" />
  <${LimitCard} kind=${VHOST} url=${within("vhost-limits", useRoute().vhost)} />
  ${may.administer() && html`<${LimitCard} kind=${USER} url="user-limits" />`}`;
