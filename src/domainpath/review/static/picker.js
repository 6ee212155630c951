// The class box, the list of classes under it, and the example images of the highlighted class.

import { $, createElement, createSpan } from "./dom.js";
import { createExampleImages, describeExamples, formatLabel, run } from "./state.js";

const MAX_CHOICES = 100;
const MAX_PREFIX_RANK = 2;

export const picker = { onpick() {}, currentClass: "", likelyClasses: [] };
let classOrder = [];
let choices = [];
let highlightIndex = 0;
let renderKey;

export const getTypedText = () => $("search").value.trim();
const normalizeName = (text) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_]+/g, " ")
    .trim();

// 0 to 2: equal, equal once normalized, a prefix. 3 and 4: the start of a word, a substring. -1: no match.
function rankMatch(name, typed) {
  const [text, part] = [normalizeName(name), normalizeName(typed) || typed];
  const words = text.replaceAll("-", " ");
  const tests = [
    name === typed,
    text === part,
    text.startsWith(part),
    words.includes(` ${part}`),
    text.includes(part),
  ];
  return tests.indexOf(true);
}

// Enter takes the first choice, so only a prefix match may precede the typed name.
function listChoices(typed) {
  if (!typed) return classOrder.slice(0, MAX_CHOICES);
  const matches = classOrder
    .map((name) => ({ name, rank: rankMatch(name, typed) }))
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank)
    .slice(0, MAX_CHOICES);
  const names = matches.map(({ name }) => name);
  if (matches[0]?.rank <= 1) return names;
  if (run.none_aliases.includes(normalizeName(typed).replaceAll(" ", ""))) return [run.none, ...names];
  return names.toSpliced(matches.filter(({ rank }) => rank <= MAX_PREFIX_RANK).length, 0, typed);
}

function createChoice(name) {
  const isNew = name !== run.none && !classOrder.includes(name);
  return createElement(
    "button",
    { tabIndex: -1, onclick: () => pickClass(name), onmouseenter: () => showExamples(name) },
    isNew ? createSpan("plus", "+") : createExampleImages(name, 1)[0],
    createSpan("name", isNew ? `New class “${name}”` : formatLabel(name)),
    picker.likelyClasses.includes(name) && createSpan("quiet", "likely"),
  );
}

export function renderChoices() {
  const typed = getTypedText();
  // The list must not be reordered under the pointer, or while the user is typing.
  const isFrozen = typed || $("choices").matches(":hover");
  const leading = isFrozen
    ? classOrder.filter((name) => run.classNames.includes(name))
    : picker.likelyClasses;
  classOrder = [...new Set([...leading, ...run.classNames])];
  const newChoices = listChoices(typed);
  const newKey = JSON.stringify([typed, newChoices, picker.likelyClasses]);
  if (newKey !== renderKey) $("choices").replaceChildren(...newChoices.map(createChoice));
  const newIndex =
    typed && typed === JSON.parse(renderKey ?? "[]")[0] ? newChoices.indexOf(choices[highlightIndex]) : 0;
  [choices, renderKey] = [newChoices, newKey];
  highlightChoice(newIndex);
}

function highlightChoice(index) {
  highlightIndex = Math.max(0, Math.min(index, choices.length - 1));
  const isTyping = Boolean(getTypedText());
  [...$("choices").children].forEach((choice, choiceIndex) =>
    choice.classList.toggle("highlighted", isTyping && choiceIndex === highlightIndex),
  );
  if (isTyping || !$("choices").matches(":hover")) {
    $("choices").children[highlightIndex]?.scrollIntoView({ block: "nearest" });
  }
  showExamples(isTyping ? choices[highlightIndex] : picker.currentClass);
}

function showExamples(name) {
  const images = createExampleImages(name, 4);
  const caption = images.length ? `${name}, ${describeExamples(name)}` : `${name} has no example image`;
  const hasCaption = run.has_images && run.classNames.includes(name);
  $("examples").replaceChildren(...(hasCaption ? [createSpan("caption", caption), ...images] : []));
}

export const moveHighlight = (step) => highlightChoice(highlightIndex + step);

export function clearClassBox() {
  $("search").value = "";
  $("search").blur();
  renderChoices();
}

// Types `name` for the user, who can still edit it.
export function fillClassBox(name) {
  $("search").value = name;
  $("search").focus();
  renderChoices();
}

export function pickClass(name = choices[highlightIndex]) {
  clearClassBox();
  picker.onpick(name);
}

$("search").oninput = renderChoices;
$("choices").onmouseleave = () => getTypedText() || showExamples(picker.currentClass);
