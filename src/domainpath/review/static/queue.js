// Requests that change the state are sent one at a time, in the order of the events that caused them.

import { $, showError } from "./dom.js";

let queue = Promise.resolve();
let pendingCount = 0;

export const isIdle = () => pendingCount === 0;

export function enqueue(task, onError = (error) => showError(error.message)) {
  pendingCount++;
  queue = queue
    .then(task)
    .catch(onError)
    .finally(() => pendingCount--);
}

// Input is blocked from now until `task` ends: it would apply to images that the user has not seen yet.
export function enqueueBlocking(message, task) {
  const block = () => {
    $("busy-message").textContent = message;
    if (!$("busy").open) $("busy").showModal();
  };
  block();
  enqueue(async () => {
    block();
    await task().finally(() => $("busy").close());
  });
}
