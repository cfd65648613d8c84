// The commands that keys and buttons run.

import { UserError, getJson, getVersion, postJson, sendRequest } from "./api.js";
import { confirmRemoval, promptExportFormat, promptSplitOffset, showOrphans } from "./dialog.js";
import { createElement, formatCount, getElement, showMessage } from "./dom.js";
import { openEditor } from "./editor.js";
import { showFineTuning } from "./frame.js";
import { formatAnalysis } from "./labels.js";
import { showHelp } from "./keys.js";
import { getNextInQueue, getWordIndex, loadState, openPage, reloadView, selectWord, turnPage, view } from "./navigation.js";
import { findHit, listHits } from "./search.js";
import { previewOccurrences } from "./similar.js";
import { cycleLabelMode, findWordInAdjacentLine } from "./text.js";

const visitedIds = [];

function requireWord() {
  if (!view.word || view.word.status === "context") throw new UserError("The selection is not a word that takes labels.");
  return view.word;
}

const postDecision = (word, parts, others) => postJson("decide", { word: getVersion(word), parts, others });
const findSimilar = (word, parts) => postJson("similar", { word: getVersion(word), parts });

/** Show the word that an action changed. `result` is undefined if its dialog was cancelled. */
async function showResult(result) {
  if (!result) return;
  await reloadView(result.word_id);
  const warnings = view.word.tag_warnings;
  showMessage([`Stored: ${view.state.undo?.description ?? view.word.form}.`, ...warnings].join(" "), warnings.length > 0);
}

async function showCorrection(result) {
  if (!result) return;
  await showResult(result);
  if (view.word.tag_warnings.length) return;
  const { length } = await findSimilar(view.word);
  if (length) showMessage(`Stored: correct “${view.word.form}”. Press L to see ${formatCount(length, "similar occurrence")}.`);
}

/** Preview and store a decision for `word` and its similar `occurrences`. Return false if it is cancelled. */
async function propagateDecision(word, parts, occurrences) {
  const submit = (others) => postDecision(word, parts, others);
  if (occurrences.length) {
    const result = await previewOccurrences(word, parts ?? word.parts, occurrences, submit);
    await showResult(result);
    return Boolean(result);
  }
  if (parts) await showResult(await submit());
  if (!view.word.tag_warnings.length) showMessage(`No other unreviewed word is similar to “${word.form}”.`);
  return true;
}

/** Open the editor, and reopen it with the typed parts if their propagation is cancelled or fails. */
async function editWord(addsPart, parts = requireWord().parts, word = view.word) {
  const result = await openEditor(word, view.file, { parts, addsPart }, async (typed, propagates) => {
    try {
      return propagates ? { parts: typed, occurrences: await findSimilar(word, typed) } : await postDecision(word, typed);
    } catch (error) {
      if (!error.isOutdated) throw error;
      word = await getJson(`words/${word.id}`).catch(() => {
        throw new UserError(`“${word.form}” is no longer in the text, so this was not stored.`);
      });
      throw new UserError(`This word has changed meanwhile, to ${formatAnalysis(word.parts)}. Save again to replace that.`);
    }
  });
  if (!result?.occurrences) return showCorrection(result);
  const isStored = await propagateDecision(word, result.parts, result.occurrences).catch((error) => showMessage(error.message, true));
  if (!isStored) await editWord(false, result.parts, word);
}

function getChoice(index) {
  const choice = requireWord().choices[index];
  if (!choice) throw new UserError(`This word has no alternative ${index + 1}.`);
  return choice.parts;
}

async function acceptWord() {
  const { word } = view;
  if (!word || word.status === "reviewed" || word.status === "context") return;
  await postDecision(word);
  showMessage(`Stored: accept “${word.form}”.`);
}

async function jumpToWord(id) {
  if (!id) return;
  if (view.word) visitedIds.push(view.word.id);
  await selectWord(id, true);
  view.jumpCount += 1;
}

/** Select the word with `id`, or else the nearest word of the adjacent page in `direction`. */
const moveSelection = (id, direction) => (id ? selectWord(id) : turnPage(direction, direction > 0 ? 0 : -1));
const moveByWord = (direction) => moveSelection(view.words[getWordIndex() + direction]?.id, direction);
const moveByLine = (direction) => moveSelection(view.word && findWordInAdjacentLine(view.word.id, direction), direction);

