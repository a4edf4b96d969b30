// What removed connections have left on this machine, and the buttons that clear it.

import { act } from "./controls.js";
import { ownWords } from "./credentials.js";
import { h } from "./dom.js";
import { confirmed } from "./form.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { respond } from "./screen.js";
import { catchUpWithSettings, store } from "./store.js";

function row({ kind, name }) {
  const forget = async () => {
    await act("leftovers.forget", { kind, name }, ownWords);
    await catchUpWithSettings();
    respond();
  };
  return h(
    "li.controls",
    { key: `${kind} ${name}` },
    h("span.grows", null, t(`settings.leftover_${kind}`, { name })),
    confirmed(`leftover ${kind} ${name}`, t("settings.leftover_forget"), t(`settings.forget_${kind}`, { name }), forget),
  );
}

export const leftoverList = (rows) =>
  rows.length > 0 &&
  h(
    "details.fold.leftovers",
    { key: "leftovers", tabindex: -1 },
    h("summary", null, icon("chevron"), t("settings.leftovers", { count: rows.length })),
    h("ul.stack.tight", null, rows),
  );

export const leftovers = () => leftoverList((store.config?.leftovers ?? []).map(row));
