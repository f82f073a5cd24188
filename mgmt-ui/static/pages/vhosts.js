import { Destroy, Dialog, Opener } from "../components/dialog.js";
import { Field } from "../components/form.js";
import { Badge, countCell, PageHeader, Pending } from "../components/layout.js";
import { Permissions } from "../components/permissions.js";
import { PagedTable, rateColumn } from "../components/table.js";
import { change, path, request, requireUnused } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { go, href, links } from "../lib/route.js";
import { may } from "../lib/session.js";

/** @param {{vhost?: Api.VHost}} props */
function VhostDialog({ vhost }) {
  /** @param {Record<string, string>} values */
  async function save({ name = vhost?.name ?? "", ...metadata }) {
    if (!vhost) await requireUnused("vhosts", name);
    await change("PUT", path`vhosts/${name}`, metadata);
    go(links.vhost(name));
    return `Saved ${name}.`;
  }
  return html`<${Dialog} title=${vhost ? `Edit ${vhost.name}` : "Add a virtual host"} action=${vhost ? "Save" : "Add virtual host"} onSubmit=${save}>
    ${!vhost && html`<${Field} label="Name" name="name" required />`}
    <${Field} label="Description" name="description" initial=${vhost?.description} />
    <div class="pair">
      <${Field} label="Tags" name="tags" initial=${vhost?.tags?.join(", ")} help="With commas between them." />
      <${Field} label="Default queue type" name="default_queue_type" choices=${["classic", "quorum", "stream"]}
        initial=${["quorum", "stream"].find((type) => type === vhost?.default_queue_type) ?? "classic"} help="For queues that name none." />
    </div>
  <//>`;
}

/** @param {Api.VHost} vhost */
const badges = ({ tags = [], protected_from_deletion }) =>
  [...tags, protected_from_deletion && "protected from deletion"].map((tag) => tag && html`<${Badge}>${tag}<//>`);

/** @param {Api.VHost} vhost */
const nameCell = (vhost) =>
  html`${may.administer() ? html`<a href=${links.vhost(vhost.name)}>${vhost.name}</a>` : vhost.name}${badges(vhost)}
    <small>${vhost.description}</small>`;

/** @type {import("../components/table.js").Column<Api.VHost>[]} */
const COLUMNS = [
  { label: "Name", sort: "name", cell: nameCell },
  { label: "Ready", kind: "number", sort: "messages_ready", cell: (v) => countCell(v.messages_ready) },
  {
    label: "Unacked",
    kind: "number",
    sort: "messages_unacknowledged",
    cell: (v) => countCell(v.messages_unacknowledged),
  },
  rateColumn("Publish", "publish"),
  rateColumn("Deliver", "deliver_get"),
];

export const VhostsPage = () => html`
  <${PageHeader} title="Virtual hosts">
    ${may.administer() && html`<${Opener} kind="primary" dialog=${html`<${VhostDialog} />`}>Add virtual host<//>`}
  <//>
  <section class="card"><${PagedTable} url="vhosts" columns=${COLUMNS} search="Search virtual hosts" empty="No virtual hosts." /></section>`;

/** What a deletion would destroy, kept up to date while the user decides. @param {{vhost: Api.VHost}} props */
function Loss({ vhost }) {
  /** @type {import("../lib/poll.js").Loaded<Api.VHost>} */
  const { data: now = vhost } = usePoll(path`vhosts/${vhost.name}`);
  /** @type {import("../lib/poll.js").Loaded<Api.Page<unknown>>} */
  const { data } = usePoll(path`queues/${vhost.name}?page=1&page_size=1&columns=name`);
  const queues = data ? plural(data.total_count, "queue") : "its queues";
  return html`This destroys <strong>${queues} and ${plural(now.messages ?? 0, "message")}</strong> for good, with its
    ${" "}exchanges, policies and permissions, and closes its connections.`;
}

/** @param {{segments: string[]}} props */
export function VhostPage({ segments: [name] }) {
  const url = path`vhosts/${name}`;
  /** @type {import("../lib/poll.js").Loaded<Api.VHost>} */
  const { data: vhost, error } = usePoll(url);
  if (!vhost) return html`<${Pending} error=${error} />`;
  const remove = () => request("DELETE", url).then(() => go(href("vhosts", { vhost: "" })));
  return html`
    <${PageHeader} title=${name} detail=${html`${vhost.description || "Virtual host"}${badges(vhost)}`}>
      <a class="button" href=${href("queues", { vhost: name })}>Queues</a>
      <${Destroy} action="Delete" subject=${name} done="Deleted ${name}." run=${remove}><${Loss} vhost=${vhost} /><//>
      <${Opener} dialog=${html`<${VhostDialog} vhost=${vhost} />`}>Edit<//>
    <//>
    <${Permissions} vhost=${name} />`;
}
