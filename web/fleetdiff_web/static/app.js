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

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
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
  if (target.matches(".filters select")) target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Fields left empty stay out of permalinks.
for (const form of all("form.filters")) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  });
}
