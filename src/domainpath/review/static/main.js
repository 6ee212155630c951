// Opens the view that the route names, and binds the controls.

import { assignLabel, confirmRows, decisions, renameClass, undoDecision } from "./decisions.js";
import { $, formatCount, formatNumber, showError, showPrompt } from "./dom.js";
import { countFacetValues, getFacets, GROUP_FACET, loadGroups } from "./facets.js";
import {
  appendNewRows,
  getFocusedRow,
  getTargetRows,
  grid,
  isInView,
  renderCards,
  selectRows,
  showView,
} from "./grid.js";
import { bindInput } from "./input.js";
import { renderInspector, zoomImage } from "./inspector.js";
import {
  renderAudit,
  renderFilters,
  renderHeader,
  renderMenus,
  renderNavigation,
  renderReference,
} from "./panels.js";
import { fillClassBox, picker } from "./picker.js";
import { enqueue, enqueueBlocking, isIdle } from "./queue.js";
import { formatRoute, parseRoute } from "./route.js";
import { getProposal, isBlind, isUndecided, request, run, setState } from "./state.js";
import { VIEWS } from "./views.js";

const POLL_INTERVAL_MS = 2000;
// A larger draw needs a confirmation.
const MAX_UNCONFIRMED_DRAW = { count: 200, fraction: 0.25 };

let route = parseRoute();

const getVisibleRows = () => grid.rows.filter((row) => !isBlind(row) && isInView(row));
const getUndecidedRows = () => grid.rows.filter((row) => isUndecided(row) && isInView(row));
const selectUndecided = () => selectRows(getUndecidedRows());

function renderApp() {
  const { view } = grid;
  let [undecidedCount, proposalCount] = [0, 0];
  for (const row of grid.rows) {
    if (!isUndecided(row) || !isInView(row)) continue;
    undecidedCount++;
    if (getProposal(row)) proposalCount++;
  }
  $("description").textContent = view.description;
  $("end").textContent = grid.rows.length ? "" : (view.emptyText ?? "");
  $("tools").hidden = route.view === "audit" || !grid.rows.length;
  $("select-undecided").textContent = `Select ${formatNumber(undecidedCount)}`;
  $("select-undecided").disabled = !undecidedCount;
  $("confirm-all").textContent = `Confirm ${formatNumber(proposalCount)}`;
  $("confirm-all").disabled = !proposalCount;
  $("undo").disabled = !decisions.undoStack.length;
  renderHeader();
  renderNavigation(route, changeRoute);
  renderAudit();
  grid.onchange();
}

// Replaces what an old or mistyped address names, and resolves the group "" to the first one.
async function resolveRoute() {
  route = parseRoute();
  if (!Object.hasOwn(VIEWS, route.view)) route.view = "suggestions";
  if (!getFacets().has(route.facet)) route.facet = "class";
  if (route.facet === GROUP_FACET || GROUP_FACET in route.filters) await loadGroups();
  if (route.filters[GROUP_FACET] === "")
    route.filters[GROUP_FACET] = countFacetValues(GROUP_FACET, {})[0]?.[0] ?? "";
  history.replaceState(null, "", formatRoute(route));
}

async function openView() {
  await resolveRoute();
  const view = await VIEWS[route.view](route);
  $("title").textContent = view.title;
  $("order").value = route.order;
  $("order").hidden = !view.isSortable;
  $("select-all").hidden = route.view !== "all";
  $("rename").hidden = !view.className || view.className === run.none;
  $("query").value = route.view === "search" ? route.query : "";
  $("audit").hidden = route.view !== "audit";
  renderFilters(route, changeRoute);
  showView(view);
  renderApp();
  const proposeName = (name) => (selectUndecided(), fillClassBox(name));
  renderReference(view, () => grid.view === view, proposeName).catch((error) => showError(error.message));
}

function pushRoute(changes) {
  const hash = formatRoute({ ...route, ...("view" in changes && { query: "" }), ...changes });
  if (hash !== (location.hash || "#")) history.pushState(null, "", hash);
}

