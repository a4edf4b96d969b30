// This browser's language and theme.

import { segments } from "./controls.js";
import { harmless } from "./guard.js";
import { language, t } from "./language.js";
import { recall, remember } from "./saved.js";
import { respond } from "./screen.js";

export const THEMES = ["system", "light", "dark"];

export const theme = () => THEMES.find((name) => name === recall("theme")) ?? "system";

export function prefer(name, value) {
  remember(name, value);
  respond();
}

export function languageSwitch() {
  const choices = [
    ["fr", "FR", "Français"],
    ["en", "EN", "English"],
  ];
  return segments(t("settings.language"), choices, language(), (chosen) => prefer("language", chosen), harmless);
}
