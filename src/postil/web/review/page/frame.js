// The parts of the page around the text: header, queue, notices and pager.

import { createElement, formatCount, formatNumber, getElement, setChildren, showMessage } from "./dom.js";
import { formatPercent, getDisplayState, renderAnalysis } from "./labels.js";

const RUNNING_STAGES = { training: "Fine-tuning", tagging: "Tagging again" };
let previousStage;

const renderNotice = (message, buttonTitle, command, argument) => createElement("p.notice", {}, message, " ",
  buttonTitle && createElement("button", { "data-command": command, "data-argument": argument }, buttonTitle));

export function showState(state) {
  document.title = `${state.name} · postil review`;
  getElement("name").textContent = state.name;
  getElement("name").title = `Tagged by ${state.finetuned_model || state.model}`;
  const wordCount = state.reviewed_count + state.unreviewed_count;
  const estimate = state.unreviewed_count ? ` · the model expects ${formatCount(state.expected_error_count, "error")} in the rest` : "";
  getElement("progress").textContent = `${formatNumber(state.reviewed_count)} of ${formatNumber(wordCount)} reviewed${estimate}`;
  for (const direction of ["undo", "redo"]) {
    const button = getElement(direction);
    button.disabled = !state[direction];
    button.title = state[direction] ? `${button.textContent}: ${state[direction].description}` : "";
  }
  setChildren(getElement("warnings"),
    state.conflict_ids.length > 0 && renderNotice(
      `You reviewed ${formatCount(state.conflict_ids.length, "word")} that got other labels in the source.`,
      "Resolve the conflict", "jumpToWord", state.conflict_ids[0]),
    state.orphan_count > 0 && renderNotice(
      `The source no longer has ${formatCount(state.orphan_count, "word")} that you reviewed, split or joined.`, "Show", "showOrphans"),
    state.source_warnings.map(({ message, is_missing }, index) =>
      renderNotice(message, is_missing && state.files.length > 1 && "Remove it…", "removeFile", index)),
    state.language_warnings.map((message) => renderNotice(message)));
  showFineTuning(state.finetuning);
}

export function showFineTuning({ stage, progress, message }) {
  if (message && stage !== previousStage) showMessage(message, stage === "failed");
  previousStage = stage;
  getElement("finetuning").hidden = !(stage in RUNNING_STAGES);
  getElement("start-finetuning").disabled = stage in RUNNING_STAGES;
  getElement("stage").textContent = RUNNING_STAGES[stage] ?? "";
  if (stage === "training" && progress > 0) getElement("finetuning-progress").value = progress;
  else getElement("finetuning-progress").removeAttribute("value");
}

export function showQueue(queue, selectedId) {
  getElement("queue-empty").hidden = queue.length > 0;
  setChildren(getElement("queue"), queue.map((word) => {
    const similarCount = formatNumber(word.similar_count);
    return createElement("li", {},
      createElement("button.row", { "data-command": "jumpToWord", "data-argument": word.id, "aria-current": word.id === selectedId, tabindex: -1 },
        createElement("span.form", { lang: "" }, word.form,
          word.similar_count > 0 && createElement("small", { title: `${similarCount} more with this analysis` }, ` +${similarCount}`)),
        createElement("small.confidence", { "data-state": getDisplayState(word) }, formatPercent(word.confidence)),
        renderAnalysis(word.parts)));
  }));
}

export function showPager(files, file, pageIndex) {
  getElement("files").hidden = files.length < 2;
  setChildren(getElement("files"), files.map(({ id, name }) => createElement("option", { value: id, selected: id === file.id }, name)));
  getElement("page").max = file.page_count;
  if (document.activeElement !== getElement("page")) getElement("page").value = pageIndex + 1;
  getElement("page-count").textContent = `of ${formatNumber(file.page_count)}`;
  getElement("previous-page").disabled = pageIndex === 0 && file === files[0];
  getElement("next-page").disabled = pageIndex === file.page_count - 1 && file === files.at(-1);
}