async function stepHistory(direction, participle) {
  const action = view.state[direction];
  if (!action) return showMessage(`There is nothing to ${direction}.`);
  await reloadView((await postJson(direction, { action_id: action.id })).word_id);
  showMessage(`${participle}: ${action.description}.`);
}

async function downloadExport(format, fields) {
  showMessage("Exporting…");
  const response = await sendRequest("export", { format, fields }, { method: "POST" });
  const name = decodeURIComponent(response.headers.get("content-disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const warnings = JSON.parse(response.headers.get("postil-warnings"));
  showMessage([`Exported ${name}.`, ...warnings].join(" "), warnings.length > 0);
}

async function controlFineTuning(route, message) {
  const { finetuning } = await postJson(route);
  showMessage(message);
  showFineTuning(finetuning);
}

export const commands = {
  async accept() {
    await acceptWord();
    await loadState();
    const next = getNextInQueue();
    await (next ? jumpToWord(next.id) : reloadView());
  },
  async acceptInOrder() {
    await acceptWord();
    const next = view.words[getWordIndex() + 1];
    await reloadView(next?.id);
    if (!next) await turnPage(1);
  },
  pick: async (index) => showCorrection(await postDecision(requireWord(), getChoice(index))),
  pickAndPropagate: async (index) => propagateDecision(requireWord(), getChoice(index), await findSimilar(view.word, getChoice(index))),
  propagate: async () => propagateDecision(requireWord(), undefined, await findSimilar(view.word)),
  edit: () => editWord(false),
  editContraction: () => editWord(requireWord().parts.length < 2),
  async split() {
    const word = requireWord();
    await showResult(await promptSplitOffset(word, (offset) => postJson("split", { word: getVersion(word), offset })));
  },
  async join() {
    const word = requireWord();
    if (!word.next_word) throw new UserError(`No word follows “${word.form}”.`);
    await showResult(await postJson("join", { first: getVersion(word), second: getVersion(word.next_word) }));
  },
  undo: () => stepHistory("undo", "Undone"),
  redo: () => stepHistory("redo", "Redone"),

  async skip() {
    const next = getNextInQueue(view.word?.id);
    if (!next) return showMessage("Every word is reviewed.");
    await loadState();
    await jumpToWord(next.id);
  },
  goBack: () => visitedIds.length && reloadView(visitedIds.pop()),
  jumpToWord,
  selectWord,
  moveLeft: () => moveByWord(-1),
  moveRight: () => moveByWord(1),
  moveUp: () => moveByLine(-1),
  moveDown: () => moveByLine(1),
  openPreviousPage: () => turnPage(-1),
  openNextPage: () => turnPage(1),
  openPage: (pageNumber) => openPage(view.file, Math.min(Math.max(Math.trunc(pageNumber), 1), view.file.page_count) - 1),
  openFile: (id) => openPage(view.state.files.find((file) => file.id === id), 0),
  findNext: async (query) => jumpToWord(await findHit(query, 1)),
  findPrevious: async (query) => jumpToWord(await findHit(query, -1)),
  listHits: async (query) => jumpToWord(await listHits(query)),
  listOccurrences: async () => jumpToWord(await listHits(view.word.form)),

  startFineTuning: () => controlFineTuning("start-finetuning", "Fine-tuning on your decisions. You can continue meanwhile."),
  stopFineTuning: () => controlFineTuning("stop-finetuning", "Fine-tuning was stopped."),
  async reloadSources() {
    showMessage("Reading the source…");
    await postJson("reload");
    await reloadView();
    getElement("source-changed").hidden = true;
    showMessage("The source was read again.");
  },
  export: async () => promptExportFormat(view.state, await getJson("fields"), downloadExport),
  async showOrphans() {
    if (await showOrphans(view.state.orphans, () => postJson("dismiss-orphans"))) await reloadView();
  },
  async removeFile(warningIndex) {
    const name = view.state.source_warnings[warningIndex].file_name;
    if (!(await confirmRemoval(name, () => postJson("remove-file", { name })))) return;
    await reloadView();
    showMessage(`Removed ${name}.`);
  },
  cycleLabelMode: () => showMessage(`Showing ${cycleLabelMode()}.`),
  showHelp,
};
