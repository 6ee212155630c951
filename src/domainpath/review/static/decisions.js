// Saves decisions, and undoes them.

import { formatCount, showError, showPrompt, showToast } from "./dom.js";
import { getTargetRows, grid, moveFocus } from "./grid.js";
import { enqueue } from "./queue.js";
import {
  formatLabel,
  getFinalLabel,
  getGivenLabel,
  getShownLabel,
  isBlind,
  run,
  saveDecision,
} from "./state.js";

export const decisions = { undoStack: [], onchange() {} };
const queuedLabels = new Map(); // by row, for decisions that the server has not confirmed yet

function describeRows(rows) {
  return rows.length === 1 && !isBlind(rows[0]) ? run.path[rows[0]] : formatCount(rows.length, "image");
}

// Returns the decision that reverses the part of `decision` that was saved.
async function submitDecision(decision, description) {
  const saved = await saveDecision(decision);
  const savedRows = new Set(saved.rows);
  const conflicts = decision.rows.filter((row) => !savedRows.has(row));
  if (conflicts.length) {
    showError(`Left as it is: ${describeRows(conflicts)}, which another tab or program decided meanwhile.`);
  }
  showToast(
    saved.rows.length ? `${description}: ${formatCount(saved.rows.length, "image")}` : "Nothing was changed",
  );
  const labels = decision.expected.filter((_, index) => savedRows.has(decision.rows[index]));
  return { rows: saved.rows, labels, expected: saved.labels, is_rename: decision.is_rename };
}

function enqueueDecision(decision, description) {
  const { rows, labels } = decision;
  rows.forEach((row, index) => queuedLabels.set(row, labels[index]));
  const dequeue = () =>
    rows.forEach((row, index) => queuedLabels.get(row) === labels[index] && queuedLabels.delete(row));
  const retry = ["Try again", () => enqueueDecision(decision, description)];
  enqueue(
    async () => {
      const reversal = await submitDecision(decision, description).finally(dequeue);
      if (reversal.rows.length) decisions.undoStack.push(reversal);
      decisions.onchange();
    },
    (error) =>
      showError(`That was not saved (${description}: ${describeRows(rows)}). ${error.message}`, retry),
  );
}

function createDecision(rows, getLabel) {
  const expected = rows.map((row) => queuedLabels.get(row) ?? run.decided[row]);
  return { rows, labels: rows.map(getLabel), expected };
}

function decideRows(rows, getLabel, description) {
  if (!rows.length) return;
  const decision = { ...createDecision(rows, getLabel), blind_rows: rows.filter(isBlind) };
  // The focus advances at once, so that the next key applies to the next image.
  const step = grid.selected.size || rows.length > 1 || !decision.labels[0] ? 0 : 1;
  grid.selected.clear();
  enqueueDecision(decision, description);
  moveFocus(grid.focusIndex + step);
}

// The label "" removes the decision.
export function assignLabel(label) {
  const rows = getTargetRows().filter((row) => label || !isBlind(row));
  decideRows(rows, () => label, label ? formatLabel(label) : "Taken back");
}

export function confirmRows(rows) {
  const getLabel = (row) => queuedLabels.get(row) ?? getShownLabel(row);
  if (rows.length && !rows.some(getLabel))
    showToast("No class is proposed. Type one, or press Delete for none of these.");
  decideRows(rows.filter(getLabel), getLabel, "Confirmed");
}

// Resolves to the new name, or to null if nothing is renamed. The name of another class merges the two.
export async function renameClass(name) {
  const isSourceClass = run.source_classes.includes(name);
  const isMember = (row) =>
    getGivenLabel(row) === name || (isSourceClass && !isBlind(row) && getFinalLabel(row) === name);
  const rows = run.rows.filter(isMember);
  const effect = isSourceClass
    ? "This gives them the new name as your decision. The source keeps its class until you rename it there."
    : "The model's labels follow when it learns.";
  const question = `Rename ${name}, or type another class to merge it into (${formatCount(rows.length, "image")}). ${effect}`;
  const newName = await showPrompt(question, "Rename", name);
  if (!newName || newName === name || !rows.length) return null;
  enqueueDecision(
    { ...createDecision(rows, () => newName), is_rename: !isSourceClass },
    `Renamed to ${newName}`,
  );
  return newName;
}

export function undoDecision() {
  enqueue(
    async () => {
      const reversal = decisions.undoStack.at(-1);
      if (!reversal) return;
      const { rows } = await submitDecision(reversal, "Undone");
      decisions.undoStack.pop();
      if (grid.rows.includes(rows[0])) moveFocus(grid.rows.indexOf(rows[0]));
      decisions.onchange();
    },
    (error) => showError(`That was not undone. ${error.message}`),
  );
}
