// The current file, page and word, and their synchronization with the project.

import { getJson } from "./api.js";
import { getElement } from "./dom.js";
import { showPager, showQueue, showState } from "./frame.js";
import { showInspector } from "./inspector.js";
import { highlightWord, showText } from "./text.js";

const QUEUE_SIZE = 30;
const MAX_SKIPPED_WORDS = 1000;

/** `jumpCount` counts the moves to a word that was not in view. */
export const view = { state: null, file: null, pageIndex: 0, words: [], word: null, jumpCount: 0 };
const skippedIds = new Set();

const getQueue = () => view.state.queue.filter((word) => !skippedIds.has(word.id));
export const getWordIndex = () => view.words.findIndex((word) => word.id === view.word?.id);

export async function loadState() {
  view.state = await getJson("state", { queue_size: QUEUE_SIZE + skippedIds.size });
  showState(view.state);
}

async function loadPage(fileId, pageIndex) {
  if (!view.state.files.some((file) => file.id === fileId)) await loadState();
  view.words = await getJson(`files/${fileId}/pages/${pageIndex}`);
  Object.assign(view, { file: view.state.files.find((file) => file.id === fileId), pageIndex });
  showText(view.words);
  showPager(view.state.files, view.file, pageIndex);
}

function showSelection(word) {
  if (word?.id !== view.word?.id) getElement("inspector").scrollTop = 0;
  view.word = word;
  highlightWord(word?.id);
  showInspector(word);
  showQueue(getQueue(), word?.id);
  history.replaceState(null, "", word ? `#${word.id}` : "#");
}

export async function selectWord(id, isPageStale = false) {
  const word = await getJson(`words/${id}`);
  const displayed = view.words.find((other) => other.id === id);
  if (isPageStale || displayed?.revision !== word.revision) await loadPage(word.file_id, word.page_index);
  showSelection(word);
}

/** Open a page and select its word at `wordIndex`, which counts from the end if it is negative. */
export async function openPage(file, pageIndex, wordIndex = 0) {
  await loadPage(file.id, pageIndex);
  const word = view.words.at(Math.min(wordIndex, view.words.length - 1));
  if (word) await selectWord(word.id);
  else showSelection(null);
}

/** Open the next (`direction` 1) or previous (-1) page, which may be in another file. */
export async function turnPage(direction, wordIndex = 0) {
  const { files } = view.state;
  const pageIndex = view.pageIndex + direction;
  if (pageIndex >= 0 && pageIndex < view.file.page_count) return openPage(view.file, pageIndex, wordIndex);
  const file = files[files.findIndex(({ id }) => id === view.file.id) + direction];
  if (file) await openPage(file, direction > 0 ? 0 : file.page_count - 1, wordIndex);
}

/** Fetch everything again, and select the word with `id` or, if it is gone, the word at its index. */
export async function reloadView(id = view.word?.id) {
  await loadState();
  try {
    if (id) return await selectWord(id, true);
  } catch (error) {
    if (!error.isOutdated) throw error;
  }
  const [first] = getQueue();
  if (!view.file && first) return selectWord(first.id, true);
  const file = view.state.files.find((other) => other.id === view.file?.id) ?? view.state.files[0];
  await openPage(file, Math.min(view.pageIndex, file.page_count - 1), Math.max(getWordIndex(), 0));
}

/** Return the next word of the queue. Skipped words return once no other is left. */
export function getNextInQueue(skippedId) {
  if (skippedId) skippedIds.add(skippedId);
  if (!getQueue().length || skippedIds.size > MAX_SKIPPED_WORDS) skippedIds.clear();
  return getQueue()[0];
}
