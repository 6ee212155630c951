// Keyboard shortcuts, and the rules that keep one key press or double click from deciding twice.

import { assignLabel, confirmRows, undoDecision } from "./decisions.js";
import { $ } from "./dom.js";
import { getColumnCount, getTargetRows, grid, moveFocus, selectRows, toggleSelected } from "./grid.js";
import { zoomImage } from "./inspector.js";
import { clearClassBox, getTypedText, moveHighlight, pickClass } from "./picker.js";
import { run } from "./state.js";

function getGridAction({ key, shiftKey }) {
  const moveBy = (step) => () => moveFocus(grid.focusIndex + step, shiftKey);
  return {
    ArrowLeft: moveBy(-1),
    ArrowRight: moveBy(1),
    ArrowUp: moveBy(-getColumnCount()),
    ArrowDown: moveBy(getColumnCount()),
    Enter: () => confirmRows(getTargetRows()),
    Delete: () => assignLabel(run.none),
    " ": () => toggleSelected(grid.focusIndex),
    Escape: () => selectRows([]),
    "+": () => zoomImage("large"),
    "?": () => $("keys").showModal(),
  }[key];
}

// In the class box, even an empty one, the keys that edit text never decide.
function getClassBoxAction(event) {
  if (getTypedText()) {
    const [ArrowDown, ArrowUp] = [() => moveHighlight(1), () => moveHighlight(-1)];
    return { Enter: pickClass, Escape: clearClassBox, ArrowDown, ArrowUp }[event.key];
  }
  if (/^(Arrow|Enter|Escape)/.test(event.key)) return () => (clearClassBox(), getGridAction(event)());
}

function getAction(event, commands) {
  const { key, target } = event;
  const isEditing = target.matches("input") && (target !== $("search") || getTypedText());
  if (event.ctrlKey || event.metaKey) {
    if (isEditing) return;
    return { z: undoDecision, a: commands.selectUndecided, Enter: commands.refitModel }[key];
  }
  if (target === $("search")) return getClassBoxAction(event);
  // A focused control keeps its own keys.
  if (target.matches("input, select")) return key === "Escape" ? () => target.blur() : undefined;
  if (target.matches("button") && ["Enter", " "].includes(key)) return;
  return getGridAction(event);
}

export function bindInput(commands) {
  let isUsingKeyboard = false;

  document.onkeydown = (event) => {
    isUsingKeyboard = true;
    if (!grid.view || event.isComposing || document.querySelector("dialog[open]")) return;
    const action = getAction(event, commands);
    if (action) {
      event.preventDefault();
      // A key that is held down may move the focus, but must not decide repeatedly.
      if (!event.repeat || event.key.startsWith("Arrow")) action();
    } else if (
      /^\S$/u.test(event.key) &&
      !event.ctrlKey &&
      !event.metaKey &&
      !event.target.matches("input, select")
    ) {
      $("search").focus();
    }
  };

  document.addEventListener("pointerdown", () => (isUsingKeyboard = false));
  // After the pointer has used a control, keys apply to the images again.
  document.addEventListener(
    "change",
    ({ target }) => !isUsingKeyboard && target.matches("select") && target.blur(),
    true,
  );

  function filterClick(event) {
    const button = event.target.closest("button");
    if (event.detail) button?.blur();
    if (button && event.detail > 1) {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  document.addEventListener("click", filterClick, true);
}
