import { clip, compact, perSecond, rateOf } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { hrefWith, links } from "../lib/route.js";
import { arrange, NODE } from "./arrange.js";

/** How far a wide drawing shrinks before it scrolls. */
const SMALLEST_SCALE = 0.72;

/** @typedef {import("./graph.js").GraphNode} GraphNode */

/** @param {GraphNode} node */
function caption({ kind, object, missing }) {
  if (missing) return "does not exist";
  if (!object) return kind === "more" ? "see the list" : kind;
  // An exchange counts only what clients publish to it, so a zero would mislead.
  const published = rateOf(object, "publish_in");
  if (kind === "exchange") return published ? `${object.type} · ${perSecond(published)}` : object.type;
  return `${compact(object.messages ?? 0)} queued · ${perSecond(rateOf(object, "publish"))}`;
}

/** A click centres on a node, and a click on the centre opens its page. @param {GraphNode} node @param {string} vhost @param {boolean} opens @returns {string} */
function linkOf({ kind, name, of }, vhost, opens) {
  if (of) return linkOf(of, vhost, true);
  if (opens) return (kind === "queue" ? links.queue : links.exchange)({ vhost, name });
  return hrefWith({ queue: "", exchange: "", [kind]: name });
}

/** @param {(string | boolean | undefined)[]} names */
const classes = (...names) => names.filter(Boolean).join(" ");

/** @param {ReturnType<typeof arrange>["edges"][0]} edge */
function edgeLine({ via, lit, backward, path }) {
  const arrow = { [backward ? "marker-start" : "marker-end"]: `url(#${lit ? "lit-arrow" : "arrow"})` };
  return html`<path class=${classes("edge", via, lit && "lit")} d=${path} ...${arrow} />`;
}

/** @param {ReturnType<typeof arrange>["edges"][0]} edge */
function edgeLabel({ lit, labels: [...all], label: { x, y, anchor } }) {
  const words = all.length > 1 ? `${clip(all[0], 14)} +${all.length - 1}` : clip(all[0] ?? "", 17);
  return html`<text class=${classes("label", lit && "lit")} x=${x} y=${y} text-anchor=${anchor}><title>${all.join("\n")}</title>${words}</text>`;
}

/** @param {{graph: import("./graph.js").Graph, vhost: string, origin?: string}} props origin is the id that a traced message starts at */
export function Drawing({ graph, vhost, origin }) {
  const { width, height, slots, edges } = arrange(graph);
  const lit = new Set([origin, ...edges.filter((edge) => edge.lit).map(({ to }) => to)]);
  /** @param {GraphNode} node */
  function box(node) {
    const { id, kind, name, object, missing } = node;
    const centre = id === graph.centre;
    const neglected = Boolean(object?.messages) && object?.consumers === 0;
    return html`<a key=${id} href=${linkOf(node, vhost, centre)} aria-label="${kind} ${name}, ${caption(node)}"
      class=${classes("node", kind, centre && "centre", lit.has(id) && "lit", missing && "missing", neglected && "neglected")}>
      <g transform="translate(${slots[id].x} ${slots[id].y - NODE.height / 2})">
        <title>${name}${neglected ? " (no consumer)" : ""}</title>
        <rect width=${NODE.width} height=${NODE.height} rx=${kind === "exchange" ? NODE.height / 2 : 6} />
        <text x=${NODE.width / 2} y="21">${clip(name, 23)}</text>
        <text x=${NODE.width / 2} y="37" class="caption">${caption(node)}</text>
      </g>
    </a>`;
  }
  return html`<div class="drawing">
    <svg class=${origin ? "tracing" : null} viewBox="0 0 ${width} ${height}" width=${width} style=${{ minWidth: `${width * SMALLEST_SCALE}px` }}>
      <defs>${["arrow", "lit-arrow"].map(
        (id) => html`<marker id=${id} viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
          markerUnits="userSpaceOnUse" orient="auto-start-reverse"><path d="M0,0 8,4 0,8" /></marker>`,
      )}</defs>
      ${edges.map(edgeLine)}${edges.map(edgeLabel)}${[...graph.nodes.values()].sort((a, b) => a.id.localeCompare(b.id)).map(box)}
    </svg>
  </div>`;
}
