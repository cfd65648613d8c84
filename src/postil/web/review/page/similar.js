// The preview of propagating a decision to similar occurrences.

import { getVersion, postJson } from "./api.js";
import { openDialog } from "./dialog.js";
import { createElement, formatCount, formatNumber, renderKey } from "./dom.js";
import { renderAnalysis, renderContext, renderKeywordInContext } from "./labels.js";

const BATCH_SIZE = 100;

/** Call `submit` with the versions of the checked `occurrences`. The likely ones come first, and start checked. */
export async function previewOccurrences(word, parts, occurrences, submit) {
  const checked = new Set(occurrences.filter((occurrence) => occurrence.is_likely));
  const list = createElement("ul.occurrences");
  const applyButton = createElement("button.primary");
  const moreButton = createElement("button.link", { type: "button", onclick: loadBatch });
  const getCheckboxes = () => [...list.querySelectorAll("input")];

  function updateControls() {
    const remaining = occurrences.slice(list.children.length);
    const checkedCount = remaining.filter((occurrence) => checked.has(occurrence)).length;
    getCheckboxes().forEach((checkbox, index) => (checkbox.checked = checked.has(occurrences[index])));
    applyButton.textContent = checked.size ? `Apply to this word and ${formatNumber(checked.size)} more` : "Apply to this word only";
    moreButton.hidden = !remaining.length;
    moreButton.textContent = `Show more: ${formatNumber(remaining.length)} are left, ${formatNumber(checkedCount)} of them checked`;
  }

  async function loadBatch() {
    moreButton.disabled = true;
    const batch = occurrences.slice(list.children.length, list.children.length + BATCH_SIZE);
    const contexts = await postJson("contexts", { word_ids: batch.map(({ id }) => id) }).finally(() => (moreButton.disabled = false));
    list.append(...contexts.map((context, index) => {
      const onchange = ({ target }) => {
        checked[target.checked ? "add" : "delete"](batch[index]);
        updateControls();
      };
      const checkbox = createElement("input", { type: "checkbox", onchange, autofocus: batch[index] === occurrences[0] });
      return createElement("li", {},
        createElement("label.row", {}, checkbox, renderKeywordInContext(context), renderAnalysis(context.parts, parts)));
    }));
    updateControls();
  }

  function toggleAll() {
    if (checked.size === occurrences.length) checked.clear();
    else occurrences.forEach((occurrence) => checked.add(occurrence));
    updateControls();
  }

  function handleKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const checkboxes = getCheckboxes();
    if (step) (checkboxes[checkboxes.indexOf(event.target) + step] ?? (step > 0 ? moreButton : event.target)).focus();
    else if (event.key.toLowerCase() === "a" && !event.ctrlKey && !event.metaKey) toggleAll();
    else if (event.key === "Enter" && event.target.matches("input")) applyButton.click();
    else return;
    event.preventDefault();
  }

  await loadBatch();
  const explanation = checked.size
    ? "The likeliest are checked, based on their neighbours and the model’s uncertainty."
    : "Check those to which this applies too.";
  return openDialog({
    title: [formatCount(occurrences.length, "similar occurrence"), " of ", createElement("span", { lang: "" }, `“${word.form}”`)],
    handleKey,
    className: "wide",
    content: [
      renderContext(word),
      createElement("p.summary", {}, "This word and the checked ones become ", renderAnalysis(parts), createElement("small", {}, explanation)),
      createElement("div.scroll", { tabindex: -1 }, list, moreButton),
    ],
    hint: [renderKey("↓"), " ", renderKey("↑"), " move ", renderKey("Space"), " check ", renderKey("A"), " all or none"],
    buttons: [applyButton, createElement("button", { type: "button", onclick: toggleAll }, "All or none")],
    submit: () => submit([...checked].map(getVersion)),
  });
}
