import { exchangeName, withQuery } from "../lib/api.js";
import { usePoll, useSettled } from "../lib/poll.js";
import { createContext, html, useContext, useId, useState } from "../lib/preact.js";
import { vhosts } from "../lib/session.js";

/** @typedef {{message: string, field?: string}} Failure */
const FailureContext = createContext(/** @type {Failure | null} */ (null));

/** The field that an error names first, outside of quoted values. @param {HTMLFormElement} form @param {string} message */
function blame(form, message) {
  const controls = [...form.querySelectorAll("[data-field]")];
  const named = message.replace(/vhost '.*?'/g, "").match(/[\w-]+/g) ?? [];
  return named.map((word) => controls.find((control) => control.getAttribute("data-field") === word)).find(Boolean);
}

/**
 * @param {object} props
 * @param {string} props.action
 * @param {boolean} [props.danger]
 * @param {(values: Record<string, string>) => Promise<void>} props.onSubmit
 * @param {() => void} [props.onCancel]
 * @param {View} props.children
 */
export function Form({ action, danger, onSubmit, onCancel, children }) {
  const [failure, setFailure] = useState(/** @type {Failure | null} */ (null));
  const [busy, setBusy] = useState(false);
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    const form = event.currentTarget;
    setBusy(true);
    setFailure(null);
    try {
      await onSubmit(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])));
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      const control = blame(form, message);
      setFailure({ message, field: control?.getAttribute("data-field") ?? undefined });
      if (control instanceof HTMLElement) control.focus();
    }
    setBusy(false);
  }
  return html`<form onSubmit=${submit}>
    <${FailureContext.Provider} value=${failure}>${children}<//>
    ${failure && !failure.field && html`<p class="error" role="alert">${failure.message}</p>`}
    <div class="actions">
      ${onCancel && html`<button type="button" disabled=${busy} onClick=${onCancel}>Cancel</button>`}
      <button type="submit" class=${danger ? "danger" : "primary"} aria-busy=${busy}>${action}</button>
    </div>
  </form>`;
}

/**
 * A labelled control. It keeps its own value unless `value` is given. Other properties go to the element.
 * @typedef {object} FieldProps
 * @property {string} label
 * @property {string} [name]
 * @property {string} [field] the word by which the broker's errors name it, if not `name`
 * @property {View} [help]
 * @property {View} [after] follows the control: a unit, or a button
 * @property {string[]} [choices] makes it a select
 * @property {boolean} [multiline]
 * @property {string} [initial]
 * @property {string} [value]
 * @property {(value: string) => void} [onValue]
 */

/** @param {FieldProps} props */
export function Field({
  label,
  name,
  field = name,
  help,
  after,
  choices,
  multiline,
  initial,
  value,
  onValue,
  ...rest
}) {
  const id = useId();
  const [own, setOwn] = useState(initial ?? choices?.[0] ?? "");
  const failure = useContext(FailureContext);
  const error = field && failure?.field === field ? failure.message : null;
  /** @param {{currentTarget: HTMLInputElement}} event */
  const input = ({ currentTarget }) => {
    setOwn(currentTarget.value);
    onValue?.(currentTarget.value);
  };
  return html`<div class="field">
    <label for=${id}>${label}</label>
    <div class="control">
      <${choices ? "select" : multiline ? "textarea" : "input"} id=${id} name=${name} data-field=${field}
        value=${value ?? own} onInput=${input} aria-invalid=${Boolean(error)} aria-describedby="${id}-help"
        autocomplete="off" autocapitalize="off" spellcheck=${false} ...${rest}>
        ${choices?.map((choice) => html`<option key=${choice} value=${choice}>${choice}</option>`)}
      <//>
      ${after}
    </div>
    <small id="${id}-help" class=${error && "error"} role=${error && "alert"}>${error ?? help}</small>
  </div>`;
}

/** @param {{label: string, name: string, help?: string, initial?: boolean}} props */
export const Check = ({ label, name, help, initial }) =>
  html`<label class="check">
    <input type="checkbox" name=${name} defaultChecked=${initial} />
    <span>${label}<small>${help}</small></span>
  </label>`;

/** @param {Partial<FieldProps>} props */
export const VhostField = (props) =>
  html`<${Field} label="Virtual host" name="vhost" choices=${vhosts.value} required ...${props} />`;

/** A field that suggests the first names in a list that contain its text. @param {FieldProps & {from: string}} props */
export function Picker({ from, onValue, ...rest }) {
  const id = useId();
  const [typed, setTyped] = useState("");
  const name = useSettled(rest.value ?? typed);
  /** @type {import("../lib/poll.js").Loaded<Api.Page<{name: string}>>} */
  const { data } = usePoll(withQuery(from, { page: 1, page_size: 20, columns: "name", name }), 0);
  /** @param {string} value */
  const input = (value) => {
    setTyped(value);
    onValue?.(value);
  };
  const list = html`<datalist id=${id}>${data?.items.map((item) => html`<option value=${exchangeName(item.name)} />`)}</datalist>`;
  return html`<${Field} list=${id} onValue=${input} after=${list} ...${rest} />`;
}
