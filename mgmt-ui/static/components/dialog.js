import { html, useId, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { route } from "../lib/route.js";
import { Store, useStore } from "../lib/store.js";
import { Form } from "./form.js";

const dialog = new Store(/** @type {View} */ (null));
const notice = new Store("");
let noticeTimer = 0;
/** A request that is under way cannot be taken back, so its dialog stays to show how it ends. */
let submitting = false;

export const closeDialog = () => dialog.set(null);
route.watch(() => submitting || closeDialog());

/** Says briefly what an action did. @param {string} words */
export function notify(words) {
  notice.set(words);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.set(""), 6000);
}

/** Dialogs are rendered here, outside the page, where its updates cannot reach them. */
export const Overlays = () => html`${useStore(dialog)}<div class="notice" role="status">${useStore(notice)}</div>`;

/** A button that opens a dialog. @param {{dialog: View, kind?: string, disabled?: boolean, children: View}} props */
export const Opener = ({ dialog: view, kind, disabled, children }) =>
  html`<button type="button" class=${kind} disabled=${disabled} onClick=${() => dialog.set(view)}>${children}</button>`;

/**
 * A form in a modal dialog. It closes when `onSubmit` succeeds, and shows the sentence that it returns.
 * @param {object} props
 * @param {string} props.title
 * @param {string} props.action the label of the submit button
 * @param {boolean} [props.danger]
 * @param {(values: Record<string, string>) => Promise<string>} props.onSubmit
 * @param {View} props.children
 */
export function Dialog({ title, action, danger, onSubmit, children }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const id = useId();
  const [busy, setBusy] = useState(false);
  useLayoutEffect(() => element.current?.showModal(), []);
  // Closing the element, not just removing it, returns the focus to the opener.
  const close = () => element.current?.close();
  /** @param {Record<string, string>} values */
  const submit = async (values) => {
    submitting = true;
    setBusy(true);
    try {
      notify(await onSubmit(values));
      close();
    } catch (error) {
      if (!element.current?.open) notify(/** @type {Error} */ (error).message);
      throw error;
    } finally {
      submitting = false;
      setBusy(false);
    }
  };
  // Without closedby, a second Escape closes a dialog that refused the first.
  return html`<dialog ref=${element} aria-labelledby=${id} closedby=${busy ? "none" : "closerequest"} onClose=${closeDialog}
    onCancel=${(/** @type {Event} */ event) => submitting && event.preventDefault()}>
    <h2 id=${id}>${title}</h2>
    <${Form} action=${action} danger=${danger} onSubmit=${submit} onCancel=${close}>${children}<//>
  </dialog>`;
}

/**
 * A button that destroys something once the user has read what will be lost.
 * @param {{action: string, subject: string, run: () => Promise<unknown>, done: string, small?: boolean, children: View}} props
 */
export function Destroy({ action, subject, run, done, small, children }) {
  const confirm = html`<${Dialog} title="${action} ${subject}?" action=${action} danger
    onSubmit=${() => run().then(() => done)}><p>${children}</p><//>`;
  return html`<${Opener} kind="destructive ${small ? "small" : ""}" dialog=${confirm}>${action}<//>`;
}
