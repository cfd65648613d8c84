// The entry point. Commands run sequentially, so that fast typing loses no key.

import { getJson } from "./api.js";
import { commands } from "./commands.js";
import { getElement, showMessage } from "./dom.js";
import { typeahead } from "./editor.js";
import { showFineTuning } from "./frame.js";
import { getCommand } from "./keys.js";
import { reloadView, view } from "./navigation.js";

const POLL_INTERVAL_MILLISECONDS = 1500;
const EDITOR_COMMANDS = ["edit", "editContraction"];
const DIALOG_COMMANDS = [...EDITOR_COMMANDS, "split", "propagate", "pickAndPropagate", "export", "showHelp"];
const DECISION_COMMANDS = ["accept", "acceptInOrder", "pick", "join"];
const SEARCH_COMMANDS = ["findNext", "findPrevious", "listHits"];
const REPEATABLE_BUTTONS = "#pager button";
let lastTask = Promise.resolve();
let pendingCount = 0;
/** The command whose dialog has not opened yet. Keys typed meanwhile must not run commands. */
let pendingDialog = null;
let firstClickedId;

function enqueueTask(task) {
  pendingCount += 1;
  document.body.dataset.busy = "true";
  lastTask = lastTask.then(task).catch(async (error) => {
    showMessage(error.message, true);
    if (error.isOutdated) await reloadView().catch(() => {});
  }).finally(() => {
    pendingCount -= 1;
    if (!pendingCount) pendingDialog = null;
    document.body.dataset.busy = pendingCount > 0;
  });
}

function runCommand(name, argument) {
  const query = getElement("query");
  if (name === "focusSearch") return query.select();
  const isSearch = SEARCH_COMMANDS.includes(name);
  (isSearch ? query : getElement("text")).focus({ preventScroll: true });
  if (isSearch) argument = query.value;
  pendingDialog = DIALOG_COMMANDS.includes(name) ? name : null;
  typeahead.length = 0;
  const { word, jumpCount } = view;
  enqueueTask(async () => {
    // A decision applies only to a word, and a prediction, that was displayed when it was made.
    const isRetagged = view.word?.id === word?.id && view.word?.status === "predicted" && word.status === "predicted"
      && view.word.revision !== word.revision;
    if (DECISION_COMMANDS.includes(name) && (!word || isRetagged || view.jumpCount !== jumpCount)) {
      return showMessage("A key was ignored, since its word was not displayed yet.");
    }
    await commands[name](argument);
  });
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const isDialogOpen = getElement("dialog").open;
  if (isDialogOpen) pendingDialog = null;
  if (isDialogOpen && event.repeat && key === "Enter") event.preventDefault();
  if (isDialogOpen || event.isComposing || event.defaultPrevented) return;
  if (pendingDialog) {
    const isText = [...key].length === 1 ? !event.metaKey && event.ctrlKey === event.altKey : ["Tab", "Backspace", "Enter"].includes(key);
    if (!isText || !EDITOR_COMMANDS.includes(pendingDialog)) return;
    event.preventDefault();
    if (!event.repeat) typeahead.push(key);
    return;
  }
  if (target.id === "query" && key === "Enter") {
    event.preventDefault();
    return void ((event.repeat && pendingCount) || runCommand(event.shiftKey ? "findPrevious" : "findNext"));
  }
  if (target.matches("input, select")) {
    if (key !== "Escape") return;
    event.preventDefault(); // The browser would clear the find box.
    return getElement("text").focus();
  }
  if (target.matches("button") && (key === "Enter" || key === " ")) return;
  const [name, argument] = getCommand(event);
  if (!name) return;
  event.preventDefault();
  // Auto-repeat only navigates, and only while no command is pending.
  if (!event.repeat || (!pendingCount && /^(Arrow|Page)/.test(key))) runCommand(name, argument);
});

// The second click of a double click must not reach whatever the first one has put under the pointer.
document.addEventListener("click", (event) => {
  const { target, detail: clickCount } = event;
  const wordId = target.closest(".word")?.dataset.id;
  if (clickCount <= 1) return void (firstClickedId = wordId);
  if (target.closest(REPEATABLE_BUTTONS)) return;
  event.preventDefault();
  event.stopPropagation();
  if (clickCount === 2 && wordId && wordId === firstClickedId) runCommand("edit");
}, { capture: true });

document.addEventListener("click", ({ target }) => {
  const { command, argument, id } = target.closest("[data-command], .word")?.dataset ?? {};
  if (command || id) runCommand(command ?? "selectWord", Number(argument ?? id));
});
getElement("files").addEventListener("change", ({ target }) => runCommand("openFile", Number(target.value)));
getElement("page").addEventListener("change", ({ target }) => runCommand("openPage", Number(target.value)));
getElement("search").addEventListener("submit", (event) => event.preventDefault());
getElement("query").addEventListener("input", () => (getElement("hit-position").hidden = true));

/** Poll for fine-tuning progress, for changes by other tabs, and for edits of the source. */
async function pollStatus() {
  const status = view.state && (await getJson("status").catch(() => null));
  if (status) {
    showFineTuning(status.finetuning);
    getElement("source-changed").hidden = !status.source_has_changed;
    if (!pendingCount && status.revision > view.state.revision) enqueueTask(() => reloadView());
  }
  setTimeout(pollStatus, POLL_INTERVAL_MILLISECONDS);
}

getElement("text").focus();
enqueueTask(() => reloadView(Number(location.hash.slice(1)) || null));
setTimeout(pollStatus, POLL_INTERVAL_MILLISECONDS);
