// DOM and formatting helpers. Elements are never built from markup, so that names and paths stay text.

export const $ = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const createSpan = (className, ...children) => createElement("span", { className }, ...children);
export const createButton = (text, onclick) => createElement("button", { onclick }, text);

const numberFormat = new Intl.NumberFormat("en");
export const formatNumber = numberFormat.format;
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const compareNames = new Intl.Collator("en", { numeric: true }).compare;

// A horizontal bar, filled between two fractions of its length.
export function createBar(start, end) {
  const fill = createSpan("fill");
  Object.assign(fill.style, { left: `${100 * start}%`, width: `${100 * (end - start)}%` });
  return createSpan("bar", fill);
}

export function showToast(text) {
  $("toast").replaceChildren(createSpan("", text));
}

// The message stays until the user dismisses it, or clicks `action`, a pair of a caption and a function.
export function showError(text, action) {
  const message = createElement("div", {}, createSpan("", text));
  const dismiss = () => message.remove();
  if (action) message.append(createButton(action[0], () => (dismiss(), action[1]())));
  message.append(createButton("Dismiss", dismiss));
  $("error").append(message);
}

// Resolves to null if the user cancels; otherwise to the input's text, if `defaultText` asks for an input.
export function showPrompt(question, caption, defaultText) {
  $("question").textContent = question;
  $("accept").textContent = caption;
  $("reply").hidden = defaultText === undefined;
  $("reply").value = defaultText ?? "";
  $("prompt").returnValue = "";
  $("prompt").showModal();
  if (defaultText === undefined) $("cancel").focus();
  else $("reply").select();
  return new Promise((resolve) => {
    $("cancel").onclick = () => $("prompt").close();
    $("prompt").onclose = () => resolve($("prompt").returnValue ? $("reply").value.trim() : null);
  });
}
