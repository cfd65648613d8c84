// The key bindings, and the help dialog that lists them.

import { openDialog } from "./dialog.js";
import { createElement, renderKey } from "./dom.js";

const KEY_TITLES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", PageUp: "PgUp", PageDown: "PgDn" };

const BINDING_GROUPS = {
  Decide: [
    ["accept, and go to the next word of the queue", { Enter: "accept" }],
    ["accept, and go to the next word of the text", { " ": "acceptInOrder" }],
    ["pick an alternative", { "1…6": "" }],
    ["edit", { e: "edit" }],
    ["apply the analysis to similar occurrences", { l: "propagate" }],
    ["pick, or save an edit, for similar occurrences too", { "Shift+1…6": "", "Shift+Enter": "" }],
    ["undo, redo", { z: "undo", y: "redo" }],
  ],
  Retokenize: [
    ["split the word", { s: "split" }],
    ["join it to the next", { j: "join" }],
    ["make it a contraction", { c: "editContraction" }],
    ["add or remove a part, while editing", { "Alt+↓": "", "Alt+↑": "" }],
  ],
  Move: [
    ["skip to the next word of the queue, go back", { n: "skip", p: "goBack" }],
    ["by word", { ArrowLeft: "moveLeft", ArrowRight: "moveRight" }],
    ["by line", { ArrowUp: "moveUp", ArrowDown: "moveDown" }],
    ["by page", { PageUp: "openPreviousPage", PageDown: "openNextPage" }],
    ["find a word; Enter goes to the next hit, Escape back to the text", { "/": "focusSearch" }],
  ],
  Project: [
    ["Learn: fine-tune on the reviewed words", { r: "startFineTuning" }],
    ["export", { x: "export" }],
    ["show fewer labels", { v: "cycleLabelMode" }],
    ["this help", { "?": "showHelp" }],
  ],
};
const BINDINGS = Object.assign({}, ...Object.values(BINDING_GROUPS).flat().map(([, bindings]) => bindings));

/** Return the [command, argument] of a keyboard event. */
export function getCommand(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.altKey) return [];
  if (key === "z" && event.shiftKey) return ["redo"];
  if (event.ctrlKey || event.metaKey) return key === "z" || key === "y" ? [BINDINGS[key]] : [];
  // Use the physical key, since Shift and many layouts put other characters on the digit row.
  const digit = /^Digit([1-6])$/.exec(event.code)?.[1] ?? /^[1-6]$/.exec(key)?.[0];
  if (digit) return [event.shiftKey ? "pickAndPropagate" : "pick", digit - 1];
  return [key === "Enter" && event.shiftKey ? "propagate" : BINDINGS[key]];
}

export function showHelp() {
  const renderBinding = (key) => [renderKey(KEY_TITLES[key] ?? (key.length === 1 ? key.toUpperCase() : key)), " "];
  const groups = Object.entries(BINDING_GROUPS).map(([title, rows]) =>
    createElement("section", {}, createElement("h3.kicker", {}, title),
      createElement("dl", {}, rows.map(([description, bindings]) =>
        [createElement("dt", {}, Object.keys(bindings).map(renderBinding)), createElement("dd", {}, description)]))));
  const legend = { low: "confidence under 50%", medium: "under 80%", reviewed: "reviewed" };
  const hint = Object.entries(legend).map(([state, title]) =>
    createElement("span.legend", { "data-state": state }, createElement("span.form", {}, title)));
  return openDialog({ title: "Keys", content: createElement("div.help", {}, groups), hint, className: "wide", closeTitle: "Close" });
}
