import { Destroy, Dialog, Opener } from "../components/dialog.js";
import { Check, Field } from "../components/form.js";
import { Badge, PageHeader, Pending } from "../components/layout.js";
import { Permissions } from "../components/permissions.js";
import { PagedTable } from "../components/table.js";
import { change, get, path, request, requireUnused, user as self } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { usePoll } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { go, href, links } from "../lib/route.js";

const TAGS = {
  management: "Uses this UI, in its own virtual hosts.",
  policymaker: "Also sets policies there.",
  monitoring: "Also sees every client, and resources.",
  administrator: "Does everything.",
};

/** A PUT with neither a password nor its hash would clear the password. @param {string} name */
async function presentPassword(name) {
  /** @type {Api.User} */
  const { password_hash, hashing_algorithm } = await get(path`users/${name}`);
  return { password_hash, hashing_algorithm };
}

/** @param {{user?: Api.User}} props */
function UserDialog({ user }) {
  /** @param {Record<string, string>} values */
  async function save({ name = user?.name ?? "", password, ...boxes }) {
    if (!user) await requireUnused("users", name);
    const tags = Object.keys(boxes).map((box) => box.slice("tag:".length));
    const secret = password ? { password } : await presentPassword(name);
    await change("PUT", path`users/${name}`, { ...secret, tags });
    go(links.user(name));
    return `Saved ${name}.`;
  }
  const tags = {
    ...TAGS,
    ...Object.fromEntries((user?.tags ?? []).filter((tag) => !(tag in TAGS)).map((tag) => [tag, ""])),
  };
  return html`<${Dialog} title=${user ? `Edit ${user.name}` : "Add a user"} action=${user ? "Save" : "Add user"} onSubmit=${save}>
    ${!user && html`<${Field} label="Name" name="name" required />`}
    <${Field} label="Password" name="password" type="password" autocomplete="new-password" required=${!user}
      help=${user && "Leave it empty to keep the present one."} />
    <fieldset>
      <legend>Tags <small>An application needs none.</small></legend>
      <div class="pair">${Object.entries(tags).map(
        ([tag, help]) =>
          html`<${Check} label=${tag} name="tag:${tag}" help=${help} initial=${user?.tags.includes(tag)} />`,
      )}</div>
    </fieldset>
  <//>`;
}

/** @param {Api.User} user */
const tagBadges = (user) => user.tags.map((tag) => html`<${Badge}>${tag}<//>`);

/** @type {import("../components/table.js").Column<Api.User>[]} */
const COLUMNS = [
  { label: "Name", sort: "name", cell: ({ name }) => html`<a href=${links.user(name)}>${name}</a>` },
  { label: "Tags", cell: tagBadges },
];

export const UsersPage = () => html`
  <${PageHeader} title="Users"><${Opener} kind="primary" dialog=${html`<${UserDialog} />`}>Add user<//><//>
  <section class="card"><${PagedTable} url="users" query=${{ columns: "name,tags" }} columns=${COLUMNS} search="Search users" /></section>`;

/** @param {{name: string}} props */
function Loss({ name }) {
  /** @type {import("../lib/poll.js").Loaded<unknown[]>} */
  const { data } = usePoll(path`connections/username/${name}?columns=name`);
  return html`This removes the user's permissions and closes <strong>${data ? plural(data.length, "connection") : "its connections"}</strong>.
    ${name === self.value?.name && " It is you: you will be signed out."}`;
}

/** @param {{segments: string[]}} props */
export function UserPage({ segments: [name] }) {
  /** @type {import("../lib/poll.js").Loaded<Api.User>} */
  const { data: user, error } = usePoll(path`users/${name}?columns=name,tags`);
  if (!user) return html`<${Pending} error=${error} />`;
  const remove = () => request("DELETE", path`users/${name}`).then(() => go(href("users")));
  return html`
    <${PageHeader} title=${name} detail=${html`User${tagBadges(user)}`}>
      <${Destroy} action="Delete" subject=${name} done="Deleted ${name}." run=${remove}><${Loss} name=${name} /><//>
      <${Opener} dialog=${html`<${UserDialog} user=${user} />`}>Edit tags and password<//>
    <//>
    <${Permissions} user=${name} />`;
}
