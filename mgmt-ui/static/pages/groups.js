import { Destroy, Dialog, Opener } from "../components/dialog.js";
import { Field } from "../components/form.js";
import { Badge, Card, countCell, PageHeader, Pending, Stat } from "../components/layout.js";
import { PagedTable, Table, vhostColumn } from "../components/table.js";
import { change, request, within } from "../lib/api.js";
import { ago, count } from "../lib/format.js";
import { usePoll } from "../lib/poll.js";
import { html, useState } from "../lib/preact.js";
import { go, href, links, useRoute } from "../lib/route.js";
import { groupPath, localTime } from "../lib/streams.js";

const NAMED_STREAMS = 5;

/** @param {Api.Group} group */
function stateBadge({ state }) {
  if (state === "Empty") return html`<${Badge}>idle<//>`;
  return state === "Stable" ? html`<${Badge} tone="good">stable<//>` : html`<${Badge} tone="warning">rebalancing<//>`;
}

/** @param {string} vhost @param {string} name */
const streamLink = (vhost, name) => html`<a href=${links.stream({ vhost, name })}>${name}</a>`;

/** @param {Api.Group} group */
const streamsCell = ({ vhost, streams }) =>
  html`${streams.slice(0, NAMED_STREAMS).map((name, i) => html`${i > 0 && ", "}${streamLink(vhost, name)}`)}${streams.length > NAMED_STREAMS && ", …"}`;

/** With `search` it is a page's own list, and otherwise a stream's. @param {{url: string, empty: string, search?: string, param?: string}} props */
export function GroupTable(props) {
  const whole = Boolean(props.search);
  /** @type {(import("../components/table.js").Column<Api.Group> | false)[]} */
  const columns = [
    { label: "Name", sort: whole ? "name" : "", cell: (g) => html`<a href=${links.group(g)}>${g.name}</a>` },
    whole && vhostColumn(),
    { label: "State", cell: stateBadge },
    whole && { label: "Streams", kind: "optional", cell: streamsCell },
    { label: "Members", kind: "number", sort: whole ? "members" : "", cell: (g) => countCell(g.members) },
    { label: "Lag", kind: "number", sort: whole ? "lag" : "", cell: (g) => countCell(g.lag) },
  ];
  return html`<${PagedTable} columns=${columns} ...${props} />`;
}

export const GroupsPage = () =>
  html`
    <${PageHeader} title="Groups" detail="Kafka consumer groups. Lag is how far one has still to read." />
    <section class="card">
      <${GroupTable} url=${within("warren/groups", useRoute().vhost)} search="Search groups"
        empty="No groups yet. One appears when a Kafka consumer joins it." />
    </section>`;

const ALL_STREAMS = "all of its streams";

/** Moves a group, or with a stream in its place, any that the user names. @param {{vhost: string, group?: Api.Group, stream?: string}} props */
export function ResetDialog({ vhost, group, stream: fixed }) {
  const [to, setTo] = useState("earliest");
  const [stream, setStream] = useState(fixed ?? ALL_STREAMS);
  /** @param {Record<string, string>} values */
  async function reset({ name = group?.name ?? "", offset, time, partition }) {
    const target = offset ? { offset } : time ? { time: localTime(time) } : { to };
    const scope = stream !== ALL_STREAMS && { stream, ...(partition && { partitions: [Number(partition)] }) };
    await change("POST", `${groupPath({ vhost, name })}/reset`, { ...target, ...scope });
    return `Reset ${name}.`;
  }
  return html`<${Dialog} title=${group ? `Reset ${group.name}` : `Place a group in ${fixed}`} action="Reset" danger onSubmit=${reset}>
    <p>Its consumers go on from there: they read earlier messages again, or skip later ones. Its present offsets are not kept.</p>
    <div class="pair">
      ${
        group
          ? html`<${Field} label="Stream" choices=${[ALL_STREAMS, ...group.streams]} onValue=${setStream} />`
          : html`<${Field} label="Group" name="name" required help="It is made, if it is new." />`
      }
      ${stream !== ALL_STREAMS && html`<${Field} label="Partition" name="partition" type="number" min="0" help="Empty for all." />`}
    </div>
    <div class="pair">
      <${Field} label="To" choices=${["earliest", "latest", "offset", "time"]} onValue=${setTo} />
      ${to === "offset" && html`<${Field} label="Offset" name="offset" field="" type="number" min="0" required help="Or the nearest that a partition has." />`}
      ${to === "time" && html`<${Field} label="Time" name="time" type="datetime-local" step="1" required help="In your time zone." />`}
    </div>
  <//>`;
}

