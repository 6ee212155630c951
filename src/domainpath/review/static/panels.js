// The header, the navigation, the view's heading and the audit's figure.

import {
  $,
  createBar,
  createButton,
  createElement,
  createSpan,
  formatCount,
  formatNumber,
  formatPercent,
} from "./dom.js";
import { countFacetValues, getFacets, GROUP_FACET } from "./facets.js";
import {
  createExampleImages,
  createImage,
  describeExamples,
  formatLabel,
  isUndecided,
  request,
  run,
  runIndex,
} from "./state.js";
import { getChangedRows, getDoubtfulLabels } from "./views.js";

const SIZE_ADVICE =
  "For a model that is right 9 times in 10, 50 answers give ±7 to ±9 points, and 200 give ±3 to ±4.";

export function renderHeader() {
  const { pending_count: pendingCount, decided_count: decidedCount } = run.progress;
  const unmatched = run.unmatched.length
    ? `; ${formatCount(run.unmatched.length, "other row")} there fit no image`
    : "";
  $("saved").textContent = `${formatCount(decidedCount, "decision")} saved in ${run.file}${unmatched}`;
  $("saved").title = run.unmatched.slice(0, 20).join("\n");
  $("learn").textContent = pendingCount
    ? `Learn from ${formatCount(pendingCount, "decision")}`
    : "Nothing new to learn";
  $("learn").disabled = !pendingCount;
}

export function renderMenus() {
  $("run").replaceChildren(
    ...run.runs.map((name, index) => new Option(name, index, false, index === runIndex)),
  );
  $("facet").replaceChildren(...[...getFacets().keys()].map((name) => new Option(name)));
  $("text-search").hidden = !run.has_text_encoder;
  document.title = `${run.runs[runIndex]} · domainpath review`;
}

function summarizeAudit({ drawn, unanswered, accuracy }) {
  if (unanswered) return `${formatNumber(unanswered)} to answer`;
  return accuracy == null ? "" : `${formatPercent(accuracy)} by ${formatNumber(drawn)}`;
}

function createLink(title, count, isCurrent, onclick, ...decorations) {
  const properties = { ariaCurrent: isCurrent, title, onclick };
  return createElement(
    "button",
    properties,
    ...decorations,
    createSpan("name", title),
    createSpan("quiet", count),
  );
}

// `changeRoute` takes the parts of the route to change.
export function renderNavigation(route, changeRoute) {
  const { facet, filters } = route;
  const isUnfiltered = !Object.keys(filters).length;
  const createViewLink = (view, title, count) =>
    createLink(title, count, route.view === view && isUnfiltered, () => changeRoute({ view, filters: {} }));
  const openGroups = () => changeRoute({ view: "all", facet: GROUP_FACET, filters: { [GROUP_FACET]: "" } });
  const unknownCount = run.unknownRows.filter(isUndecided).length;
  const links = [
    createViewLink("suggestions", "Suggestions", ""),
    unknownCount &&
      createLink("Fit no class", formatNumber(unknownCount), GROUP_FACET in filters, openGroups),
    run.previous.size &&
      createViewLink("changes", "Changed by learning", formatNumber(getChangedRows().length)),
    createViewLink(
      "doubtful",
      "Doubtful labels",
      formatNumber(getDoubtfulLabels().length).replace(/^0$/, ""),
    ),
    createViewLink("audit", "Audit", run.progress.audit ? summarizeAudit(run.progress.audit) : ""),
    createViewLink("all", "All images", formatNumber(run.rows.length - run.blindCount)),
  ];
  $("views").replaceChildren(...links.filter(Boolean));

  const createValueLink = ([value, { total, given, firstRow }]) =>
    createLink(
      formatLabel(value),
      formatNumber(total),
      filters[facet] === value,
      () => changeRoute({ view: "all", filters: { ...filters, [facet]: value } }),
      facet === GROUP_FACET && run.has_images && createImage("target", firstRow),
      createBar(0, given / (total || 1)),
    );
  $("facet").value = facet;
  $("values").replaceChildren(...countFacetValues(facet, filters).map(createValueLink));
}

export function renderFilters({ filters }, changeRoute) {
  const createFilter = ([facet, value]) => {
    const { [facet]: _, ...otherFilters } = filters;
    const button = createButton(`${facet}: ${formatLabel(value)} ×`, () =>
      changeRoute({ filters: otherFilters }),
    );
    return Object.assign(button, { title: "Remove this filter" });
  };
  $("filters").replaceChildren(...Object.entries(filters).map(createFilter));
}

function showReference(caption, elements) {
  $("reference").hidden = !elements.length;
  $("reference").replaceChildren(createSpan("caption", caption), ...elements);
}

function createSourceLabelFigure({ row, path, label, suggested }) {
  const caption = createElement("figcaption", {}, `${path}: ${label}, or ${suggested}?`);
  return createElement("figure", {}, run.examples.size && createImage("source", row), caption);
}

// The first request loads the text encoder. One at a time, they leave connections free for decisions.
let namesRequest = Promise.resolve();

// The strip above the cards. `isOpen` tells whether the view is still open when a response arrives.
export async function renderReference(view, isOpen, onNamePicked) {
  showReference(`Examples, ${describeExamples(view.className)}`, createExampleImages(view.className, 8));
  if (view.showsSourceLabels) {
    const issues = await request("source_label_issues");
    if (isOpen()) showReference("To check in the source", issues.map(createSourceLabelFigure));
  } else if (view.isGroup && run.has_text_encoder && view.rows.length) {
    showReference("Suggested names", [createSpan("spinner")]);
    namesRequest = namesRequest.catch(() => {}).then(() => isOpen() && request("names", { rows: view.rows }));
    const names = await namesRequest;
    if (isOpen())
      showReference(
        "Suggested names",
        names.map((name) => createButton(name, () => onNamePicked(name))),
      );
  }
}

export function renderAudit() {
  const { audit } = run.progress;
  $("draw-submit").textContent = audit ? "Draw more" : "Draw the sample";
  $("draw-submit").className = audit ? "" : "primary";
  $("undo-draw").hidden = !audit;
  const sentence = createElement("p", {}, audit?.sentence ?? SIZE_ADVICE);
  if (audit?.accuracy == null) return $("figure").replaceChildren(sentence);
  const interval = createBar(audit.low, audit.high);
  interval.append(createSpan("point"));
  interval.lastChild.style.left = `${100 * audit.accuracy}%`;
  const counts = `${audit.right} right · ${audit.wrong} wrong · ${audit.withheld} left without a label · ${audit.unanswered} unanswered`;
  const details = createElement("div", {}, sentence, interval, createSpan("quiet", counts));
  $("figure").replaceChildren(createElement("strong", {}, formatPercent(audit.accuracy)), details);
}
