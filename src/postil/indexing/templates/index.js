// Filters the entries. The page is complete without this script.
"use strict";

const LETTER_VARIANTS = { æ: "ae", œ: "oe", ʒ: "z", ȥ: "z", ſ: "s", ß: "ss", ς: "σ", ø: "o", ð: "d", þ: "th" };
const $ = (id) => document.getElementById(id);

/** Return `text` in lower case, without diacritics, ligatures or punctuation. */
function foldText(text) {
  const letters = text.toLowerCase().normalize("NFD").replace(/[^\p{L}\p{N}\s]|\p{Lm}/gu, "");
  return letters.replace(/\P{ASCII}/gu, (letter) => LETTER_VARIANTS[letter] ?? letter);
}

const entries = [...document.querySelectorAll("article")].map((element) => {
  const words = [...element.querySelectorAll("dfn, i")].map((word) => word.textContent);
  const searchText = foldText([...words, element.dataset.lemmas].join("\n"));
  return { element, searchText, wordClass: element.querySelector(".pos").textContent };
});

function applyFilters() {
  const query = foldText($("query").value).trim();
  const selectedClass = $("word-class").value;
  const onlyUncertain = $("only-uncertain").checked;
  const visibleSections = new Set();
  let visibleCount = 0;
  for (const { element, searchText, wordClass } of entries) {
    const isVisible = searchText.includes(query)
      && (!selectedClass || wordClass === selectedClass)
      && (!onlyUncertain || element.classList.contains("uncertain"));
    element.hidden = !isVisible;
    if (isVisible) visibleSections.add(element.parentElement);
    visibleCount += isVisible;
  }
  for (const link of $("letters").children) {
    const section = $(link.hash.slice(1));
    link.hidden = section.hidden = !visibleSections.has(section);
  }
  $("entry-count").value = `${visibleCount.toLocaleString("en")} of ${entries.length.toLocaleString("en")}`;
}

for (const wordClass of [...new Set(entries.map((entry) => entry.wordClass))].sort()) {
  if (wordClass) $("word-class").add(new Option(wordClass, wordClass));
}
$("show-concordances").onchange = ({ target }) => {
  for (const details of document.querySelectorAll("details")) details.open = target.checked;
};
$("controls").oninput = applyFilters;
$("controls").onsubmit = (event) => event.preventDefault();
$("controls").hidden = false;
applyFilters();
