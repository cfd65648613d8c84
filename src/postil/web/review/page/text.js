// The interlinear text: each word above its analysis.

import { createElement, getElement, setChildren } from "./dom.js";
import { formatAnalysis, formatLemma, formatMorph, formatPercent, formatPos, getDisplayState } from "./labels.js";

const LABEL_MODES = { all: "every label", lemma: "lemmas only", plain: "the text only" };
const STATE_DESCRIPTIONS = { low: "low confidence", medium: "medium confidence", reviewed: "reviewed", conflict: "in conflict with the source", context: "not tagged" };

const getWordElement = (id) => getElement(`word-${id}`);

export function showText(words) {
  const sentences = [];
  words.forEach((word, index) => {
    const previous = words[index - 1];
    if (word.sentence_index !== previous?.sentence_index) sentences.push(createElement("div.sentence", { role: "group" }));
    const sentence = sentences.at(-1);
    // Words with no space between them stay on one line.
    if (!sentence.lastChild || previous.space_after) sentence.append(createElement("span.unspaced", { role: "none" }));
    sentence.lastChild.append(renderWord(word));
  });
  setChildren(getElement("text"), sentences.length ? sentences : createElement("p.faint", {}, "This file has no words."));
}

function renderWord(word) {
  const { form, parts } = word;
  const state = getDisplayState(word);
  const isPunctuation = formatLemma(parts) === form && /^\p{P}+$/u.test(form) && ["high", "reviewed"].includes(state);
  const attributes = {
    id: `word-${word.id}`, role: "option", "aria-selected": "false", "data-id": word.id, "data-state": state,
    "aria-label": [form, formatAnalysis(parts), STATE_DESCRIPTIONS[state]].filter(Boolean).join(", "),
    title: word.status === "predicted" && `${formatAnalysis(parts)} (${formatPercent(word.confidence)})`,
  };
  return createElement(isPunctuation ? "span.word.punctuation" : "span.word", attributes,
    createElement("span.form", {}, form),
    !isPunctuation && [
      createElement("span.lemma", {}, formatLemma(parts)),
      createElement("span.pos", {}, formatPos(parts)),
      createElement("span.morph", {}, formatMorph(parts).replace(/\w+=/g, "").replaceAll("|", " ")),
    ]);
}

export function highlightWord(id) {
  const text = getElement("text");
  const node = getWordElement(id);
  const hasMoved = text.getAttribute("aria-activedescendant") !== node?.id;
  text.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", "false");
  node?.setAttribute("aria-selected", "true");
  text.setAttribute("aria-activedescendant", node?.id ?? "");
  if (hasMoved) node?.scrollIntoView({ block: "nearest" });
}

/** Return the id of the nearest word in the line below (`direction` 1) or above (-1), if the page has one. */
export function findWordInAdjacentLine(id, direction) {
  const origin = getWordElement(id).getBoundingClientRect();
  const candidates = [...getElement("text").querySelectorAll(".word")]
    .map((node) => ({ node, box: node.getBoundingClientRect() }))
    .filter(({ box }) => (box.top - origin.top) * direction > 4);
  const computeDistance = ({ box }) => Math.abs(box.top - origin.top) * 1000 + Math.abs(box.left - origin.left);
  const [nearest] = candidates.sort((a, b) => computeDistance(a) - computeDistance(b));
  return nearest && Number(nearest.node.dataset.id);
}

/** Switch to the next label mode, and return its description. */
export function cycleLabelMode() {
  const text = getElement("text");
  const modes = Object.keys(LABEL_MODES);
  text.dataset.labels = modes[(modes.indexOf(text.dataset.labels) + 1) % modes.length];
  text.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "center" });
  return LABEL_MODES[text.dataset.labels];
}
