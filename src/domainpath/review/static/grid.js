// The cards, the focus and the selection. Cards are created as they approach the viewport.

import { $, createBar, createElement, createSpan, formatPercent } from "./dom.js";
import {
  createImage,
  formatLabel,
  getGivenLabel,
  getProposal,
  getShownLabel,
  getStatus,
  isBlind,
  run,
} from "./state.js";

const BATCH_SIZE = 60;
const STATUS_HEADLINES = { unreadable: "Unreadable", blank: "Blank frame", unknown: "Fits no class" };
const BLIND_NOTES = {
  unanswered: "unanswered",
  outdated: "the classes changed",
  misspelt: "a typo? Name it again",
};

export const grid = {
  view: undefined,
  rows: [],
  focusIndex: 0,
  selected: new Set(),
  onchange() {},
  onzoom() {},
};
// A Shift selection is the range from `anchorIndex` to the focus, added to `selectedAtAnchor`.
let anchorIndex, selectedAtAnchor;

const getCards = () => $("grid").children;
export const getFocusedRow = () => grid.rows[grid.focusIndex];
export const getColumnCount = () => getComputedStyle($("grid")).gridTemplateColumns.split(" ").length;

// The rows that a decision applies to.
export const getTargetRows = () =>
  grid.selected.size ? [...grid.selected] : grid.rows.slice(grid.focusIndex, grid.focusIndex + 1);

// A card stays in the grid when a decision moves its image out of the view.
export const isInView = (row) => grid.view.isMatch?.(row) ?? true;

export function getHeadline(row) {
  if (isBlind(row)) return "Which class?";
  const status = getStatus(row);
  return STATUS_HEADLINES[status] ?? formatLabel(getShownLabel(row)) + (status === "unsure" ? "?" : "");
}

// In the audit, a refusal is right if the model lacks the class.
function getAuditNote(row, { state, answer }) {
  if (!answer) return ["", BLIND_NOTES[state]];
  if (state === "changed") return ["changed", `changed; first: ${formatLabel(answer)}`];
  const predicted = run.status[row] === "predicted" ? run.guess[row] : "";
  const isRight = predicted ? predicted === answer : !run.model_classes.includes(answer);
  return isRight ? ["right", "model agrees"] : ["wrong", `model: ${predicted || "no label"}`];
}

// Returns the CSS class and the text of the line under a card's headline.
export function getNote(row) {
  if (run.auditEntries.has(row)) return getAuditNote(row, run.auditEntries.get(row));
  const [given, proposal] = [getGivenLabel(row), getProposal(row)];
  if (given) return ["", given === proposal ? "given" : `model: ${proposal || "no class"}`];
  const nearest = getStatus(row) === "unknown" ? `nearest: ${run.guess[row]}` : "";
  return ["", run.problem[row] || grid.view.notes?.get(row) || nearest];
}

function renderCard(card, index) {
  const row = grid.rows[index];
  const [headline, [noteClass, note], status] = [
    getHeadline(row),
    getNote(row),
    isBlind(row) ? "blind" : getStatus(row),
  ];
  const confidence = ["predicted", "unsure"].includes(status) && run.confidence[row];
  card.classList.toggle("focus", index === grid.focusIndex);
  card.classList.toggle("moved", !isInView(row));
  card.ariaSelected = grid.selected.has(row);
  const renderKey = JSON.stringify([headline, note, confidence, status]);
  if (card.renderKey === renderKey) return;
  card.renderKey = renderKey;
  card.dataset.status = status;
  card.dataset.doubt = confidence !== false && confidence < 0.7;
  card.lastChild.replaceChildren(
    createElement("span", { className: "name", title: headline }, headline),
    createSpan(
      "line",
      createElement("span", { className: `note ${noteClass}`, title: note }, note),
      confidence !== false && createSpan("note confidence", formatPercent(confidence)),
    ),
    createBar(0, confidence || Number(status === "given")),
  );
}

export const createTargetImage = (row, size) =>
  run.has_images && run.status[row] !== "unreadable"
    ? createImage("target", row, size)
    : createSpan("no-image", run.path[row]);

function createCard(row, index) {
  const checkbox = createSpan("checkbox");
  const content = [createTargetImage(row), checkbox, createSpan("text")];
  const card = createElement("div", { className: "card", role: "option" }, ...content);
  card.dataset.row = row;
  card.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.target === checkbox) return toggleSelected(index);
    if (!event.shiftKey) grid.selected.clear();
    moveFocus(index, event.shiftKey);
  };
  card.ondblclick = (event) => event.target !== checkbox && grid.onzoom();
  renderCard(card, index);
  return card;
}

function createCardsUpTo(cardCount) {
  for (let index = getCards().length; index < Math.min(cardCount, grid.rows.length); index++) {
    $("grid").append(createCard(grid.rows[index], index));
  }
}

const endObserver = new IntersectionObserver(
  ([end]) => {
    if (!end.isIntersecting || getCards().length === grid.rows.length) return;
    createCardsUpTo(getCards().length + BATCH_SIZE);
    observeEnd();
  },
  { root: document.querySelector("main"), rootMargin: "600px" },
);

// A new observation reports the end again if it is still visible.
function observeEnd() {
  endObserver.disconnect();
  endObserver.observe($("end"));
}

function resetAnchor() {
  [anchorIndex, selectedAtAnchor] = [grid.focusIndex, [...grid.selected]];
}

export function showView(view) {
  Object.assign(grid, { view, rows: view.rows, focusIndex: 0, selected: new Set() });
  resetAnchor();
  $("grid").replaceChildren();
  document.querySelector("main").scrollTop = 0;
  createCardsUpTo(BATCH_SIZE);
  observeEnd();
}

// Appends the rows that have come to match the view since it opened.
export function appendNewRows() {
  const listed = new Set(grid.rows);
  grid.rows = grid.rows.concat(grid.view.getRows?.().filter((row) => !listed.has(row)) ?? []);
  observeEnd();
}

export function renderCards() {
  [...getCards()].forEach(renderCard);
}

export function moveFocus(index, extendSelection = false) {
  grid.focusIndex = Math.max(0, Math.min(index, grid.rows.length - 1));
  if (extendSelection) {
    const [start, end] = [anchorIndex, grid.focusIndex].sort((a, b) => a - b);
    grid.selected = new Set(selectedAtAnchor.concat(grid.rows.slice(start, end + 1)));
  } else resetAnchor();
  createCardsUpTo(grid.focusIndex + 1);
  document.querySelector("main").style.scrollPaddingTop = `${$("top").offsetHeight + 8}px`;
  getCards()[grid.focusIndex]?.scrollIntoView({ block: "nearest" });
  grid.onchange();
}

export function toggleSelected(index) {
  if (index < grid.rows.length && !grid.selected.delete(grid.rows[index]))
    grid.selected.add(grid.rows[index]);
  moveFocus(index);
}

export function selectRows(rows) {
  grid.selected = new Set(rows);
  resetAnchor();
  grid.onchange();
}
