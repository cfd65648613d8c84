// Formatting and rendering of words and their analyses.

import { createElement } from "./dom.js";

const EMPTY_FEATURES = new Set(["--", "_"]);
export const FIELD_TITLES = {
  form: "Form", lemma: "Lemma", pos: "Part of speech", morph: "Morphology",
  upos: "UPOS", xpos: "XPOS", feats: "Features",
};

const joinParts = (parts, getLabel) => parts.map(getLabel).filter(Boolean).join(" + ");
const omitEmpty = (label) => (EMPTY_FEATURES.has(label) ? "" : label);

export const formatLemma = (parts) => joinParts(parts, (part) => part.lemma);
export const formatPos = (parts) => joinParts(parts, (part) => part.pos ?? part.upos ?? part.xpos);
const formatXpos = (parts) => joinParts(parts, (part) => (part.pos ?? part.upos) && omitEmpty(part.xpos));
export const formatMorph = (parts) => joinParts(parts, (part) => omitEmpty(part.morph ?? part.feats));
export const formatAnalysis = (parts) => [formatLemma(parts), formatPos(parts), formatMorph(parts)].filter(Boolean).join(" ");

export function formatPercent(probability) {
  if (probability < 0.005) return "<1%";
  return probability > 0.995 ? ">99%" : `${Math.round(probability * 100)}%`;
}

/** Render `parts`, and highlight the labels that differ from those of `baseline`. */
export function renderAnalysis(parts, baseline = parts) {
  const formatters = { lemma: formatLemma, pos: formatPos, xpos: formatXpos, morph: formatMorph };
  const labels = Object.entries(formatters).map(([field, format]) => {
    const selector = `span.${field}${format(parts) === format(baseline) ? "" : ".differs"}`;
    return format(parts) && [createElement(selector, {}, format(parts)), " "];
  });
  return createElement("span.analysis", {}, labels);
}

/** Return the `data-state` that selects a word's colour and underline. */
export function getDisplayState({ status, confidence }) {
  if (status !== "predicted" && status !== "given") return status;
  return confidence < 0.5 ? "low" : confidence < 0.8 ? "medium" : "high";
}

export const renderContext = (word) =>
  createElement("p.context", { lang: "" }, word.left, createElement("b", {}, word.form), word.right);

export function renderKeywordInContext(word) {
  return createElement("span.kwic", { lang: "" },
    createElement("span.left", {}, createElement("span", {}, word.left)),
    createElement("b", { "data-state": getDisplayState(word) }, word.form),
    createElement("span.right", {}, word.right));
}
