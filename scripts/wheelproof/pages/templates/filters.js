// The filters and the open cell live in the address, so that a view can be linked and Back works.
const form = document.getElementById("filters");
const all = (selector) => [...document.querySelectorAll(selector)];
const cards = new Map(all(".card").map((card) => [card.dataset.target, card]));
let usesKeys = false;
let typedIn = null;

function applyFilters() {
  const gpu = form.elements.gpu.selectedOptions[0].dataset.gpu;
  const result = form.elements.result.value;
  const wanted = form.elements.q.value.toLowerCase().split(/[\s,]+/);
  const fits = ({ target, name, words = "" }) => {
    const text = `${name} ${words} ${cards.get(target).dataset.words}`.toLowerCase();
    const joined = text.replaceAll(" ", ""); // So that "7800XT" is found too.
    return (!gpu || target === gpu) && wanted.every((word) => joined.includes(word));
  };
  for (const card of cards.values()) {
    card.hidden = gpu ? card.dataset.target !== gpu : "untested" in card.dataset;
  }
  for (const row of all(".row")) {
    row.hidden = !fits(row.dataset) || (result !== "" && !row.dataset.result.split(" ").includes(result));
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

function linkedElement() {
  return document.getElementById(location.hash.slice(1));
}

// Opens the row or cell that the address names. Filters that would hide it are dropped.
function showLinked() {
  const linked = linkedElement();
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

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > form.getBoundingClientRect().bottom && top < innerHeight;
}

function showCard(card) {
  const { top } = card.getBoundingClientRect();
  if (top < form.getBoundingClientRect().bottom || top > innerHeight / 1.5) card.scrollIntoView();
}

form.addEventListener("input", ({ target: field }) => {
  const seesRows = () => all(".row:not([hidden])").some(isInView);
  const sawRows = seesRows();
  applyFilters();
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  // A link to a hidden row would undo the filter when the page is loaded again.
  const hash = linkedElement()?.closest(".row")?.hidden ? "" : location.hash;
  const address = location.pathname + (query && `?${query}`) + hash;
  // What is typed into a field is one step back, however many keys it takes.
  if (field === typedIn) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  typedIn = usesKeys || field === form.elements.q ? field : null;
  const gpu = field.selectedOptions?.[0].dataset.gpu;
  if (gpu) showCard(cards.get(gpu));
  else if (sawRows && !seesRows()) document.getElementById("matrix").scrollIntoView();
});
form.addEventListener("keydown", () => (usesKeys = true));
for (const event of ["pointerdown", "focusout"]) {
  form.addEventListener(event, () => {
    usesKeys = false;
    typedIn = null;
  });
}
form.addEventListener("submit", (event) => event.preventDefault());
for (const summary of all(".row summary")) {
  summary.addEventListener("click", () => {
    const isClosing = summary.parentElement.open;
    const hash = isClosing ? "" : `#${summary.id || summary.closest(".row").id}`;
    history.replaceState(null, "", location.pathname + location.search + hash);
  });
}
addEventListener("popstate", () => {
  typedIn = null;
  readFilters();
  showLinked();
});
form.hidden = false;
readFilters();
showLinked();
