import { changes, get } from "./api.js";
import { useEffect, useState } from "./preact.js";
import { Store } from "./store.js";

/** How often the broker samples its counters. */
const INTERVAL_MS = 2000;
/** The parameters that ask for five minutes of samples. */
export const HISTORY = { msg_rates_age: 300, msg_rates_incr: 2, lengths_age: 300, lengths_incr: 2 };

/** Set from the start of a sign-out, so that no request outlives the session. */
export const halted = new Store(false);
export const paused = new Store(false);
/** Updates also wait while text is selected, since they would move or replace it. */
export const selecting = new Store(false);
document.addEventListener("selectionchange", () => selecting.set(getSelection()?.isCollapsed === false));

/**
 * While a new key loads, `data` is still that of the previous one and `loading` is set.
 * @template T
 * @typedef {{data?: T, error?: import("./api.js").ApiError, loading: boolean}} Loaded
 */

/**
 * Loads now, when the key changes, after each change made from this page, and then at intervals.
 * @template T
 * @param {string | null} key names all that `load` depends on; null loads nothing
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {number} [interval] 0 for a view that must hold still
 * @returns {Loaded<T>}
 */
export function useLoad(key, load, interval = INTERVAL_MS) {
  const [state, setState] = useState(/** @type {Omit<Loaded<T>, "loading"> & {key?: string}} */ ({}));
  useEffect(() => {
    if (key === null) return setState({});
    let running = new AbortController();
    let timer = 0;
    const stop = () => {
      running.abort();
      clearTimeout(timer);
    };
    const wait = () => {
      if (interval) timer = setTimeout(tick, interval);
    };
    const tick = () => (document.hidden || paused.value || selecting.value ? wait() : run());
    const run = async () => {
      stop();
      if (halted.value) return;
      running = new AbortController();
      const { signal } = running;
      const result = await load(signal).then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (signal.aborted) return;
      // With no answer the last data stays, under the banner that says so.
      const unanswered = "error" in result && result.error.status === 0;
      setState((last) => ({ data: unanswered && last.key === key ? last.data : undefined, ...result, key }));
      wait();
    };
    run();
    const watches = [changes.watch(run), halted.watch(run)];
    return () => {
      for (const unwatch of watches) unwatch();
      stop();
    };
  }, [key, interval]);
  return key === null ? { loading: false } : { ...state, loading: state.key !== key };
}

/**
 * Keeps the answer to a GET fresh.
 * @template T
 * @param {string | null} url
 * @param {number} [interval]
 * @returns {Loaded<T>}
 */
export const usePoll = (url, interval) => useLoad(url, (signal) => get(url ?? "", signal), interval);

/**
 * Follows a value once it has stopped changing, so that typing makes few requests.
 * @template T
 * @param {T} value
 */
export function useSettled(value) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 150);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
