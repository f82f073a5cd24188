import htm from "../third_party/htm/htm.js";
import { h } from "../third_party/preact/preact.js";

export {
  useContext,
  useEffect,
  useErrorBoundary,
  useId,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "../third_party/preact/hooks.js";
export { createContext, render } from "../third_party/preact/preact.js";

/** Markup. Values become text or attributes, and are never parsed as HTML. */
export const html = htm.bind(h);
