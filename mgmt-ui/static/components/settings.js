import { count, duration, text } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { href } from "../lib/route.js";
import { Card } from "./layout.js";
import { Table } from "./table.js";

/** @typedef {{key: string, value: Api.Value, source: View, option?: import("../lib/options.js").Option}} Setting */

/** @param {Setting} setting */
function valueCell({ value, option }) {
  if (typeof value !== "number" || !option?.unit) return html`<code>${text(value) || '""'}</code>`;
  return `${count(value)} ${option.unit}${option.unit === "ms" && value >= 1000 ? ` (${duration(value)})` : ""}`;
}

/** @type {import("./table.js").Column<Setting>[]} */
const COLUMNS = [
  { label: "Setting", cell: ({ key, option }) => html`<code title=${option?.help}>${key}</code>` },
  { label: "Value", cell: valueCell },
  { label: "Set by", cell: ({ source }) => source },
];

/** The arguments of a queue or an exchange, and what its policies add. @param {{of: Api.Declared, known: import("../lib/options.js").Option[]}} props */
export function Settings({ of, known }) {
  const policies = [of.policy, of.operator_policy].filter(Boolean).join(" and ");
  const policy = html`<a href=${href("policies", { vhost: of.vhost, search: of.policy })}>policy ${policies}</a>`;
  /** @param {Api.Table | undefined} table @param {View} source */
  const settings = (table, source) =>
    Object.entries(table ?? {}).map(([key, value]) => {
      const option = known.find((option) => option.key === key || option.key === `x-${key}`);
      return { key, value, source, option };
    });
  /** @type {Setting[]} */
  const rows = [...settings(of.arguments, "argument"), ...settings(of.effective_policy_definition, policy)];
  const contested = rows.some(
    (row) => row.option && rows.some((other) => other !== row && other.option === row.option),
  );
  return html`<${Card} title="Arguments and policy">
    <${Table} columns=${COLUMNS} rows=${rows} rowKey=${(/** @type {Setting} */ row) => rows.indexOf(row)}
      empty=${policies ? policy : "No arguments, and no policy."} />
    ${contested && html`<footer><span>${of.type === "stream" ? "The policy wins." : "Where both set a limit, the lower holds. Otherwise the argument wins."}</span></footer>`}
  <//>`;
}
