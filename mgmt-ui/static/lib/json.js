/**
 * Wraps a number that would be written back with other digits, such as a 64-bit id. It still works in arithmetic.
 * @param {string} _name
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_name, value, { source } = {}) {
  if (typeof value !== "number" || !source || source === String(value) || source === "-0") return value;
  return Object.assign(Object(value), { toJSON: () => JSON.rawJSON(source) });
}

/** Parses JSON so that JSON.stringify gives each number back as it was written. @param {string} source */
export const parseJSON = (source) => JSON.parse(source, keepDigits);
