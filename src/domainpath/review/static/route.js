// The route is the part of the address after "#": the view, its filters and its order.

const DEFAULTS = { view: "suggestions", query: "", order: "doubt", facet: "class" };
const FILTER_PREFIX = "filter.";

export function parseRoute() {
  const route = { ...DEFAULTS, filters: {} };
  for (const [key, value] of new URLSearchParams(location.hash.slice(1))) {
    if (key.startsWith(FILTER_PREFIX)) route.filters[key.slice(FILTER_PREFIX.length)] = value;
    else if (key in DEFAULTS) route[key] = value;
  }
  return route;
}

export function formatRoute({ filters, ...settings }) {
  const parameters = Object.entries(settings).filter(([key, value]) => value !== DEFAULTS[key]);
  for (const [facet, value] of Object.entries(filters)) parameters.push([FILTER_PREFIX + facet, value]);
  return `#${new URLSearchParams(parameters)}`;
}
