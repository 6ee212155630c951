// A view is a titled list of rows. Its order is fixed when it opens, so that no image moves during a decision.

import { compareNames, formatCount, formatNumber } from "./dom.js";
import { createRowFilter, GROUP_FACET, groups } from "./facets.js";
import { formatLabel, getGivenLabel, getShownLabel, isBlind, request, run } from "./state.js";

export const getChangedRows = () =>
  [...run.previous.keys()].filter((row) => !getGivenLabel(row) && !isBlind(row));

// A listed label is no longer doubtful once it has been changed.
export const getDoubtfulLabels = () =>
  run.doubtful.filter(([row, label]) => getGivenLabel(row) === label && !isBlind(row));

function sortRows(rows, order) {
  if (order === "path") return rows;
  const sign = order === "sure" ? -1 : 1;
  const keys = run.confidence.map((confidence, row) =>
    getGivenLabel(row) || run.problem[row] ? 2 : sign * confidence,
  );
  return rows.sort((a, b) => keys[a] - keys[b] || a - b);
}

const requestVisibleRows = async (path) => (await request(path)).filter((row) => !isBlind(row));

// Each function takes the route, and returns the view.
export const VIEWS = {
  async suggestions() {
    const { rows, reasons } = await request("suggestions");
    return {
      title: "Suggestions",
      description: "These teach the model most. Enter confirms; type a class to correct.",
      emptyText: "Every image has a label from you, or belongs to the audit.",
      rows,
      reasons: new Map(rows.map((row, index) => [row, reasons[index]])),
    };
  },

  changes() {
    const rows = getChangedRows();
    const compare = (a, b) =>
      compareNames(getShownLabel(a), getShownLabel(b)) ||
      compareNames(run.previous.get(a), run.previous.get(b));
    return {
      title: `${formatCount(rows.length, "other label")} changed`,
      description: "What the model made of your decisions. The next “domainpath run” gives the same labels.",
      emptyText: "Learning changed no label beyond your own.",
      rows: rows.sort(compare),
      notes: new Map(rows.map((row) => [row, `was ${run.previous.get(row) || "without a label"}`])),
    };
  },

  doubtful() {
    return {
      title: "Doubtful labels",
      description:
        "Given labels that the model strongly disagrees with. They stay final unless you change them.",
      emptyText: "The model strongly disagrees with none of the given labels.",
      rows: getDoubtfulLabels().map(([row]) => row),
      showsSourceLabels: true,
    };
  },

  audit() {
    // Neighbours in a directory would reveal each other's class.
    const hashRow = (row) => Math.imul(row + 1, 2654435761);
    return {
      title: "Audit",
      description:
        "A random sample, kept out of training. You name each image before you see the model's label.",
      rows: [...run.auditEntries.keys()].sort((a, b) => isBlind(b) - isBlind(a) || hashRow(a) - hashRow(b)),
    };
  },

  all({ filters, order }) {
    const [isMatch, values, isGroup] = [
      createRowFilter(filters),
      Object.values(filters),
      GROUP_FACET in filters,
    ];
    const getRows = () => (isGroup ? [...groups.keys()] : run.rows).filter(isMatch);
    return {
      title: values.map(formatLabel).join(" and ") || "All images",
      get description() {
        const hiddenCount = run.blindCount;
        const count = formatCount(values.length ? getRows().length : run.rows.length - hiddenCount, "image");
        if (isGroup) return `${count} that fit no class. To name them, select them and type the name.`;
        return (
          count +
          (hiddenCount && !values.length ? `, and ${formatNumber(hiddenCount)} more in the audit` : "")
        );
      },
      emptyText: "No image matches.",
      className: filters.class,
      isSortable: !isGroup,
      isGroup,
      isMatch,
      getRows,
      rows: isGroup ? getRows() : sortRows(getRows(), order),
    };
  },

  async similar({ query }) {
    const row = run.path.indexOf(query);
    const rows = row < 0 ? [] : await requestVisibleRows(`similar/${row}`);
    return { title: "Similar images", description: `Nearest first to ${query}`, rows };
  },

  async search({ query }) {
    const rows = await requestVisibleRows(`search?${new URLSearchParams({ text: query })}`);
    return { title: `“${query}”`, description: "Best matches first. Later ones may not match at all.", rows };
  },
};
