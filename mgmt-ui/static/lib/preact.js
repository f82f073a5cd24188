import htm from "../vendor/htm/htm.js";
import { h } from "../vendor/preact/preact.js";

export {
  useContext,
  useEffect,
  useErrorBoundary,
  useId,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "../vendor/preact/hooks.js";
export { createContext, render } from "../vendor/preact/preact.js";

/** Markup. Values become text or attributes, and are never parsed as HTML. */
export const html = htm.bind(h);
