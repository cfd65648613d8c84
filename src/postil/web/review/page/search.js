// The find box, and the list of all hits.

import { UserError, getJson, postJson } from "./api.js";
import { openDialog } from "./dialog.js";
import { createElement, formatCount, formatNumber, getElement, showMessage } from "./dom.js";
import { renderAnalysis, renderKeywordInContext } from "./labels.js";
import { view } from "./navigation.js";

const BATCH_SIZE = 100;

const getFileName = (word) => view.state.files.find((file) => file.id === word.file_id)?.name;

async function findHitIds(query) {
  const ids = await getJson("find", { query });
  if (ids.length) return ids;
  const input = getElement("query");
  if (document.activeElement === input && input.value === query) input.select();
  throw new UserError(`The text has no word “${query}”.`);
}

/** Return the id of the next (`direction` 1) or previous (-1) hit, cyclically. A new query starts at the first. */
export async function findHit(query, direction) {
  const ids = await findHitIds(query);
  const counter = getElement("hit-position");
  const isNewQuery = counter.hidden || counter.dataset.query !== query;
  const selectedIndex = ids.indexOf(view.word?.id);
  const lastIndex = selectedIndex >= 0 ? selectedIndex : Number(counter.dataset.index);
  const index = isNewQuery ? (direction > 0 ? 0 : ids.length - 1) : (lastIndex + direction + ids.length) % ids.length;
  const position = `${formatNumber(index + 1)} of ${formatNumber(ids.length)}`;
  Object.assign(counter.dataset, { query, index });
  Object.assign(counter, { hidden: false, textContent: position });
  showMessage(`Hit ${position}. Enter goes to the next; Escape returns to the text.`);
  return ids[index];
}

/** List every hit with its file, and resolve to the id of the one that is clicked. */
export async function listHits(query) {
  const ids = await findHitIds(query);
  const list = createElement("ul.occurrences");
  const moreButton = createElement("button.link", { type: "button", onclick: loadBatch });

  async function loadBatch() {
    moreButton.disabled = true;
    const word_ids = ids.slice(list.children.length, list.children.length + BATCH_SIZE);
    const words = await postJson("contexts", { word_ids }).finally(() => (moreButton.disabled = false));
    list.append(...words.map((word) => createElement("li", {},
      createElement("button.row", { value: word.id },
        renderKeywordInContext(word), renderAnalysis(word.parts), createElement("small", {}, getFileName(word), " ", word.ref)))));
    moreButton.hidden = list.children.length === ids.length;
    moreButton.textContent = `Show more: ${formatNumber(ids.length - list.children.length)} are left`;
  }

  await loadBatch();
  return openDialog({
    title: [formatCount(ids.length, "hit"), " for ", createElement("span", { lang: "" }, `“${query}”`)],
    content: createElement("div.scroll", {}, list, moreButton),
    className: "wide", closeTitle: "Close", submit: Number,
  });
}
