// What the operator has typed and not yet sent, by call. It outlasts a reload, but not the tab or a sign-out.

import { link } from "./link.js";
import { onChange } from "./store.js";

export class Drafts extends Map {
  #key;

  constructor(name) {
    super();
    this.#key = `ecluse.${name}`;
    try {
      for (const [id, draft] of JSON.parse(sessionStorage.getItem(this.#key) ?? "[]")) super.set(id, draft);
    } catch {
      // Where storage is switched off, a draft lasts as long as the page.
    }
    onChange(() => link.phase === "signed_out" && [...this.keys()].forEach((id) => this.delete(id)));
  }

  set(id, draft) {
    super.set(id, draft);
    this.#save();
  }

  delete(id) {
    if (super.delete(id)) this.#save();
  }

  #save() {
    try {
      sessionStorage.setItem(this.#key, JSON.stringify([...this]));
    } catch {
      // As above.
    }
  }
}
