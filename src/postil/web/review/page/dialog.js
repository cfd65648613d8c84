// The modal dialog, and the small dialogs that are built on it.

import { UserError } from "./api.js";
import { createElement, getElement, renderKey, setChildren } from "./dom.js";
import { renderAnalysis, renderKeywordInContext } from "./labels.js";

/**
 * Show a form, and resolve to the result of `submit`, or to undefined if it is cancelled.
 * If the server rejects it, the form stays open with the error, so that no typed text is lost.
 * An outdated word closes it, unless `keepsOpen` is set.
 */
export function openDialog({
  title, content, buttons = [], hint, submit, handleKey, className = "", closeTitle = "Cancel", focusesClose = false, keepsOpen = false,
}) {
  const dialog = getElement("dialog");
  const errorNotice = createElement("p.notice.error", { role: "alert", hidden: true });
  return new Promise((resolve) => {
    let isSubmitting = false;
    const closeDialog = (result) => {
      dialog.onclose = null;
      dialog.close();
      getElement("text").focus({ preventScroll: true });
      resolve(result);
    };
    async function onsubmit(event) {
      event.preventDefault();
      if (isSubmitting) return;
      isSubmitting = true;
      try {
        closeDialog(await submit(event.submitter?.value));
      } catch (error) {
        if ((error.isOutdated && !keepsOpen) || !(error instanceof UserError)) return closeDialog(Promise.reject(error));
        if (!dialog.open) dialog.showModal();
        Object.assign(errorNotice, { hidden: false, textContent: error.message });
      } finally {
        isSubmitting = false;
      }
    }
    dialog.className = className;
    dialog.oncancel = (event) => {
      event.preventDefault();
      if (!isSubmitting) closeDialog();
    };
    // A second Escape closes a dialog without a cancel event. The event of an earlier dialog can arrive late.
    dialog.onclose = () => !dialog.open && !isSubmitting && closeDialog();
    const closeButton = createElement("button", { type: "button", autofocus: focusesClose, onclick: dialog.oncancel }, closeTitle);
    setChildren(dialog, createElement("form", { onsubmit, onkeydown: handleKey },
      createElement("h2", { id: "dialog-title" }, title), content, errorNotice,
      createElement("div.buttons", {}, createElement("small", {}, hint), buttons, closeButton)));
    dialog.showModal();
  });
}

/** Ask where to split `word`, and call `submit` with that offset in code points. */
export function promptSplitOffset(word, submit) {
  const graphemes = [...new Intl.Segmenter().segment(word.form)].map(({ segment }) => segment);
  if (graphemes.length < 2) throw new UserError(`“${word.form}” is one character, and cannot be split.`);
  const content = createElement("div.split-points", { role: "radiogroup", "aria-label": "Where to split", lang: "" },
    graphemes.map((grapheme, index) => {
      const prefix = graphemes.slice(0, index).join("");
      const isDefault = index === Math.floor(graphemes.length / 2);
      const attributes = {
        type: "radio", name: "offset", value: [...prefix].length, checked: isDefault, autofocus: isDefault,
        "aria-label": `${prefix} and ${graphemes.slice(index).join("")}`,
      };
      return [index > 0 && createElement("input", attributes), createElement("span", {}, grapheme)];
    }));
  return openDialog({
    title: "Split the word", content, hint: [renderKey("←"), " ", renderKey("→"), " move the split"],
    buttons: createElement("button.primary", {}, "Split"),
    submit: () => submit(Number(content.querySelector(":checked").value)),
  });
}

export function promptExportFormat(state, availableFields, submit) {
  const defaultFields = availableFields.filter((field) => state.files.every((file) => file.fields.includes(field)));
  const sourceTitle = state.is_directory ? "Each file as it is, with all its markup" : "The source itself, with all its markup";
  const titles = { "": sourceTitle, tsv: "A table (tsv)", xlsx: "A workbook (xlsx)", conllu: "CoNLL-U", jsonl: "JSON Lines" };
  const content = createElement("div.formats", { role: "radiogroup", "aria-label": "Format" },
    Object.entries(titles).map(([value, title]) =>
      createElement("label", {}, createElement("input", { type: "radio", name: "format", value, checked: !value, autofocus: !value }), title)),
    createElement("p.fields", { role: "group", "aria-label": "Fields" }, availableFields.map((field) =>
      createElement("label", {}, createElement("input", { type: "checkbox", value: field, checked: defaultFields.includes(field) }), field))),
    createElement("p.faint", {}, "Each word is marked as reviewed or predicted. Plain text gives a table."),
    state.finetuned_model && createElement("p.faint", {}, "The fine-tuned model is ", createElement("code", {}, state.finetuned_model)));
  return openDialog({
    title: "Export", content, buttons: createElement("button.primary", {}, "Download"),
    submit() {
      const fields = [...content.querySelectorAll(".fields :checked")].map((input) => input.value).join();
      if (!fields) throw new UserError("Check at least one field.");
      return submit(content.querySelector("[name=format]:checked").value, fields === defaultFields.join() ? "" : fields);
    },
  });
}

export function confirmRemoval(name, submit) {
  return openDialog({
    title: `Remove ${name}?`, submit, focusesClose: true,
    content: createElement("p", {}, "This deletes the project’s copy of the text and your decisions on it, and cannot be undone. Export first to keep them."),
    buttons: createElement("button", {}, "Remove"),
  });
}

export function showOrphans(orphans, dismiss) {
  const rows = orphans.map((orphan) => createElement("li.row", {},
    renderKeywordInContext({ ...orphan, left: `${orphan.left} `, right: ` ${orphan.right}`, status: "reviewed" }),
    orphan.parts.length ? renderAnalysis(orphan.parts) : createElement("small", {}, "split or joined"), createElement("small", {}, orphan.file_name)));
  const explanation = "These decisions are kept, and are restored if their passage returns.";
  const content = [createElement("p.faint", {}, explanation), createElement("ul.occurrences", {}, rows)];
  return openDialog({
    title: "Orphaned decisions", content, className: "wide", closeTitle: "Close", focusesClose: true, submit: dismiss,
    buttons: createElement("button", {}, "Stop listing these"),
  });
}
