// The form: sends the text or file, previews the result, and downloads all of it.

import { createElement, renderSentences } from "./interlinear.js";

const MAX_PREVIEW_TOKENS = 3000;
const EXAMPLE = `Uns ist in alten mæren wunders vil geseit
von helden lobebæren, von grôzer arebeit,
von fröuden, hôchgezîten, von weinen und von klagen,
von küener recken strîten muget ir nu wunder hœren sagen.`;
// A command-line flag, or a request field in a validation error, with the word that follows it.
const OPTION_PATTERN = /(?<![^\s(])(?:--|-(?=m )|body\.)([a-z][a-z-]*)(?: ([\w=,-]*\w))?/g;

const $ = (id) => document.getElementById(id);
const form = $("request");
const modelSelect = form.elements.model;
let file = null;
let attachments = []; // The DTD and entity files of the input.
let modelBeforeExample = null;
let isPreviewCurrent = false;
let activeController = null;

/** Replace each option that `message` names by the label of its control, and reveal that control. */
function translateOptions(message) {
  return message.replace(OPTION_PATTERN, (match, name, nextWord = "") => {
    const control = document.querySelector(`[data-flags~="${name}"]`);
    if (!control) return match;
    if ($("options").contains(control)) $("options").open = true;
    const label = `“${control.labels[0].querySelector("span").textContent}”`;
    const values = [...(control.options ?? [])].map((option) => option.value);
    const isValue = nextWord && (values.includes(nextWord) || /[\d=,]|^form$/.test(nextWord));
    return isValue ? `${label} set to ${nextWord}` : `${label} ${nextWord}`.trimEnd();
  });
}

function showMessages(messages, type = "") {
  const render = (message) => createElement("p", `notice ${type}`, translateOptions(message));
  $("notices").replaceChildren(...messages.map(render));
}

/** Post what the form shows now, with the further `options`. */
async function postForm(options, signal, route = "api/file") {
  const body = new FormData();
  for (const [name, value] of [...new FormData(form), ...Object.entries(options)]) {
    if (value && (file || name !== "encoding")) body.set(name, value);
  }
  body.set("file", file ?? new File([$("text").value], "text"));
  for (const attachment of attachments) body.append("attachments", attachment);
  const response = await fetch(route, { method: "POST", body, signal }).catch(() => {
    throw new Error("No response came. Is postil serve still running, and the file unchanged?");
  });
  if (response.ok) return response;
  const errorBody = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(errorBody.error);
}

/** Run `task(signal)`, aborting the previous task. */
async function runExclusively(task) {
  if (!file && !$("text").value.trim()) return $("text").focus();
  activeController?.abort();
  const controller = (activeController = new AbortController());
  document.body.classList.add("busy");
  try {
    await task(controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) showMessages([error.message], "error");
  } finally {
    if (activeController === controller) document.body.classList.remove("busy");
  }
}

function setPreviewCurrent(isCurrent) {
  isPreviewCurrent = isCurrent;
  $("result").classList.toggle("stale", !isCurrent);
}

async function loadPreview(signal) {
  let result;
  setPreviewCurrent(true); // An edit during the request resets this.
  try {
    const response = await postForm({ to: "json", runners_up: 3, describe: true, first: MAX_PREVIEW_TOKENS }, signal);
    result = await response.json();
  } finally {
    if (!signal.aborted) $("result").hidden = !result;
  }
  const count = result.sentences.reduce((sum, sentence) => sum + sentence.tokens.length, 0);
  const tokens = `${count.toLocaleString("en")} token${count === 1 ? "" : "s"}`;
  $("summary").replaceChildren(
    result.is_whole ? tokens : `The first ${tokens}`, ", tagged by ", createElement("b", "", result.model),
    result.is_whole ? "" : ". The download has all.",
  );
  $("default-format").textContent = `${result.output_format} (default)`;
  $("credit").textContent = result.credit;
  showMessages(result.warnings);
  renderSentences(result.sentences, $("sentences"), $("details"));
}

async function downloadResult(signal) {
  const options = { to: $("to").value, confidence: $("confidence").checked, utf8_fallback: true };
  await saveResponse(await postForm(options, signal));
}

async function downloadIndex(signal) {
  await saveResponse(await postForm({ to: $("index-format").value }, signal, "api/index"));
}

async function saveResponse(response) {
  const name = response.headers.get("Content-Disposition").split("UTF-8''")[1];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(createElement("a", ""), { href, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  showMessages(JSON.parse(response.headers.get("Postil-Warnings")));
}

function renderInput() {
  $("text").hidden = Boolean(file);
  $("selected-file").hidden = !file;
  $("example").hidden = Boolean(file || $("text").value); // The example would replace the text.
  $("selected-file-name").textContent = file?.name ?? "";
  $("selected-file-size").textContent = file ? `${Math.ceil(file.size / 1000).toLocaleString("en")} kB` : "";
  $("attachments").textContent = attachments.length ? `with ${attachments.map(({ name }) => name).join(", ")}` : "";
  $("description").textContent = modelSelect.selectedOptions[0].dataset.description;
}

/** Discard the result, options and attachments of the current input. Options set without an input stay. */
function discardInputState() {
  if (!file && !$("text").value) return;
  activeController?.abort();
  for (const control of [...$("options").querySelectorAll("input, select"), $("to")]) {
    control[control.type === "checkbox" ? "checked" : "value"] = "";
  }
  modelSelect.value = modelBeforeExample ?? modelSelect.value;
  [modelBeforeExample, attachments] = [null, []];
  $("result").hidden = true;
  showMessages([]);
}

async function isDtd(candidate) {
  if (/\.(dtd|ent|mod)$/i.test(candidate.name)) return true;
  const head = await candidate.slice(0, 100_000).text();
  return /^(\s|<\?xml[^>]*>|<!--(?:(?!-->)[^])*-->)*<!(ENTITY|ELEMENT|ATTLIST|\[)/.test(head);
}

/** Select the one text among `files`. DTD and entity files are attached to it, or to the current input. */
async function selectFiles(files) {
  const flags = await Promise.all(files.map((candidate) => isDtd(candidate).catch(() => null)));
  const texts = files.filter((_, index) => !flags[index]);
  if (texts.length > 1 || flags.includes(null)) {
    return showMessages(["Drop one text at a time, with its DTD files. For a directory, use postil tag."], "error");
  }
  if (texts.length) {
    discardInputState();
    [file] = texts;
  }
  attachments.push(...files.filter((_, index) => flags[index]));
  renderInput();
  form.requestSubmit();
}

form.onsubmit = (event) => {
  event.preventDefault();
  runExclusively(loadPreview);
};
form.oninput = () => {
  setPreviewCurrent(false);
  renderInput();
};
modelSelect.onchange = () => {
  modelBeforeExample = null;
  if (!$("result").hidden || $("notices").hasChildNodes()) form.requestSubmit();
};
$("text").onbeforeinput = ({ target, inputType }) => {
  const replacesAll = target.selectionEnd - target.selectionStart >= target.value.trim().length;
  const deletesLast = target.value.length === 1 && inputType.startsWith("delete");
  if (replacesAll || deletesLast) discardInputState();
};
$("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
$("load-example").onclick = () => {
  $("text").value = EXAMPLE;
  [modelBeforeExample, modelSelect.value] = [modelSelect.value, "auto"];
  renderInput();
  form.requestSubmit();
};
$("open-file").onclick = () => $("file").click();
$("file").onchange = () => {
  if ($("file").files.length) selectFiles([...$("file").files]);
  $("file").value = "";
};
$("remove-file").onclick = () => {
  discardInputState();
  file = null;
  renderInput();
  $("text").focus();
};
for (const [id, download] of [["download", downloadResult], ["download-index", downloadIndex]]) {
  $(id).onclick = (event) => {
    if (event.detail > 1) return; // The second click of a double click.
    runExclusively(async (signal) => {
      if (!isPreviewCurrent) await loadPreview(signal);
      await download(signal);
    });
  };
}

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") selectFiles([...event.dataTransfer.files]);
  });
}
renderInput();
