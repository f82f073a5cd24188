import { withQuery } from "../lib/api.js";
import { count, rateOf } from "../lib/format.js";
import { usePoll, useSettled } from "../lib/poll.js";
import { html, useEffect } from "../lib/preact.js";
import { amend, go, hrefWith, route, useRoute } from "../lib/route.js";
import { vhosts } from "../lib/session.js";
import { Empty, Pending, rateCell } from "./layout.js";

/**
 * @template T
 * @typedef {object} Column
 * @property {string} label
 * @property {(row: T) => View} cell
 * @property {string} [sort] the field that the API sorts it by
 * @property {string} [kind] classes: "number", "optional" (not shown on a phone), "controls", "wide", "figure"
 */

/** @param {{column: Column<never>}} props */
function Heading({ column: { label, sort, kind = "" } }) {
  if (!sort) return html`<th scope="col" class=${kind}><span>${label}</span></th>`;
  const { query } = route.value;
  const order = query.sort === sort ? (query.reverse ? "descending" : "ascending") : null;
  const reverse = order ? !query.reverse : kind.includes("number");
  return html`<th scope="col" class=${kind} aria-sort=${order}>
    <a href=${hrefWith({ sort, reverse, page: "" })}>${label}</a>
  </th>`;
}

/**
 * @template T
 * @param {{columns: (Column<T> | false)[], rows: T[], rowKey: (row: T) => string, empty: View}} props
 */
export function Table({ columns, rows, rowKey, empty }) {
  if (rows.length === 0) return html`<${Empty}>${empty}<//>`;
  const shown = columns.filter((column) => column !== false);
  return html`<div class="scroll"><table>
    <thead><tr>${shown.map((column) => html`<${Heading} column=${column} />`)}</tr></thead>
    <tbody>${rows.map(
      (row) =>
        html`<tr key=${rowKey(row)}>${shown.map(({ cell, kind }) => html`<td class=${kind}>${cell(row)}</td>`)}</tr>`,
    )}</tbody>
  </table></div>`;
}

/** @param {Partial<Api.Named>} row */
export const byName = ({ vhost, name }) => JSON.stringify([vhost, name]);

/** The vhost column, where rows can differ in it. @returns {Column<{vhost: string}> | false} */
export const vhostColumn = () =>
  !route.value.vhost && vhosts.value.length > 1 && { label: "Vhost", cell: (row) => row.vhost };

/** @param {string} label @param {Api.Counter} counter @returns {Column<Api.Counted>} */
export const rateColumn = (label, counter) => ({
  label,
  kind: "number optional",
  sort: `message_stats.${counter}_details.rate`,
  cell: (row) => rateCell(rateOf(row, counter)),
});

/** A search box whose text is the `search` parameter. @param {{label: string}} props */
export function Search({ label }) {
  const { query } = useRoute();
  /** @param {{currentTarget: HTMLInputElement}} event */
  const type = (event) => amend({ search: event.currentTarget.value, page: "", cursor: "" });
  return html`<input type="search" aria-label=${label} placeholder=${label} value=${query.search ?? ""} onInput=${type} />`;
}

/** @param {{page: Api.Page<unknown>, param: string}} props */
function Pager({ page: { page, page_count, page_size, items, filtered_count }, param }) {
  if (page_count <= 1) return null;
  const first = (page - 1) * page_size;
  return html`<footer>
    <span>${count(first + 1)}–${count(first + items.length)} of ${count(filtered_count)}</span>
    <button disabled=${page === 1} onClick=${() => go(hrefWith({ [param]: page - 1 }))}>Previous</button>
    <button disabled=${page === page_count} onClick=${() => go(hrefWith({ [param]: page + 1 }))}>Next</button>
  </footer>`;
}

/**
 * A live table that the broker pages and sorts. Its state is in the address.
 * @template T
 * @param {object} props
 * @param {string} props.url
 * @param {(Column<T> | false)[]} props.columns
 * @param {View} props.empty
 * @param {string} [props.search] the label of a search box, if there is to be one
 * @param {import("../lib/api.js").Query} [props.query]
 * @param {(row: T) => string} [props.rowKey]
 * @param {string} [props.param] holds the page number; for a view with several tables
 * @param {(item: T) => T[]} [props.rowsOf] for items that take several rows each
 */
export function PagedTable({ url, columns, empty, search, query, rowKey, param = "page", rowsOf = (item) => [item] }) {
  const state = useRoute().query;
  const name = useSettled(search && state.search);
  const page = state[param] ?? 1;
  const paging = { page, page_size: search ? 50 : 20, name, sort: state.sort, sort_reverse: state.reverse };
  /** @type {import("../lib/poll.js").Loaded<Api.Page<T>>} */
  const { data, error } = usePoll(withQuery(url, { ...paging, ...query }));
  useEffect(() => {
    if (error?.status === 400 && page !== 1) amend({ [param]: "" }); // the list has shrunk
  }, [error]);
  return html`
    ${search && html`<div class="toolbar"><${Search} label=${search} /><span>${data && `${count(data.filtered_count)} found`}</span></div>`}
    ${
      data
        ? html`<${Table} columns=${columns} rows=${data.items.flatMap(rowsOf)} rowKey=${rowKey ?? byName}
            empty=${name ? `No name contains “${name}”.` : empty} />
          <${Pager} page=${data} param=${param} />`
        : html`<${Pending} error=${error} />`
    }`;
}
