// The editor of an analysis, with completion from the tagset and the known lemmas.

import { getJson } from "./api.js";
import { openDialog } from "./dialog.js";
import { createElement, renderKey, setChildren } from "./dom.js";
import { FIELD_TITLES, renderContext } from "./labels.js";

/** Keys pressed after the editor was requested and before it opened. They are typed into it. */
export const typeahead = [];

/** Edit `parts` of `word`. Call `submit` with the result, and with whether to propagate it to similar occurrences. */
export function openEditor(word, file, { parts, addsPart }, submit) {
  const labelFields = [...file.fields].sort((a, b) => (b === "lemma") - (a === "lemma"));
  const list = createElement("div.parts");
  const readParts = () => [...list.children].map((row) =>
    Object.fromEntries([...row.querySelectorAll("input")].map((input) => [input.name, input.value])));

  function showParts(parts, focusIndex) {
    const fields = file.has_part_forms && parts.length > 1 ? ["form", ...labelFields] : labelFields;
    setChildren(list, parts.map((part, index) =>
      createElement("div.part", { role: "group", "aria-label": `Part ${index + 1}` },
        fields.map((field) => renderLabelInput(field, part[field] ?? "", `${field}-${index}`)),
        parts.length > 1 && createElement("button", { type: "button", "aria-label": `Remove part ${index + 1}`, onclick: () => removePart(index) }, "×"))));
    const input = list.children[focusIndex].querySelector("input");
    input.autofocus = true;
    input.focus();
    input.select();
  }
  const addPart = () => showParts([...readParts(), {}], list.children.length);
  const removePart = (index) => showParts(readParts().filter((_, partIndex) => partIndex !== index), 0);

  const propagateButton = createElement("button", { value: "propagate" }, "With similar words…");
  function handleKey(event) {
    if (event.key === "Enter" && event.shiftKey && event.target.matches("input")) propagateButton.click();
    else if (event.altKey && event.key === "ArrowDown") addPart();
    else if (event.altKey && event.key === "ArrowUp") list.children.length > 1 && removePart(list.children.length - 1);
    else return;
    event.preventDefault();
  }

  showParts(addsPart || !parts.length ? [...parts, {}] : parts, addsPart ? parts.length : 0);
  const result = openDialog({
    title: createElement("span", { lang: "" }, word.form), handleKey, className: "editor", keepsOpen: true,
    content: [renderContext(word), list, createElement("button.link", { type: "button", onclick: addPart }, "+ Add a part of a contraction")],
    hint: [renderKey("↓"), " ", renderKey("↑"), " complete ", renderKey("Tab"), " next label"],
    buttons: [createElement("button.primary", {}, "Save"), propagateButton],
    submit: (buttonValue) => submit(readParts(), buttonValue === "propagate"),
  });
  typeahead.splice(0).forEach((key) => replayKey(key, [...list.querySelectorAll("input")]));
  return result;
}

function replayKey(key, inputs) {
  const input = document.activeElement;
  if (key === "Enter") return input.form.requestSubmit();
  if (key === "Tab") {
    const next = inputs[inputs.indexOf(input) + 1];
    next?.focus();
    return next?.select();
  }
  const start = key === "Backspace" && input.selectionStart === input.selectionEnd ? input.selectionStart - 1 : input.selectionStart;
  input.setRangeText(key === "Backspace" ? "" : key, Math.max(start, 0), input.selectionEnd, "end");
  input.dispatchEvent(new Event("input"));
}

/** Render a combobox that keeps the typed text unless a completion is selected by arrow key or mouse. */
function renderLabelInput(field, value, id) {
  const listbox = createElement("ul.completions", { role: "listbox", id: `${id}-completions`, tabindex: -1, hidden: true });
  const input = createElement("input", {
    id, name: field, value, autocomplete: "off", autocapitalize: "off", spellcheck: "false", role: "combobox",
    "aria-autocomplete": "list", "aria-controls": listbox.id, "aria-expanded": "false",
  });
  let latestRequest = Promise.resolve();
  let activeIndex = -1;

  function showCompletions(labels) {
    activeIndex = -1;
    listbox.hidden = !labels.length;
    input.setAttribute("aria-expanded", String(!listbox.hidden));
    input.removeAttribute("aria-activedescendant");
    setChildren(listbox, labels.map((label, index) => createElement("li", {
      role: "option", id: `${id}-${index}`,
      onmousedown(event) {
        event.preventDefault();
        input.value = label;
        showCompletions([]);
      },
    }, label)));
  }

  function requestCompletions(prefix) {
    if (field === "form") return;
    const pos = field.endsWith("pos") ? "" : input.closest(".part").querySelector("[name$=pos]")?.value ?? "";
    const request = getJson("completions", { field, prefix, pos }).catch(() => []).then((labels) => {
      if (latestRequest === request && document.activeElement === input) showCompletions(labels);
    });
    latestRequest = request;
  }

  async function moveActiveCompletion(step) {
    await latestRequest;
    if (listbox.hidden) requestCompletions("");
    await latestRequest;
    const count = listbox.children.length;
    if (!count) return;
    listbox.children[activeIndex]?.removeAttribute("aria-selected");
    activeIndex = activeIndex < 0 && step < 0 ? count - 1 : (activeIndex + step + count) % count;
    const option = listbox.children[activeIndex];
    option.setAttribute("aria-selected", "true");
    option.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", option.id);
    input.value = option.textContent;
  }

  input.addEventListener("input", () => requestCompletions(input.value));
  input.addEventListener("blur", () => showCompletions([]));
  input.addEventListener("keydown", (event) => {
    const step = !event.altKey && { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) moveActiveCompletion(step);
    else if (event.key === "Escape" && !listbox.hidden) showCompletions([]);
    else return;
    event.preventDefault();
  });
  return createElement(`div.field.${field}`, {}, createElement("label.kicker", { for: id }, FIELD_TITLES[field]), input, listbox);
}
