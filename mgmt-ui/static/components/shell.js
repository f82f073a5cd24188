import { lostAt, lostBecause, user } from "../lib/api.js";
import { clock } from "../lib/format.js";
import { paused, selecting } from "../lib/poll.js";
import { html } from "../lib/preact.js";
import { go, href, useRoute } from "../lib/route.js";
import { signOut, vhosts } from "../lib/session.js";
import { useStore } from "../lib/store.js";
import { switchTheme, theme } from "../lib/theme.js";
import { notify } from "./dialog.js";
import { Tabs } from "./layout.js";

function VhostSwitcher() {
  const { vhost, segments } = useRoute();
  const names = new Set([...useStore(vhosts), vhost].filter(Boolean));
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const choose = (event) => go(href(segments[0], { vhost: event.currentTarget.value }));
  return html`<select aria-label="Virtual host" value=${vhost} onChange=${choose}>
    <option value="">All virtual hosts</option>
    ${[...names].map((name) => html`<option key=${name} value=${name}>${name}</option>`)}
  </select>`;
}

function Liveness() {
  const [lost, byHand, bySelection] = [useStore(lostAt), useStore(paused), useStore(selecting)];
  const state = lost ? "Offline" : byHand || bySelection ? "Paused" : "Live";
  return html`<button class="plain liveness ${state.toLowerCase()}" onClick=${() => paused.set(!byHand)}
    title="${byHand ? "Resume" : "Pause"} updates. They also wait while text is selected.">${state}</button>`;
}

/** @param {{tabs: import("./layout.js").Tab[]}} props */
export const TopBar = ({ tabs }) =>
  html`<header class="top-bar">
    <a class="brand" href=${href("")}><img src="icon.svg" alt="" /><span>Warren</span></a>
    <${Tabs} label="Sections" tabs=${tabs} />
    <div class="tools">
      <${VhostSwitcher} />
      <${Liveness} />
      <button class="plain" popovertarget="account" aria-label="Account: ${user.value?.name}">${user.value?.name} ▾</button>
      <div id="account" popover="auto">
        <small>${user.value?.tags.join(", ")}</small>
        <button class="plain" onClick=${switchTheme}>${useStore(theme) === "dark" ? "Light" : "Dark"} theme</button>
        <button class="plain" onClick=${() => signOut().catch((error) => notify(error.message))}>Sign out</button>
      </div>
    </div>
  </header>`;

export function LostBanner() {
  const [since, reason] = [useStore(lostAt), useStore(lostBecause)];
  if (!since) return null;
  return html`<p class="banner" role="alert">
    <strong>The broker has not answered since ${clock(since)}${reason && `: ${reason}`}.</strong> What you see is out of date. Trying again…
  </p>`;
}
