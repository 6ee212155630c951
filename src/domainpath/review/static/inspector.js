// The panel that shows the focused image, and the enlarged image.

import { $, createElement, createSpan, formatCount, formatPercent } from "./dom.js";
import { createTargetImage, getFocusedRow, getHeadline, getTargetRows, grid } from "./grid.js";
import { picker, renderChoices } from "./picker.js";
import { getGivenLabel, getShownLabel, getStatus, isBlind, isUndecided, request, run } from "./state.js";

const BLIND_HINTS = {
  unanswered: "Type its class, or move on if you cannot tell.",
  outdated: "You answered “none of these”, and the classes have changed since. Type its class.",
  misspelt: "Your answer was nearly the name of a class. Type the class, or the same name again.",
};
let renderedRow, renderedState;

function createSummary(row) {
  const createHeading = (...content) => createElement("h2", {}, ...content);
  if (grid.selected.size) {
    const heading = createHeading(`${formatCount(grid.selected.size, "image")} selected`);
    return [heading, createSpan("quiet", "A decision applies to them all.")];
  }
  if (isBlind(row)) {
    return [
      createHeading(getHeadline(row)),
      createSpan("quiet", BLIND_HINTS[run.auditEntries.get(row).state]),
    ];
  }
  const status = getStatus(row);
  const badge =
    isUndecided(row) && status !== "unknown" ? `${formatPercent(run.confidence[row])} sure` : status;
  const cells = Object.entries(run.columns).map(([name, column]) => `${name} ${column[row]}`);
  const details = [run.path[row], ...cells].join(" · ");
  return [
    createHeading(createSpan("name", getHeadline(row)), createSpan(`chip ${status}`, badge)),
    createElement("span", { className: "quiet name", title: details }, details),
    createSpan("quiet", run.problem[row] || grid.view.reasons?.get(row) || grid.view.notes?.get(row)),
  ];
}

async function loadLikelyClasses(row) {
  const names = await request(`likely/${row}`).catch(() => []); // the list is usable without them
  if (renderedRow !== row || isBlind(row)) return;
  picker.likelyClasses = names;
  renderChoices();
}

export function renderInspector() {
  const row = getFocusedRow();
  document.querySelector("aside").hidden = row === undefined;
  if (row === undefined) return;
  $("summary").replaceChildren(...createSummary(row));
  $("confirm").disabled = !getTargetRows().some(getShownLabel);
  $("clear").disabled = !getTargetRows().some((target) => run.decided[target] && !isBlind(target));
  $("similar").disabled = Boolean(isBlind(row) || run.problem[row]);
  $("whole").hidden = !/[#&]xywh=/.test(run.path[row]);
  picker.currentClass = isBlind(row) ? "" : getGivenLabel(row) || run.guess[row];
  // `run.guess` is a new array whenever the state is replaced.
  if (renderedRow !== row || renderedState !== run.guess) {
    [renderedRow, renderedState, picker.likelyClasses] = [row, run.guess, []];
    $("preview").replaceChildren(createTargetImage(row, "large"));
    if (!isBlind(row)) loadLikelyClasses(row);
  }
  renderChoices();
}

// `size` is "large", or "whole" for the image that a box is part of.
export function zoomImage(size) {
  if (getFocusedRow() === undefined) return;
  $("zoom").replaceChildren(createTargetImage(getFocusedRow(), size));
  $("zoom").showModal();
}
