import { exchangeName } from "../lib/api.js";
import { count, perSecond, text } from "../lib/format.js";
import { html, useEffect } from "../lib/preact.js";
import { links } from "../lib/route.js";

/** @param {{title: string, parent?: [label: string, link: string], detail?: View, children?: View}} props children are actions */
export function PageHeader({ title, parent, detail, children }) {
  useEffect(() => {
    document.title = `${title} · Warren`;
  }, [title]);
  return html`<header class="page-header">
    <div>
      ${parent && html`<a class="parent" href=${parent[1]}>${parent[0]}</a>`}
      <h1>${title}</h1>
      ${detail && html`<div class="detail">${detail}</div>`}
    </div>
    <div class="actions">${children}</div>
  </header>`;
}

/** @param {{title: string, actions?: View, children: View}} props */
export const Card = ({ title, actions, children }) =>
  html`<section class="card">
    <header><h2>${title}</h2>${actions}</header>
    ${children}
  </section>`;

/** @typedef {[label: string, link: string, current: boolean]} Tab */

/** @param {{label: string, tabs: Tab[]}} props */
export const Tabs = ({ label, tabs }) =>
  html`<nav class="tabs" aria-label=${label}>
    ${tabs.map(([name, link, current]) => html`<a href=${link} aria-current=${current ? "page" : null}>${name}</a>`)}
  </nav>`;

/** @param {{label: string, value: View, note?: View, link?: string}} props */
export const Stat = ({ label, value, note, link }) =>
  html`<${link ? "a" : "div"} class="stat" href=${link}>
    <span>${label}</span><strong>${value}</strong>${note && html`<small>${note}</small>`}
  <//>`;

/** @param {{tone?: "good" | "warning" | "danger", children: View}} props */
export const Badge = ({ tone, children }) => html`<span class="badge ${tone}">${children}</span>`;

/** @param {{children: View}} props */
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

/** What stands in for data that has not come. @param {{error?: import("../lib/api.js").ApiError}} props */
export function Pending({ error }) {
  if (!error) return html`<p class="empty loading">Loading…</p>`;
  return html`<p class="empty" role="alert">${error.status === 404 ? "This does not exist, or no longer does." : error.message}</p>`;
}

/** Names and values. Rows with no value are left out. @param {{rows: [View, View][]}} props */
export const Facts = ({ rows }) =>
  html`<dl class="facts">${rows.map(([name, value]) => value && html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;

/** @param {{table: Api.Table}} props */
export const TableFacts = ({ table }) =>
  html`<${Facts} rows=${Object.entries(table).map(([name, value]) => [name, html`<code>${text(value)}</code>`])} />`;

/** Zeros recede, so that the eye finds the rest. @param {number} [n] */
export const countCell = (n) => html`<span class=${n ? null : "zero"}>${count(n)}</span>`;

/** @param {number} [n] */
export const rateCell = (n) => html`<span class=${n ? null : "zero"}>${perSecond(n)}</span>`;

/** @param {Api.Named} queue */
export const queueLink = (queue) => html`<a href=${links.queue(queue)}>${queue.name}</a>`;

/** @param {Api.Named} exchange */
export const exchangeLink = (exchange) => html`<a href=${links.exchange(exchange)}>${exchangeName(exchange.name)}</a>`;

/** How a queue or an exchange differs from a plain durable one. @param {Api.Declared} object */
export const traits = (object) =>
  [
    !object.durable && "transient",
    object.auto_delete && "auto-delete",
    object.exclusive && "exclusive",
    object.internal && "internal",
    object.policy && `policy ${object.policy}`,
  ].map((trait) => trait && html`<${Badge}>${trait}<//>`);
