// Keeps a draft through Back, a reload, a lost connection and an ended session, and checks it in place.
// The draft stays in this tab's session storage. Every page loads this script, so that the draft is erased
// when its writer signs out or someone else signs in.
"use strict";

(() => {
  const user = document.currentScript.dataset.user;
  const form = document.querySelector("form.draft");
  const results = document.getElementById("results");
  let running = null;

  // Storage throws if the browser blocks it or it is full. The check must work without it.
  function load() {
    try { return JSON.parse(sessionStorage.getItem("draft")); } catch { return null; }
  }

  function erase() {
    try { sessionStorage.removeItem("draft"); } catch {}
  }

  function save(checked) {
    const kept = { user, title: form.elements.title.value, draft: form.elements.draft.value, checked };
    try { sessionStorage.setItem("draft", JSON.stringify(kept)); } catch { erase(); }
  }

  function showFailure(message, link) {
    const notice = Object.assign(document.createElement("p"), { className: "notice", role: "alert" });
    notice.append(`${message} Your draft is kept. `, link ?? "");
    results.replaceChildren(notice);
  }

  async function showResponse(response) {
    if (response.type === "opaqueredirect" || response.status === 401) {
      const link = Object.assign(document.createElement("a"), { href: "/sign-in?next=/check" });
      link.append("Sign in again");
      return showFailure("Your session has ended.", link);
    }
    if (response.status === 413) return showFailure("The draft is too long. Check it in parts.");
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const found = page.getElementById("results");
    if (found) results.replaceChildren(...found.childNodes);
    else showFailure("The desk could not check it. Try again.");
  }

  async function check() {
    running?.abort();
    const { signal } = (running = new AbortController());
    const button = form.querySelector("button");
    button.dataset.idle ??= button.textContent;
    button.textContent = button.dataset.busy;
    results.ariaBusy = "true";
    const serialize = () => String(new URLSearchParams(new FormData(form)));
    const sent = serialize();
    try {
      const body = new URLSearchParams(sent);
      await showResponse(await fetch(form.action, { method: "POST", body, redirect: "manual", signal }));
    } catch {
      if (signal.aborted) return;
      showFailure("The desk can't be reached. Try again when you are back online.");
    }
    button.textContent = button.dataset.idle;
    results.ariaBusy = "false";
    results.classList.toggle("is-outdated", serialize() !== sent);
  }

  if (user && load()?.user !== user) erase();
  document.querySelector("form[action='/sign-out']")?.addEventListener("submit", erase);
  if (!form) return;

  // A page from the browser's back-forward cache may show the draft of someone who has signed out since.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  form.addEventListener("input", () => {
    save(false);
    results.classList.add("is-outdated");
  });
  form.addEventListener("submit", async (event) => {
    save(true);
    event.preventDefault();
    event.stopPropagation();
    await check();
    const { top } = results.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) results.scrollIntoView();
    if (document.activeElement.matches("button")) results.focus({ preventScroll: true });
  });

  const saved = load();
  if (saved && !form.elements.draft.value && !form.elements.title.value) {
    form.elements.title.value = saved.title;
    form.elements.draft.value = saved.draft;
    if (saved.checked) check();
  }
})();
