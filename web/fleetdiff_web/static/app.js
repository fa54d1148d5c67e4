// Comfort only: every page works without this file.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];

for (const element of all("[data-with-script]")) element.hidden = false;
for (const element of all("[data-without-script]")) element.hidden = true;

function move(step) {
  const stops = all("main [data-stop]").filter((stop) => stop.checkVisibility());
  const here = stops.indexOf(document.activeElement);
  const next = stops[here < 0 ? 0 : Math.max(0, Math.min(stops.length - 1, here + step))];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

function search() {
  const field = document.querySelector("main input[type=search]") ?? document.querySelector("input[type=search]");
  field?.focus();
  field?.select();
}

const keys = {
  "/": search,
  j: () => move(1),
  k: () => move(-1),
  "?": () => document.getElementById("keys").showModal(),
};

function closeMenus(clicked) {
  const open = all("details.menu[open]").filter((menu) => !menu.contains(clicked ?? null));
  for (const menu of open) menu.open = false;
  return open[0];
}

// In a closed list, each arrow or letter is a change. That is only browsing, so the filter waits for Enter or Apply.
let isBrowsing = false;
function browse({ key, target }) {
  if (key === "Enter" && target.form.dataset.changed) return target.form.requestSubmit();
  isBrowsing = true;
  setTimeout(() => (isBrowsing = false), 100);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") closeMenus()?.querySelector("summary").focus();
  if (event.target.matches(".filters select")) browse(event);
  if (event.target.closest("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
  } else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
});

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Pages served over plain HTTP have no clipboard API.
    const field = Object.assign(document.createElement("textarea"), { value: text, className: "unseen" });
    document.body.append(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    return copied;
  }
}

document.addEventListener("click", async ({ target }) => {
  closeMenus(target);
  if (target.closest("[data-keys]")) keys["?"]();
  target.closest(".cut")?.classList.add("open");
  const button = target.closest("[data-copy]");
  if (!button) return;
  const label = (button.dataset.label ??= button.textContent);
  const copied = await copy(document.getElementById(button.dataset.copy).textContent);
  button.textContent = copied ? "Copied" : "Could not copy";
  setTimeout(() => (button.textContent = label), 1500);
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".filters select")) return;
  if (!isBrowsing) return target.form.requestSubmit();
  target.form.dataset.changed = "yes";
  for (const apply of target.form.querySelectorAll("[data-without-script]")) apply.hidden = false;
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.dataset.sent || (question && !confirm(question))) return event.preventDefault();
  if (form.method !== "post") return;
  // The service carries a form out once anyway; this keeps the first answer, which may hold a new token.
  form.dataset.sent = "yes";
  setTimeout(() => delete form.dataset.sent, 5000);
});

// Fields left empty stay out of permalinks.
for (const form of all("form.filters")) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  });
}
