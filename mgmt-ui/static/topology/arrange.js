// A layered drawing: messages flow from left to right, and only loops point back.

export const NODE = { width: 172, height: 48 };
const COLUMN_GAP = 164;
/** How much of the gap a bend takes, where a label needs the rest. */
const BEND = 56;
const ROW_GAP = 14;
const LANE_HEIGHT = 10;
const MARGIN = 16;

/** @typedef {import("./graph.js").Edge} Edge */
/** A place in a column: for a node, or for an edge that passes. @typedef {{x: number, y: number, height: number, before: Slot[], after: Slot[]}} Slot */

/**
 * Gives each node the length of the longest path to it, leaving out the edges that close a loop.
 * @param {string[]} ids those to start from come first
 * @param {Edge[]} edges
 */
function rank(ids, edges) {
  const leaving = Map.groupBy(edges, (edge) => edge.from);
  const seen = new Set();
  /** @type {string[]} */
  const order = [];
  /** @param {string} id */
  const visit = (id) => {
    if (seen.has(id)) return;
    seen.add(id);
    for (const edge of leaving.get(id) ?? []) visit(edge.to);
    order.unshift(id);
  };
  for (const id of [...ids.filter((id) => !edges.some((edge) => edge.to === id)), ...ids]) visit(id);

  const ranks = Object.fromEntries(ids.map((id) => [id, 0]));
  for (const [at, id] of order.entries()) {
    for (const { to } of leaving.get(id) ?? [])
      if (order.indexOf(to) > at) ranks[to] = Math.max(ranks[to], ranks[id] + 1);
  }
  return ranks;
}

/** Moves a column's slots towards their neighbours on one side, without overlap. @param {Slot[]} column @param {"before" | "after"} side */
function settle(column, side) {
  const wishes = column.map((slot) => {
    const near = slot[side];
    return { slot, y: near.length ? near.reduce((sum, { y }) => sum + y, 0) / near.length : slot.y };
  });
  // Slots that would overlap form a run, which is centred on the mean of their wishes.
  /** @type {{slots: Slot[], height: number, sum: number}[]} */
  const runs = [];
  /** @param {(typeof runs)[0]} run */
  const top = (run) => run.sum / run.slots.length;
  for (const { slot, y } of wishes.sort((a, b) => a.y - b.y)) {
    let run = { slots: [slot], height: slot.height + ROW_GAP, sum: y - slot.height / 2 };
    for (let last = runs.at(-1); last && top(last) + last.height > top(run); last = runs.at(-1)) {
      runs.pop();
      const sum = last.sum + run.sum - last.height * run.slots.length;
      run = { slots: [...last.slots, ...run.slots], height: last.height + run.height, sum };
    }
    runs.push(run);
  }
  for (const run of runs) {
    let y = top(run);
    for (const slot of run.slots) {
      slot.y = y + slot.height / 2;
      y += slot.height + ROW_GAP;
    }
  }
}

/**
 * @param {Slot[]} slots from left to right
 * @param {number} drop keeps a loop's edge off the one that it answers
 * @param {string} anchor of the label, whose end of the edge is kept level
 */
function curve(slots, drop, anchor) {
  const pieces = slots.slice(1).map((to, i) => {
    const start = anchor === "start" ? to.x - BEND : to.x - COLUMN_GAP;
    const end = anchor === "end" ? start + BEND : to.x;
    const [middle, y] = [(start + end) / 2, to.y + drop];
    const arrowRoom = anchor === "start" ? 10 : 0;
    return `H${start} C${middle},${slots[i].y + drop} ${middle},${y} ${end - arrowRoom},${y} H${to.x}`;
  });
  return `M${slots[0].x + NODE.width},${slots[0].y + drop} ${pieces.join(" ")}`;
}

/** The label goes at the end of the edge that fewer others share. @param {Slot[]} slots @param {number} drop */
function labelAt(slots, drop) {
  const [first, last] = [slots[0], slots[slots.length - 1]];
  const lift = drop ? drop + 14 : -6;
  /** @param {Slot[]} neighbours */
  const sharing = (neighbours) => neighbours.filter((slot) => slot.height === NODE.height).length;
  if (slots.length > 2) return { x: slots[1].x + NODE.width / 2, y: slots[1].y + drop - 5, anchor: "middle" };
  if (sharing(last.before) <= 1) return { x: last.x - 10, y: last.y + lift, anchor: "end" };
  if (sharing(first.after) <= 1) return { x: first.x + NODE.width + 8, y: first.y + lift, anchor: "start" };
  // Off the middle, where edges that cross would share the place.
  return { x: last.x - COLUMN_GAP * 0.38, y: first.y + (last.y - first.y) * 0.75 + lift, anchor: "middle" };
}

/** @param {import("./graph.js").Graph} graph */
export function arrange(graph) {
  // Sorted, so that the drawing does not depend on which request was answered first.
  const isMore = (/** @type {string} */ id) => Number(id.startsWith("more:"));
  const ids = [...graph.nodes.keys()].sort((a, b) => isMore(a) - isMore(b) || a.localeCompare(b));
  const edges = [...graph.edges.keys()]
    .sort()
    .flatMap((id) => graph.edges.get(id) ?? [])
    .filter(({ from, to }) => from !== to);
  const ranks = rank([...new Set([graph.entrance()?.id ?? ids[0], ...ids])], edges);
  /** @type {Slot[][]} */
  const columns = [];
  /** @param {number} column @param {number} height */
  const place = (column, height) => {
    columns[column] ??= [];
    const y = columns[column].length * (NODE.height + ROW_GAP);
    /** @type {Slot} */
    const slot = { x: MARGIN + column * (NODE.width + COLUMN_GAP), y, height, before: [], after: [] };
    columns[column].push(slot);
    return slot;
  };
  const slots = Object.fromEntries(ids.map((id) => [id, place(ranks[id], NODE.height)]));

  const routes = edges.map((edge) => {
    const backward = ranks[edge.from] > ranks[edge.to];
    const [left, right] = backward ? [edge.to, edge.from] : [edge.from, edge.to];
    const lanes = Array.from({ length: ranks[right] - ranks[left] - 1 }, (_, i) =>
      place(ranks[left] + 1 + i, LANE_HEIGHT),
    );
    const through = [slots[left], ...lanes, slots[right]];
    for (const [i, slot] of through.slice(1).entries()) {
      slot.before.push(through[i]);
      through[i].after.push(slot);
    }
    return { edge, backward, through, drop: backward ? 12 : 0 };
  });

  for (let pass = 0; pass < 3; pass++) {
    for (const column of columns.toReversed()) settle(column, "after");
    for (const column of columns) settle(column, "before");
  }
  const all = columns.flat();
  const shift = MARGIN + NODE.height / 2 - Math.min(...all.map(({ y }) => y));
  for (const slot of all) slot.y += shift;
  return {
    width: Math.max(...all.map(({ x }) => x)) + NODE.width + MARGIN,
    height: Math.max(...all.map(({ y }) => y)) + NODE.height / 2 + MARGIN,
    slots,
    edges: routes.map(({ edge, backward, through, drop }) => {
      const label = labelAt(through, drop);
      return { ...edge, backward, label, path: curve(through, drop, label.anchor) };
    }),
  };
}
