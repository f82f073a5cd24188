import { Field, Form } from "../components/form.js";
import { html } from "../lib/preact.js";
import { signIn } from "../lib/session.js";

/** @param {Record<string, string>} values */
const submit = ({ username, password }) => signIn(username, password);

export const SignInPage = () =>
  html`<main class="sign-in">
    <h1 class="brand"><img src="icon.svg" alt="" />Warren</h1>
    <section class="card">
      <${Form} action="Sign in" onSubmit=${submit}>
        <${Field} label="Username" name="username" field="" autocomplete="username" required autofocus />
        <${Field} label="Password" name="password" field="" type="password" autocomplete="current-password" required />
      <//>
    </section>
  </main>`;
