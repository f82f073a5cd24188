import { change, request, user } from "./api.js";
import { halted } from "./poll.js";
import { Store } from "./store.js";

/** The names of the vhosts that the user can see. */
export const vhosts = new Store(/** @type {string[]} */ ([]));

/** @param {string[]} tags */
const tagged = (...tags) => tags.some((tag) => user.value?.tags.includes(tag));

/** What the user's tags allow. This only hides controls; the broker decides. */
export const may = {
  administer: () => tagged("administrator"),
  monitor: () => tagged("administrator", "monitoring"),
  setPolicies: () => tagged("administrator", "policymaker"),
};

/** The vhost for a view that needs exactly one. @param {string} chosen "" for all */
export const oneVhost = (chosen) => chosen || (vhosts.value.includes("/") ? "/" : (vhosts.value[0] ?? ""));

/** @param {string} username @param {string} password */
export async function signIn(username, password) {
  user.set(await change("POST", "warren/session", { username, password }));
  halted.set(false);
}

export async function signOut() {
  halted.set(true);
  await request("DELETE", "warren/session").catch((error) => {
    halted.set(false);
    throw error;
  });
  user.set(null);
}
