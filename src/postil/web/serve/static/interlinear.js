// Renders tagged sentences as interlinear text. Input is only ever inserted as text nodes.

const EMPTY_FEATURES = /^(--|_)?(\+(--|_))*$/;
const LEMMA_SOURCES = {
  attested: "The corpus has this lemma for this form.",
  variant: "The corpus has this lemma for another form.",
  dictionary: "The lemma comes from your lexicon.",
  generated: "The corpus does not have this lemma.",
  given: "The lemma comes from the input.",
};

export function createElement(tagName, className, ...children) {
  const element = Object.assign(document.createElement(tagName), { className });
  element.append(...children);
  return element;
}

const getPos = (analysis) => analysis.pos ?? analysis.upos ?? analysis.xpos ?? "";
const formatPercent = (probability) => `${Math.round(100 * probability)}%`;

/** Return the treebank's own tag, if `getPos` does not already give it. */
const formatXpos = ({ xpos, ...others }) => (xpos && xpos !== "_" && getPos(others) ? `${xpos} ` : "");

function formatMorphology(analysis) {
  const features = analysis.morph ?? analysis.feats ?? "";
  return EMPTY_FEATURES.test(features) ? "" : features.replaceAll("|", " ");
}

function getConfidenceClass({ confidence }) {
  if (confidence === undefined || confidence >= 0.7) return "";
  return confidence >= 0.4 ? "medium-confidence" : "low-confidence";
}

function renderAnalysis(analysis) {
  const pos = createElement("b", "", getPos(analysis));
  return createElement(
    "div", "analysis",
    createElement("span", "lemma", analysis.lemma ?? ""),
    createElement("span", "", formatPercent(analysis.confidence)),
    createElement("span", "tag", pos, " ", formatXpos(analysis), formatMorphology(analysis)),
    createElement("span", "tag-description faint", analysis.description ?? ""),
    Object.assign(createElement("progress", ""), { value: analysis.confidence }),
  );
}

function renderDetails(token) {
  const title = createElement("h2", "", token.form);
  if (token.confidence === undefined) return [title, createElement("small", "", "Read only as context.")];
  const alternatives = (token.runners_up ?? []).map(renderAnalysis);
  const confidences = `Tag ${formatPercent(token.tag_confidence)}, lemma ${formatPercent(token.lemma_confidence)}. `;
  return [
    title,
    renderAnalysis(token),
    createElement("small", "", token.lemma_source ? confidences + (LEMMA_SOURCES[token.lemma_source] ?? "") : ""),
    ...(alternatives.length ? [createElement("p", "kicker", "Alternatives"), ...alternatives] : []),
  ];
}

/** Render `sentences` into `container`, and the selected token, initially an uncertain one, into `details`. */
export function renderSentences(sentences, container, details) {
  const tokens = sentences.flatMap((sentence) => sentence.tokens);
  const buttons = [];
  let selectedIndex = 0;

  function selectToken(index) {
    buttons[selectedIndex].removeAttribute("aria-current");
    buttons[selectedIndex].tabIndex = -1;
    selectedIndex = index;
    buttons[index].setAttribute("aria-current", "true");
    buttons[index].tabIndex = 0;
    details.replaceChildren(...renderDetails(tokens[index]));
  }

  function renderToken(token) {
    const index = buttons.length;
    const lines = { form: token.form, lemma: token.lemma, pos: getPos(token), morph: formatMorphology(token) };
    const spans = Object.entries(lines).map(([className, text]) => createElement("span", className, text ?? ""));
    const button = createElement("button", `word ${getConfidenceClass(token)}`, ...spans);
    button.tabIndex = -1;
    button.onclick = button.onfocus = () => selectToken(index);
    buttons.push(button);
    return button;
  }

  container.replaceChildren(
    ...sentences.map((sentence) => createElement("div", "sentence", ...sentence.tokens.map(renderToken))),
  );
  container.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) buttons[selectedIndex + step]?.focus();
  };
  details.replaceChildren();
  const confidences = tokens.slice(0, 40).map((token) => token.confidence ?? 1);
  if (confidences.length) selectToken(confidences.indexOf(Math.min(...confidences)));
}
