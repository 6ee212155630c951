// Facets group the rows by one property. `filters` maps facet names to values, and a row must match them all.

import { compareNames } from "./dom.js";
import { getFinalLabel, getGivenLabel, getStatus, isBlind, request, run } from "./state.js";

export const GROUP_FACET = "unknown group";
const CONFIDENCE_BANDS = ["under 50%", "50% to 70%", "70% to 90%", "90% and over"];
const OUTLIER_GROUP = -1;

// From row to group name, with the most typical rows of each group first.
export let groups = new Map();
let groupedState;

// The groups stay the same until the state is replaced, so that naming one does not renumber the others.
export async function loadGroups() {
  if (groupedState === run.guess) return;
  const response = await request("groups");
  const formatGroup = (group) => (group === OUTLIER_GROUP ? "Like no other" : `Group ${group + 1}`);
  groups = new Map(response.rows.map((row, index) => [row, formatGroup(response.groups[index])]));
  groupedState = run.guess;
}

function getConfidenceBand(row) {
  if (getGivenLabel(row) || run.problem[row]) return undefined;
  const confidence = run.confidence[row];
  return CONFIDENCE_BANDS[(confidence >= 0.5) + (confidence >= 0.7) + (confidence >= 0.9)];
}

// For a frame or a box, this is the file that it is part of.
function getDirectory(row) {
  const path = run.path[row];
  const fragmentIndex = path.search(/#(t|xywh)=/);
  return fragmentIndex > 0 ? path.slice(0, fragmentIndex) : path.slice(0, path.lastIndexOf("/") + 1) || "./";
}

// Each function returns a row's value, or undefined for a row that the facet omits.
export function getFacets() {
  return new Map([
    ["class", (row) => getFinalLabel(row) || undefined],
    ["status", getStatus],
    ["confidence", getConfidenceBand],
    [GROUP_FACET, (row) => groups.get(row)],
    ["folder", getDirectory],
    ...Object.entries(run.columns).map(([name, cells]) => [
      `column ${name}`,
      (row) => cells[row] || "(empty)",
    ]),
  ]);
}

export function createRowFilter(filters) {
  const facets = getFacets();
  const addCondition = (isMatch, [facet, value]) => {
    const getValue = facets.get(facet);
    return (row) => getValue?.(row) === value && isMatch(row);
  };
  return Object.entries(filters).reduce(addCondition, (row) => !isBlind(row));
}

// Returns each value of `facet` in order, with its counts among the rows that match the other facets' filters.
export function countFacetValues(facet, filters) {
  const { [facet]: _, ...otherFilters } = filters;
  const [getValue, isMatch] = [getFacets().get(facet), createRowFilter(otherFilters)];
  const counts = new Map(
    facet === "class" ? run.classNames.map((name) => [name, { total: 0, given: 0 }]) : [],
  );
  for (const row of facet === GROUP_FACET ? groups.keys() : run.rows) {
    const value = isMatch(row) ? getValue(row) : undefined;
    if (value === undefined) continue;
    let count = counts.get(value);
    if (!count) counts.set(value, (count = { total: 0, given: 0, firstRow: row }));
    count.total++;
    if (getGivenLabel(row)) count.given++;
  }
  const compareBands = (a, b) => CONFIDENCE_BANDS.indexOf(a) - CONFIDENCE_BANDS.indexOf(b);
  const compare = facet === "confidence" ? compareBands : compareNames;
  return [...counts].sort(([a], [b]) => compare(a, b));
}
