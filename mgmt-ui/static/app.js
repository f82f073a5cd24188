import { closeDialog, Overlays } from "./components/dialog.js";
import { Empty, Tabs } from "./components/layout.js";
import { LostBanner, TopBar } from "./components/shell.js";
import { get, lostAt, user } from "./lib/api.js";
import { useLoad } from "./lib/poll.js";
import { html, render, useEffect, useErrorBoundary, useLayoutEffect, useRef } from "./lib/preact.js";
import { href, useRoute } from "./lib/route.js";
import { may, vhosts } from "./lib/session.js";
import { useStore } from "./lib/store.js";
import { ChannelPage, ChannelsPage } from "./pages/channels.js";
import { ClusterPage } from "./pages/cluster.js";
import { ConnectionPage, ConnectionsPage } from "./pages/connections.js";
import { DefinitionsPage } from "./pages/definitions.js";
import { ExchangePage } from "./pages/exchange.js";
import { ExchangesPage } from "./pages/exchanges.js";
import { GroupPage, GroupsPage } from "./pages/groups.js";
import { LimitsPage } from "./pages/limits.js";
import { OverviewPage } from "./pages/overview.js";
import { PoliciesPage } from "./pages/policies.js";
import { QueuePage } from "./pages/queue.js";
import { QueuesPage } from "./pages/queues.js";
import { ShovelsPage } from "./pages/shovels.js";
import { SignInPage } from "./pages/signin.js";
import { StreamPage, StreamsPage } from "./pages/streams.js";
import { TopologyPage } from "./pages/topology.js";
import { UserPage, UsersPage } from "./pages/users.js";
import { VhostPage, VhostsPage } from "./pages/vhosts.js";

const SESSION_INTERVAL_MS = 5000;

/**
 * @typedef {object} Section
 * @property {string} path the first segment of its addresses
 * @property {string} label
 * @property {() => View} list
 * @property {(props: {segments: string[]}) => View} [item] gets the segments that follow
 * @property {() => boolean} [allowed]
 */

/** @type {Section[]} */
const MAIN = [
  { path: "", label: "Overview", list: OverviewPage },
  { path: "queues", label: "Queues", list: QueuesPage, item: QueuePage },
  { path: "streams", label: "Streams", list: StreamsPage, item: StreamPage },
  { path: "groups", label: "Groups", list: GroupsPage, item: GroupPage },
  { path: "exchanges", label: "Exchanges", list: ExchangesPage, item: ExchangePage },
  { path: "topology", label: "Topology", list: TopologyPage },
  { path: "connections", label: "Connections", list: ConnectionsPage, item: ConnectionPage },
  { path: "channels", label: "Channels", list: ChannelsPage, item: ChannelPage },
];

/** @type {Section[]} */
const ADMIN = [
  { path: "users", label: "Users", list: UsersPage, item: UserPage, allowed: may.administer },
  { path: "vhosts", label: "Virtual hosts", list: VhostsPage, item: VhostPage, allowed: may.monitor },
  { path: "policies", label: "Policies", list: PoliciesPage },
  { path: "limits", label: "Limits", list: LimitsPage },
  { path: "shovels", label: "Shovels", list: ShovelsPage, allowed: () => may.setPolicies() || may.monitor() },
  { path: "cluster", label: "Cluster", list: ClusterPage, allowed: may.monitor },
  { path: "definitions", label: "Definitions", list: DefinitionsPage, allowed: may.administer },
];

/** @param {{section?: Section, segments: string[]}} props */
function Page({ section, segments }) {
  const [error] = useErrorBoundary(reportError);
  if (error) return html`<${Empty}>This page failed: ${error.message}<//>`;
  if (!section) return html`<${Empty}>There is no such page, or your tags do not allow it.<//>`;
  return html`<${(segments[0] && section.item) || section.list} segments=${segments} />`;
}

function Workspace() {
  const { path, segments, vhost } = useRoute();
  const admin = ADMIN.filter(({ allowed }) => allowed?.() ?? true);
  const section = [...MAIN, ...admin].find(({ path }) => path === segments[0]);
  const inAdmin = admin.some((other) => other === section);
  /** @param {Section[]} sections */
  const tabs = (sections) => sections.map((other) => [other.label, href(other.path), other === section]);

  // As after a real page load, reading starts again at the top. An effect that
  // waited for the paint would take the focus from a field that is already in use.
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);

  return html`
    <${TopBar} tabs=${[...tabs(MAIN), ["Admin", href(admin[0].path), inAdmin]]} />
    <${LostBanner} />
    <main ref=${main} tabindex="-1" class=${useStore(lostAt) ? "stale" : null}>
      ${inAdmin && html`<${Tabs} label="Admin" tabs=${tabs(admin)} />`}
      <${Page} key=${href(path, { vhost })} section=${section} segments=${segments.slice(1)} />
    </main>
    <${Overlays} />`;
}

/** Follows changes to the user's tags and vhosts. @param {AbortSignal} signal */
async function loadSession(signal) {
  /** @type {Api.User} */
  const self = await get("whoami", signal);
  /** @type {Api.VHost[]} */
  const visible = await get("vhosts?columns=name", signal);
  vhosts.set(visible.map(({ name }) => name));
  user.set(self);
  return true;
}

function App() {
  const signedOut = useStore(user) === null;
  const { data: ready, error } = useLoad(signedOut ? null : "session", loadSession, SESSION_INTERVAL_MS);
  useEffect(closeDialog, [signedOut]);
  if (signedOut || error?.status === 401) return html`<${SignInPage} />`;
  return ready
    ? html`<${Workspace} />`
    : html`<${LostBanner} />${error?.status ? html`<${Empty}>${error.message}<//>` : null}`;
}

render(html`<${App} />`, document.body);
