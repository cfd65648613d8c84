// The selected word: its analysis, its alternatives, its lemma's spelling variants and its concordance.

import { createElement, formatCount, formatNumber, getElement, renderKey, setChildren } from "./dom.js";
import { formatLemma, formatPercent, getDisplayState, renderAnalysis, renderKeywordInContext } from "./labels.js";

const LEMMA_SOURCE_DESCRIPTIONS = {
  variant: "The lemma comes from a similar spelling.",
  generated: "The lemma is not in the model’s corpus.",
};

export function showInspector(word) {
  if (!word) return setChildren(getElement("inspector"));
  const takesLabels = word.status !== "context";
  const lemma = formatLemma(word.parts);
  setChildren(getElement("inspector"),
    createElement("section", {},
      createElement("h2", { lang: "" }, word.form),
      createElement("p.current", {}, renderAnalysis(word.parts)),
      createElement("p.description", {}, word.description, word.description && word.headword && " · ", renderHeadword(word)),
      createElement("p.status", { "data-state": getDisplayState(word) }, renderStatus(word)),
      takesLabels && createElement("div.actions", {},
        renderAction("accept", { reviewed: "Next", conflict: "Keep mine" }[word.status] ?? "Accept", "Enter", ".primary"),
        renderAction("edit", "Edit", "E"),
        renderAction("propagate", "Similar", "L"),
        renderAction("split", "Split", "S"),
        renderAction("join", "Join", "J")),
      word.tag_warnings.map((warning) => createElement("p.notice", {}, warning))),
    word.choices.length > 0 && renderSection("Alternatives", renderChoices(word)),
    takesLabels && lemma && renderSection(["Spellings of ", createElement("span.lemma", {}, lemma)], renderVariants(word)),
    renderSection(formatCount(word.occurrence_count, "occurrence"), [renderConcordance(word),
      createElement("button.link", { "data-command": "listOccurrences" }, "List all, with their files")]));
}

const renderSection = (title, content) => createElement("section", {}, createElement("h3.kicker", {}, title), content);

const renderAction = (command, title, key, classSelector = "") =>
  createElement(`button${classSelector}`, { "data-command": command, "aria-keyshortcuts": key, title: key }, title);

function renderHeadword({ headword, lemma_ref }) {
  if (!headword || !/^https?:\/\/\S+$/.test(lemma_ref)) return headword;
  return createElement("a", { href: lemma_ref, target: "_blank", rel: "noreferrer", title: "Look it up in the dictionary" }, headword);
}

function renderStatus({ status, confidence, lemma_source, line, ref }) {
  const description = {
    reviewed: "Reviewed.",
    conflict: "Your decision. The source now has alternative 1.",
    predicted: `Predicted with ${formatPercent(confidence)} confidence. ${LEMMA_SOURCE_DESCRIPTIONS[lemma_source] ?? ""}`,
    given: `From the source. The model gives it ${confidence < 0.5 ? "at most " : ""}${formatPercent(confidence)}.`,
    context: "Left untagged, as a foreign passage or as the edition’s own matter.",
  }[status];
  return [createElement("span", {}, description), createElement("small", {}, ref ?? (line && `line ${formatNumber(line)}`))];
}

function renderChoices(word) {
  return createElement("ol.choices", {}, word.choices.map(({ parts, confidence, decision_count, is_from_source, description }, index) =>
    createElement("li", {},
      createElement("button.row", { "data-command": "pick", "data-argument": index, title: description },
        renderKey(index + 1), renderAnalysis(parts, word.parts),
        createElement("small", {}, is_from_source ? "source" : decision_count ? `you, ${decision_count}×` : formatPercent(confidence))))));
}

function renderVariants(word) {
  if (!word.variants.length) return createElement("p.faint", {}, "None is known yet.");
  const omittedCount = word.variant_count - word.variants.length;
  return createElement("ul.variants", { lang: "" },
    word.variants.map(({ form, corpus_count, reviewed_count }) =>
      createElement(reviewed_count ? "li.reviewed" : "li",
        { title: `${formatNumber(corpus_count)} in the corpus, ${formatNumber(reviewed_count)} reviewed` },
        form, " ", createElement("small", {}, formatNumber(corpus_count + reviewed_count)))),
    omittedCount > 0 && createElement("li", {}, createElement("small", {}, `and ${formatNumber(omittedCount)} more`)));
}

function renderConcordance(word) {
  return createElement("ul.concordance", {}, word.concordance.map((occurrence) =>
    createElement("li", {},
      createElement("button.row", { "data-command": "jumpToWord", "data-argument": occurrence.id, "aria-current": occurrence.id === word.id },
        renderKeywordInContext(occurrence), createElement("span.caption", {}, occurrence.ref && `${occurrence.ref} · `, renderAnalysis(occurrence.parts, word.parts))))));
}
