import { clock, compact, count, perSecond } from "../lib/format.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { useStore } from "../lib/store.js";
import { theme } from "../lib/theme.js";
import uPlot from "../third_party/uplot/uplot.js";
import { Card } from "./layout.js";

const HEIGHT = 176;
/** A few messages in passing should not look like a backlog. */
const SPARKLINE_FLOOR = 100;
const TIME_STEPS_MS = [15_000, 30_000, 60_000, 120_000, 300_000];
const SHORTEST_SPAN_MS = 60_000;

/** @typedef {{label: string, colour: string, now: number, points: [time: number, value: number][]}} Series */

/** @param {Api.Details} [details] @returns {Series["points"]} oldest first */
const levels = (details) => (details?.samples ?? []).toReversed().map(({ timestamp, sample }) => [timestamp, sample]);

/** The slopes of a counter, which falls only when it starts again. @param {Api.Details} [details] @returns {Series["points"]} */
function slopes(details) {
  const points = levels(details);
  return points
    .slice(1)
    .map(([time, total], i) => [time, Math.max(0, (1000 * (total - points[i][1])) / (time - points[i][0]))]);
}

/** @param {Series[]} series @returns {uPlot.AlignedData} */
function align(series) {
  const times = [...new Set(series.flatMap(({ points }) => points.map(([time]) => time)))].sort((a, b) => a - b);
  const values = series.map(({ points }) => new Map(points));
  return [times, ...values.map((at) => times.map((time) => at.get(time) ?? null))];
}

/**
 * A canvas cannot use the style sheet, so colours are read back from the legend.
 * @param {HTMLElement} figure
 * @param {(index: number | null) => void} onHover
 * @returns {uPlot.Options}
 */
function plotOptions(figure, onHover) {
  const { color, borderTopColor, fontFamily } = getComputedStyle(figure);
  const axis = { stroke: color, font: `11px ${fontFamily}`, ticks: { show: false } };
  const lines = [...figure.querySelectorAll(".swatch")].map((swatch) => getComputedStyle(swatch).color);
  return {
    width: figure.clientWidth,
    height: HEIGHT,
    ms: 1,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    hooks: { setCursor: [(plot) => onHover(plot.cursor.idx ?? null)] },
    scales: {
      x: {
        range: (_, first, last) => [
          Math.min(first ?? Infinity, (last ?? Date.now()) - SHORTEST_SPAN_MS),
          last ?? Date.now(),
        ],
      },
      y: { range: (_, __, highest) => [0, Math.max(4, (highest ?? 0) * 1.1)] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 70,
        incrs: TIME_STEPS_MS,
        grid: { show: false },
        values: (_, times) => times.map(clock),
      },
      { ...axis, size: 46, grid: { stroke: borderTopColor, width: 1 }, values: (_, values) => values.map(compact) },
    ],
    series: [
      {},
      ...lines.map((stroke, i) => ({
        stroke,
        fill: i === 0 ? stroke.replace("rgb(", "rgba(").replace(")", ", 0.08)") : undefined,
        width: 1.75,
        dash: i === 2 ? [4, 4] : undefined, // acks mostly lie on top of deliveries
        spanGaps: true,
        points: { show: false },
      })),
    ],
  };
}

/** @param {{title: string, series: Series[], format: (value: number) => string}} props */
function Chart({ title, series, format }) {
  const figure = useRef(/** @type {HTMLElement | null} */ (null));
  const plot = useRef(/** @type {uPlot | null} */ (null));
  const [hovered, setHovered] = useState(/** @type {number | null} */ (null));
  const data = align(series);
  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (figure.current);
    const made = new uPlot(plotOptions(element, setHovered), data, /** @type {HTMLElement} */ (element.lastChild));
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [useStore(theme)]);
  useLayoutEffect(() => plot.current?.setData(data), [series]);

  const time = hovered === null ? undefined : data[0][hovered];
  return html`<${Card} title=${title} actions=${time && html`<small>${clock(time)}</small>`}>
    <figure class="chart" ref=${figure}>
      <figcaption>${series.map(
        ({ label, colour, now }, i) => html`<span>
          <i class="swatch ${colour}" />${label}<strong>${format(hovered === null ? now : (data[i + 1][hovered] ?? 0))}</strong>
        </span>`,
      )}</figcaption>
      <div class="plot" aria-hidden="true" />
    </figure>
  <//>`;
}

/** @typedef {[counter: Api.Counter, label: string, colour: string][]} Rates */

/** @type {Rates} */
const MESSAGE_RATES = [
  ["publish", "Publish", "in"],
  ["deliver_get", "Deliver", "out"],
  ["ack", "Ack", "settled"],
];

/** @param {{of: Api.Counted, rates?: Rates}} props */
export function RateChart({ of, rates = MESSAGE_RATES }) {
  const series = rates.map(([counter, label, colour]) => {
    const details = of.message_stats?.[`${counter}_details`];
    return { label, colour, now: details?.rate ?? 0, points: slopes(details) };
  });
  return html`<${Chart} title="Message rates" series=${series} format=${perSecond} />`;
}

/** @param {{of: Api.Depth}} props */
export function DepthChart({ of }) {
  const series = [
    { label: "Ready", colour: "in", now: of.messages_ready, points: levels(of.messages_ready_details) },
    {
      label: "Unacked",
      colour: "out",
      now: of.messages_unacknowledged,
      points: levels(of.messages_unacknowledged_details),
    },
  ];
  return html`<${Chart} title="Queued messages" series=${series} format=${count} />`;
}

/** A queue's recent depth. @param {{details?: Api.Details}} props */
export function Sparkline({ details }) {
  const values = levels(details).map(([, value]) => value);
  if (values.length < 2) values.push(values[0] ?? 0, values[0] ?? 0);
  const peak = Math.max(...values);
  const points = values.map(
    (value, i) => `${(96 * i) / (values.length - 1)},${19 - (18 * value) / Math.max(peak, SPARKLINE_FLOOR)}`,
  );
  return html`<svg class="sparkline ${peak ? "in" : "zero"}" viewBox="0 0 96 20" role="img" aria-label="Peak ${count(peak)}">
    <polygon points="0,19 ${points.join(" ")} 96,19" /><polyline points=${points.join(" ")} />
  </svg>`;
}
