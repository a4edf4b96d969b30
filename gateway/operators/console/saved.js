// What this browser remembers: the console's own token, and the operator's preferences.

const PREFIX = "ecluse.";
// Where storage is switched off, a value lasts as long as the tab.
const unsaved = new Map();

export function recall(name) {
  if (unsaved.has(name)) return unsaved.get(name);
  try {
    return localStorage.getItem(PREFIX + name);
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    if (value === null) localStorage.removeItem(PREFIX + name);
    else localStorage.setItem(PREFIX + name, value);
    unsaved.delete(name);
  } catch {
    unsaved.set(name, value);
  }
}
