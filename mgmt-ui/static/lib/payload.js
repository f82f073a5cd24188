const JSON_TOKEN = /"(?:[^"\\]|\\.)*"\s*:?|[{[]\s*[}\]]|[{}[\],]|[^\s{}[\],]+/g;
const MAX_INDENT = 32;
const HEX_ROW = 16;

/** @param {Api.Message} message */
export const bodyOf = ({ payload, payload_encoding }) =>
  payload_encoding === "base64"
    ? Uint8Array.from(atob(payload), (char) => char.charCodeAt(0))
    : new TextEncoder().encode(payload);

/**
 * Lays out JSON, or returns null for other text. It works on the tokens, since
 * parsing and printing would round large numbers and drop repeated keys.
 * @param {string} source
 * @returns {{text: string, kind?: "key" | "literal"}[] | null}
 */
export function layOutJSON(source) {
  try {
    JSON.parse(source);
  } catch {
    return null;
  }
  let depth = 0;
  /** @param {number} step */
  const newline = (step) => {
    depth += step;
    return `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  };
  return (source.match(JSON_TOKEN) ?? []).map((token) => {
    if (token === "{" || token === "[") return { text: token + newline(1) };
    if (token === "}" || token === "]") return { text: newline(-1) + token };
    if (token === ",") return { text: token + newline(0) };
    if (token.endsWith(":")) return { text: `${token} `, kind: "key" };
    return token.startsWith('"') ? { text: token.trimEnd() } : { text: token, kind: "literal" };
  });
}

/** @param {Uint8Array} data */
export const hex = (data) => Array.from(data, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

/** Offsets, bytes and their ASCII. @param {Uint8Array} data */
export function hexDump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += HEX_ROW) {
    const row = data.subarray(at, at + HEX_ROW);
    const ascii = String.fromCharCode(...row).replace(/[^ -~]/g, ".");
    lines.push(`${at.toString(16).padStart(6, "0")}  ${hex(row).padEnd(HEX_ROW * 3)} ${ascii}`);
  }
  return lines.join("\n");
}

/** Hands the user a file. @param {string} name @param {BlobPart} content */
export function download(name, content) {
  const url = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: url, download: name.replace(/[^\w.-]+/g, "_") }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
