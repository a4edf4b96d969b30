// JSON that keeps every number as it was written: an approval must show what will be sent.

/** A number that JavaScript would write differently, such as 9007199254740993 or 1.0. */
class Numeral {
  constructor(value, source) {
    this.value = value;
    this.source = source;
  }

  valueOf() {
    return this.value;
  }

  toString() {
    return this.source;
  }
}

export function parse(text) {
  return JSON.parse(text, (_key, value, context) => {
    if (typeof value !== "number") return value;
    if (context?.source) return context.source === String(value) ? value : new Numeral(value, context.source);
    // An older browser gives no source text, so a number that it may have rounded says so.
    return Math.abs(value) > Number.MAX_SAFE_INTEGER ? new Numeral(value, `≈${value}`) : value;
  });
}

export function isContainer(value) {
  return typeof value === "object" && value !== null && !(value instanceof Numeral);
}

/** JSON text: on one line, or indented from `margin`. */
export function write(value, margin = null) {
  if (!isContainer(value)) return value instanceof Numeral ? value.source : JSON.stringify(value ?? null);
  const isList = Array.isArray(value);
  const inner = margin === null ? null : `${margin}  `;
  const items = Object.entries(value).map(
    ([key, item]) => (isList ? "" : `${JSON.stringify(key)}: `) + write(item, inner),
  );
  const [open, close] = isList ? "[]" : "{}";
  if (margin === null || !items.length) return open + items.join(", ") + close;
  return `${open}\n${inner}${items.join(`,\n${inner}`)}\n${margin}${close}`;
}