/** @type {import("../components/table.js").Column<Api.Member>[]} */
const MEMBER_COLUMNS = [
  { label: "Client", cell: (m) => html`${m.client_id}<small>${m.instance_id ?? m.id}</small>` },
  { label: "Host", kind: "optional", cell: (m) => m.host },
  { label: "Partitions", kind: "number", cell: (m) => countCell(m.partitions) },
  { label: "Lag", kind: "number", cell: (m) => countCell(m.lag) },
];

/** @param {{group: Api.Group}} props */
function Offsets({ group }) {
  const { vhost, member_details: members } = group;
  /** @param {Api.GroupOffset} at */
  const offsetCell = ({ queue: name, offset }) =>
    offset < 0 ? "none" : html`<a href=${links.queue({ vhost, name }, "messages", { offset })}>${count(offset)}</a>`;
  /** @type {import("../components/table.js").Column<Api.GroupOffset>[]} */
  const columns = [
    { label: "Stream", sort: "stream", cell: (o) => streamLink(vhost, o.stream) },
    { label: "Partition", cell: (o) => o.partition },
    { label: "Member", kind: "optional", cell: (o) => members?.find(({ id }) => id === o.member)?.client_id },
    { label: "Committed", kind: "optional", cell: (o) => o.committed_at && ago(o.committed_at) },
    { label: "Offset", kind: "number", cell: offsetCell },
    { label: "Next offset", kind: "number optional", cell: (o) => countCell(o.next_offset) },
    { label: "Lag", kind: "number", sort: "lag", cell: (o) => countCell(o.lag) },
  ];
  return html`<${PagedTable} url="${groupPath(group)}/offsets" columns=${columns}
    rowKey=${(/** @type {Api.GroupOffset} */ o) => o.queue} empty="It has no offsets yet." />`;
}

/** @param {{segments: string[]}} props */
export function GroupPage({ segments: [vhost, name] }) {
  const url = groupPath({ vhost, name });
  /** @type {import("../lib/poll.js").Loaded<Api.Group>} */
  const { data: group, error } = usePoll(url);
  if (!group) return html`<${Pending} error=${error} />`;
  const remove = () => request("DELETE", url).then(() => go(href("groups")));
  const idle = html`
    <${Destroy} action="Delete" subject=${name} done="Deleted ${name}." run=${remove}>
      Its offsets are lost. Consumers that join it later start where their own settings say.
    <//>
    <${Opener} kind="primary" dialog=${html`<${ResetDialog} vhost=${vhost} group=${group} />`}>Reset offsets<//>`;
  return html`
    <${PageHeader} title=${name} parent=${["Groups", href("groups")]} detail=${html`Group in ${vhost}${stateBadge(group)}`}>
      ${group.members ? html`<small>Stop its consumers to reset or delete it.</small>` : idle}
    <//>
    <div class="stats">
      <${Stat} label="Lag" value=${count(group.lag)} />
      <${Stat} label="Members" value=${count(group.members)} note=${group.assignor} />
      <${Stat} label="Streams" value=${count(group.streams.length)} />
    </div>
    <${Card} title="Offsets"><${Offsets} group=${group} /><//>
    <${Card} title="Members">
      <${Table} columns=${MEMBER_COLUMNS} rows=${group.member_details ?? []} rowKey=${(/** @type {Api.Member} */ m) => m.id} empty="No consumer is in it now." />
    <//>`;
}
