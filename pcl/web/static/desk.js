// The pages work as plain forms. This adds keyboard shortcuts, and loads entities and sentiment on demand.
"use strict";

const TYPING = "textarea, select, input:not([type=checkbox])";
let sending = false;

// A key press clicks every element whose data-key is that key.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches(TYPING)) {
    const endsNote = event.key === "Enter" && !event.shiftKey && event.target.name === "note";
    if (endsNote) event.preventDefault();
    if (endsNote || event.key === "Escape") event.target.blur();
    return;
  }
  // Ignore auto-repeat, so that holding a key down can't decide on paragraphs that nobody has read.
  if (event.repeat || localStorage.getItem("keys") === "off") return;
  if (event.key !== "?" && document.querySelector("#keys:popover-open")) return;
  for (const element of document.querySelectorAll("[data-key]")) {
    if (element.dataset.key !== event.key.toLowerCase()) continue;
    event.preventDefault();
    if (element.matches(TYPING) || element.dataset.key === "f") element.focus();
    element.click();
  }
});

// Block a second submission until the next page loads, because it would apply to the same paragraph.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sending) return event.preventDefault();
  sending = true;
  setTimeout(() => (sending = false), 5000);
  const button = event.submitter;
  button?.classList.add("pressed");
  if (button?.dataset.busy) button.textContent = button.dataset.busy;
});
addEventListener("pageshow", () => (sending = false));

for (const details of document.querySelectorAll("details[data-load]")) {
  details.addEventListener("toggle", async () => {
    if (!details.open) return;
    const place = details.querySelector("div");
    const response = await fetch(details.dataset.load, { redirect: "error" }).catch(() => null);
    if (response?.ok) place.innerHTML = await response.text(); // the server has escaped it
    else place.textContent = "These could not be loaded. Reload the page and try again.";
  });
}

const useKeys = document.getElementById("use-keys");
if (useKeys) {
  useKeys.checked = localStorage.getItem("keys") !== "off";
  useKeys.addEventListener("change", () => localStorage.setItem("keys", useKeys.checked ? "on" : "off"));
}

document.getElementById("paragraph")?.scrollIntoView({ block: "nearest" });
