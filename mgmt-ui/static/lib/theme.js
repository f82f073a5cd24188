import { Store } from "./store.js";

const KEY = "warren.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (prefersDark.matches ? "dark" : "light");

/** "light" or "dark": the system's, unless the user chose the other. */
export const theme = new Store("");

function apply() {
  const name = localStorage.getItem(KEY) ?? system();
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

export function switchTheme() {
  const other = theme.value === "dark" ? "light" : "dark";
  if (other === system()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, other);
  apply();
}

prefersDark.addEventListener("change", apply);
apply();
