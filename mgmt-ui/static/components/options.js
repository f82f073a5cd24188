import { text } from "../lib/format.js";
import { parseJSON } from "../lib/json.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { Field } from "./form.js";

/** @typedef {import("../lib/options.js").Option} Option */
/** @typedef {{id: number, key: string, typed: string, option?: Option}} Row */

const OTHER = "other";
let lastId = 0;

/** Reads text as JSON if it is that, and otherwise keeps it as text. @param {string} typed @returns {Api.Value} */
function loosely(typed) {
  try {
    return parseJSON(typed);
  } catch {
    return typed;
  }
}

/** A value of the wrong type is sent as typed, for the broker to explain. @param {Row} row */
const valueFrom = ({ option, typed }) =>
  option && option.unit === undefined && !option.choices ? typed : loosely(typed);

/** @param {string} key @param {Api.Value} value @param {Option[]} known @returns {Row} */
function newRow(key, value, known) {
  const option = known.find((option) => option.key === key);
  const ambiguous = !option && typeof value === "string" && loosely(value) !== value;
  return { id: ++lastId, key, option, typed: ambiguous ? JSON.stringify(value) : text(value) };
}

/** @param {{row: Row, update: (change: Partial<Row>) => void, remove: () => void}} props */
function OptionRow({ row: { key, typed, option }, update, remove }) {
  const button = html`<button type="button" class="plain" aria-label="Remove ${key}" onClick=${remove}>✕</button>`;
  const value = { value: typed, field: key, onValue: (/** @type {string} */ typed) => update({ typed }) };
  if (!option) {
    return html`<div class="option pair">
      <${Field} label="Name" required value=${key} onValue=${(/** @type {string} */ key) => update({ key })} />
      <${Field} label="Value" help='Text, or JSON: 5, true, "5".' after=${button} ...${value} />
    </div>`;
  }
  return html`<div class="option"><${Field} label=${html`${option.label} <code>${key}</code>`} help=${option.help}
    choices=${option.choices?.map(String)} inputmode=${option.unit === undefined ? null : "numeric"}
    after=${html`${option.unit && html`<span class="unit">${option.unit}</span>`}${button}`} ...${value} /></div>`;
}

/**
 * Edits arguments, headers or the like. The form gets them as JSON under `name`.
 * @param {{name: string, label: string, known?: Option[], initial?: Api.Table, closed?: boolean, note?: (keys: string[]) => View}} props
 *   closed allows only known keys, and note follows the rows
 */
export function Options({ name, label, known = [], initial = {}, closed, note }) {
  const [rows, setRows] = useState(() => Object.entries(initial).map(([key, value]) => newRow(key, value, known)));
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  const [added, setAdded] = useState(0);
  useLayoutEffect(() => {
    const control = added && element.current?.querySelector(".option:last-of-type :is(input, select)");
    if (control instanceof HTMLElement) control.focus();
  }, [added]);

  const unused = known.filter(({ key }) => !rows.some((row) => row.key === key));
  /** @param {string} key */
  const add = (key) => {
    const option = known.find((option) => option.key === key);
    setRows([...rows, newRow(option?.key ?? "", option?.choices?.[0] ?? "", known)]);
    setAdded(added + 1);
  };
  const adder = known.length
    ? html`<select aria-label="Add to ${label}" value="" onChange=${(/** @type {{currentTarget: HTMLSelectElement}} */ event) => add(event.currentTarget.value)}>
        <option value="">Add…</option>
        ${unused.map((option) => html`<option key=${option.key} value=${option.key}>${option.label}</option>`)}
        ${!closed && html`<option value=${OTHER}>Other…</option>`}
      </select>`
    : html`<button type="button" aria-label="Add to ${label}" onClick=${() => add(OTHER)}>Add…</button>`;

  return html`<fieldset class="options" ref=${element}>
    <legend>${label}</legend>
    <input type="hidden" name=${name} value=${JSON.stringify(Object.fromEntries(rows.map((row) => [row.key, valueFrom(row)])))} />
    ${rows.map(
      (
        row,
      ) => html`<${OptionRow} key=${row.id} row=${row} remove=${() => setRows(rows.filter((other) => other !== row))}
        update=${(/** @type {Partial<Row>} */ change) => setRows(rows.map((other) => (other === row ? { ...row, ...change } : other)))} />`,
    )}
    ${adder}
    ${note?.(rows.map((row) => row.key))}
  </fieldset>`;
}
