// Asks the user to confirm a command, such as an approval, and then sends it with the revision and the step that the dialog showed.
import { fetchWithToken } from "./api.js";

const toastMilliseconds = 8000;

const byId = (id) => document.getElementById(id);
const dialog = byId("confirm");
const confirmButton = byId("confirm-button");
const cancelButton = byId("cancel-button");

// pendingCommand is a copy of the clicked button's data attributes, so page updates cannot change it while the dialog is open.
let pendingCommand;
let toastTimer;

export function confirmCommand(button) {
  pendingCommand = { ...button.dataset };
  for (const field of ["question", "detail", "rollout", "revision", "step"]) {
    byId(`confirm-${field}`).textContent = pendingCommand[field];
  }
  byId("command-error").textContent = "";
  cancelButton.textContent = "Cancel";
  Object.assign(confirmButton, { textContent: pendingCommand.label, className: button.className, disabled: false });
  dialog.showModal();
  confirmButton.focus();
}

async function sendCommand({ rollout, command, revision, step, to }) {
  try {
    const body = JSON.stringify({ action: command, revision, step: Number(step), to });
    const response = await fetchWithToken(`/api/commands/${rollout}`, { method: "POST", body });
    return { succeeded: response.ok, message: await response.text() };
  } catch {
    return { succeeded: false, message: "The dashboard does not answer, so it is not known whether this was done." };
  }
}

function showToast(text, className) {
  Object.assign(byId("toast"), { textContent: text, className });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), toastMilliseconds);
}

// Ignore key repeats. Otherwise, holding Enter down on a command button would open the dialog and confirm it too.
confirmButton.addEventListener("keydown", (event) => {
  if (event.repeat) event.preventDefault();
});

confirmButton.addEventListener("click", async () => {
  const command = pendingCommand;
  confirmButton.disabled = true;
  cancelButton.textContent = "Close";
  cancelButton.focus();
  const { succeeded, message } = await sendCommand(command);

  // While the request ran, the user may have closed the dialog or opened it for another command. The result then goes in a toast.
  const dialogShowsCommand = dialog.open && command === pendingCommand;
  if (dialogShowsCommand && !succeeded) {
    byId("command-error").textContent = message;
    return;
  }
  if (dialogShowsCommand) dialog.close();
  showToast(message, succeeded ? "" : "error");
});
