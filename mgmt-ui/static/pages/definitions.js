import { Dialog, notify, Opener } from "../components/dialog.js";
import { Card, Facts, PageHeader } from "../components/layout.js";
import { change, fetchFile, within } from "../lib/api.js";
import { count } from "../lib/format.js";
import { download } from "../lib/payload.js";
import { html, useState } from "../lib/preact.js";
import { useRoute } from "../lib/route.js";

/** Counts what a file holds, section by section. @param {File} file */
async function summarise(file) {
  const sections = Object.entries(JSON.parse(await file.text())).filter(
    ([, list]) => Array.isArray(list) && list.length > 0,
  );
  return html`<${Facts} rows=${sections.map(([name, list]) => [name.replaceAll("_", " "), count(list.length)])} />`;
}

/** @param {{vhost: string}} props */
function ImportDialog({ vhost }) {
  const [file, setFile] = useState(/** @type {File | undefined} */ (undefined));
  const [summary, setSummary] = useState(/** @type {View} */ (null));
  /** @param {{currentTarget: HTMLInputElement}} event */
  async function choose({ currentTarget: { files } }) {
    const chosen = files?.[0];
    setFile(chosen);
    setSummary(
      chosen &&
        (await summarise(chosen).catch(
          (error) => html`<p class="error">This is not a definitions file: ${error.message}</p>`,
        )),
    );
  }
  const send = () => change("POST", within("definitions", vhost), file).then(() => `Imported ${file?.name}.`);
  return html`<${Dialog} title="Import definitions${vhost && ` into ${vhost}`}" action="Import" onSubmit=${send}>
    <label class="field">File<input type="file" accept=".json,application/json" required onChange=${choose} /></label>
    ${summary}
    <p>Users, permissions and policies of the same name are replaced. Nothing is deleted.</p>
  <//>`;
}

export function DefinitionsPage() {
  const { vhost } = useRoute();
  const save = () =>
    fetchFile(within("definitions", vhost)).then(
      (file) => download("warren-definitions.json", file),
      (error) => notify(error.message),
    );
  const contents = vhost
    ? `The queues, exchanges, bindings and policies of ${vhost}`
    : "All users with their password hashes, virtual hosts, permissions, queues, exchanges, bindings and policies";
  return html`
    <${PageHeader} title="Definitions" detail=${vhost ? `Of ${vhost}` : "Of the whole broker"} />
    <div class="columns">
      <${Card} title="Export">
        <div class="prose"><p>${contents}, as JSON. It holds no messages.</p><button onClick=${save}>Download definitions</button></div>
      <//>
      <${Card} title="Import">
        <div class="prose">
          <p>Adds what is in a file exported from Warren or RabbitMQ. You see what it holds first.</p>
          <${Opener} dialog=${html`<${ImportDialog} vhost=${vhost} />`}>Import a file<//>
        </div>
      <//>
    </div>`;
}