function changeRoute(changes) {
  pushRoute(changes);
  enqueueBlocking("Loading…", openView);
}

// Sends a request that returns the new state, and then opens `view`.
function updateState(message, path, body, view) {
  enqueueBlocking(message, async () => {
    if (path === "learn" && !run.progress.pending_count) return;
    setState(await request(path, body));
    pushRoute({ view, filters: {} });
    await openView();
  });
}

const refitModel = () => updateState("Learning from your decisions…", "learn", {}, "changes");

async function drawSample(event) {
  event.preventDefault();
  document.activeElement.blur();
  const [count, size] = [Number($("count").value), run.auditEntries.size];
  const total = Math.min(size + count, run.readable_count);
  if (count > MAX_UNCONFIRMED_DRAW.count || total > MAX_UNCONFIRMED_DRAW.fraction * run.readable_count) {
    const question = `The audit will take ${formatNumber(total)} of the ${formatCount(run.readable_count, "image")} out of training, and you name each of them. Draw them?`;
    if ((await showPrompt(question, "Draw")) === null) return;
  }
  updateState("Drawing…", "draw", { count, expected_size: size }, "audit");
}

async function undoDraw() {
  const question = "Return the images of the last draw to training? Your labels for them are kept.";
  const body = { expected_size: run.auditEntries.size };
  if ((await showPrompt(question, "Undo the draw")) !== null)
    updateState("Undoing…", "undo_draw", body, "audit");
}

async function renameOpenClass() {
  const newName = await renameClass(grid.view.className);
  if (newName) changeRoute({ filters: { class: newName } });
}

function selectFacet() {
  route.facet = $("facet").value;
  history.replaceState(null, "", formatRoute(route));
  enqueue(async () => {
    if (route.facet === GROUP_FACET) await loadGroups();
    renderNavigation(route, changeRoute);
  });
}

// Loads the changes of other tabs and programs. A stopped server is reported by the next decision.
function pollState() {
  if (!grid.view || document.hidden || !isIdle()) return;
  const task = async () => {
    if ((await request("progress")).version === run.progress.version) return;
    setState(await request("state"));
    appendNewRows();
    renderApp();
  };
  enqueue(task, () => {});
}

bindInput({ refitModel, selectUndecided });
setInterval(pollState, POLL_INTERVAL_MS);
document.onvisibilitychange = window.onfocus = pollState;
window.onpopstate = () => enqueueBlocking("Loading…", openView);

decisions.onchange = renderApp;
grid.onchange = () => (renderCards(), renderInspector());
grid.onzoom = $("preview").onclick = () => zoomImage("large");
picker.onpick = assignLabel;
$("run").onchange = () => location.assign(`?run=${$("run").value}`);
$("facet").onchange = selectFacet;
$("order").onchange = () => changeRoute({ order: $("order").value });
$("text-search").onsubmit = (event) => {
  event.preventDefault();
  $("query").blur();
  changeRoute({ view: "search", query: $("query").value.trim(), filters: {} });
};
$("select-all").onclick = () => selectRows(getVisibleRows());
$("select-undecided").onclick = selectUndecided;
$("confirm-all").onclick = () => confirmRows(getUndecidedRows());
$("rename").onclick = renameOpenClass;
$("confirm").onclick = () => confirmRows(getTargetRows());
$("none").onclick = () => assignLabel(run.none);
$("clear").onclick = () => assignLabel("");
$("similar").onclick = () => changeRoute({ view: "similar", query: run.path[getFocusedRow()], filters: {} });
$("whole").onclick = () => zoomImage("whole");
$("undo").onclick = undoDecision;
$("learn").onclick = refitModel;
$("draw").onsubmit = drawSample;
$("undo-draw").onclick = undoDraw;
$("help").onclick = () => $("keys").showModal();
$("zoom").onclick = ({ detail }) => detail < 2 && $("zoom").close();

enqueueBlocking("Opening the run…", async () => {
  setState(await request("state"));
  renderMenus();
  await openView();
});
