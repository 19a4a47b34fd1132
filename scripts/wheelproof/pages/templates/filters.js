// The filters and the open cell live in the address, so that a view can be linked and Back works.
const form = document.getElementById("filters");
const all = (selector) => [...document.querySelectorAll(selector)];
let isTyping = false;

function applyFilters() {
  const gpu = form.elements.gpu.selectedOptions[0].dataset.gpu;
  const result = form.elements.result.value;
  const words = form.elements.q.value.trim().toLowerCase();
  const fits = ({ target, name }) => (!gpu || target === gpu) && name.toLowerCase().includes(words);
  for (const card of all(".card")) {
    card.hidden = gpu ? card.dataset.target !== gpu : "untested" in card.dataset;
  }
  for (const row of all(".row")) {
    row.hidden = !fits(row.dataset) || (result !== "" && row.dataset.result !== result);
  }
  for (const target of all(".target")) target.hidden = !target.querySelector(".row:not([hidden])");
  const shown = all(".row:not([hidden])");
  for (const figure of all("figure")) {
    const { target, name } = figure.dataset;
    const hasRow = shown.some((row) => row.dataset.target === target && row.dataset.name === name);
    figure.hidden = !fits(figure.dataset) || (result !== "" && !hasRow);
  }
  document.getElementById("nothing").hidden = shown.length > 0;
  document.getElementById("no-figures").hidden = all("figure:not([hidden])").length > 0;
  document.getElementById("count").textContent = `${shown.length} of ${all(".row").length} rows`;
}

function readFilters() {
  const query = new URLSearchParams(location.search);
  for (const field of form.elements) {
    field.value = query.get(field.name) ?? "";
    if (field.selectedIndex === -1) field.value = "";
  }
  applyFilters();
}

// Opens the row or cell that the address names. Filters that would hide it are dropped.
function showLinked() {
  const linked = document.getElementById(location.hash.slice(1));
  const row = linked?.closest(".row");
  if (!row) return;
  if (row.hidden) {
    history.replaceState(null, "", location.pathname + location.hash);
    readFilters();
  }
  const summary = linked === row ? row.querySelector("summary") : linked;
  summary.parentElement.open = true;
  summary.focus({ preventScroll: true });
  row.scrollIntoView();
}

form.addEventListener("input", (event) => {
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  const address = query ? `?${query}` : location.pathname;
  // A typed word is one step back, however many letters it has.
  const isText = event.target === form.elements.q;
  if (isText && isTyping) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  isTyping = isText;
  applyFilters();
});
form.addEventListener("focusout", () => (isTyping = false));
form.addEventListener("submit", (event) => event.preventDefault());
for (const summary of all(".row summary")) {
  summary.addEventListener("click", () => {
    const isClosing = summary.parentElement.open;
    const hash = isClosing ? "" : `#${summary.id || summary.closest(".row").id}`;
    history.replaceState(null, "", location.pathname + location.search + hash);
  });
}
addEventListener("popstate", () => {
  isTyping = false;
  readFilters();
  showLinked();
});
form.hidden = false;
readFilters();
showLinked();
