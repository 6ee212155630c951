// The run's state as the server last sent it (Session.get_state), and the requests that change it.

import { compareNames, createElement } from "./dom.js";

export const runIndex = Number(new URLSearchParams(location.search).get("run"));
export const run = {};
// By row. Every decision reads them for all rows, and a typed array is faster than a Set.
let auditedMask, blindMask;

// A GET request, or a POST request if there is a `body`.
export async function request(path, body) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`${runIndex}/${path}`, body && options).catch(() => {
    throw new Error(
      "The app has stopped. Start domainpath review again, and open the address that it prints.",
    );
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function setProgress(progress) {
  run.progress = progress;
  run.auditEntries = new Map(progress.audit_entries.map(([row, state, answer]) => [row, { state, answer }]));
  [auditedMask, blindMask] = [new Uint8Array(run.rows.length), new Uint8Array(run.rows.length)];
  for (const [row, , answer] of progress.audit_entries) [auditedMask[row], blindMask[row]] = [1, !answer];
  run.blindCount = progress.audit?.unanswered ?? 0;
  const names = new Set([...run.classes, ...progress.decided_classes]);
  run.classNames = [...names].filter((name) => name && name !== run.none).sort(compareNames);
}

export function setState(state) {
  Object.assign(run, state, { examples: new Map(state.examples), previous: new Map(state.previous) });
  run.rows = state.path.map((_, row) => row);
  run.unknownRows = run.rows.filter((row) => state.status[row] === "unknown");
  setProgress(state.progress);
}

// Updates `run` only after the server has saved. The result omits rows that were decided elsewhere meanwhile.
export async function saveDecision(decision) {
  const saved = await request("decide", decision);
  saved.rows.forEach((row, index) => (run.decided[row] = saved.labels[index]));
  const hasMissedChange = saved.progress.version !== run.progress.version + 1;
  setProgress(saved.progress);
  if (hasMissedChange || saved.affects_copies) setState(await request("state"));
  return saved;
}

// A drawn image appears only in the audit, and without any label, until it is answered there.
export const isBlind = (row) => blindMask[row] === 1;
export const getGivenLabel = (row) => run.decided[row] || (auditedMask[row] ? "" : run.own[row]);
export const isUndecided = (row) => !getGivenLabel(row) && !run.problem[row] && !isBlind(row);
export const getProposal = (row) => (run.status[row] === "unknown" ? "" : run.guess[row]);
export const getStatus = (row) => (getGivenLabel(row) ? "given" : run.status[row]);
export const formatLabel = (label) => (label === run.none ? "None of these" : label);

// The label that Confirm saves.
export const getShownLabel = (row) => (isBlind(row) ? "" : getGivenLabel(row) || getProposal(row));

// The label that an export has: an unsure image has none.
export const getFinalLabel = (row) =>
  getGivenLabel(row) || (run.status[row] === "predicted" ? run.guess[row] : "");

export function createImage(side, row, size = "small") {
  const src = `${runIndex}/${side}/${row}/${size}`;
  return createElement("img", { loading: "lazy", draggable: false, alt: "", src });
}

// Images of a class: the source's, or else the target's that were given this class.
export function createExampleImages(name, maxCount) {
  if (!run.has_images || !name || name === run.none) return [];
  if (run.examples.has(name)) {
    return run.examples
      .get(name)
      .slice(0, maxCount)
      .map((row) => createImage("source", row));
  }
  const images = [];
  if (!run.progress.decided_classes.includes(name)) return images;
  for (let row = -1; images.length < maxCount && (row = run.decided.indexOf(name, row + 1)) >= 0;) {
    if (!isBlind(row)) images.push(createImage("target", row));
  }
  return images;
}

export const describeExamples = (name) => (run.examples.has(name) ? "in the source" : "as you gave it");
