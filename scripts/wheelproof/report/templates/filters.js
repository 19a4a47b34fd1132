// The filters live in the address, so that a view can be linked to.
const form = document.getElementById("filters");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function apply() {
  const { gpu, result, q } = Object.fromEntries(new FormData(form));
  for (const row of all(".row")) {
    const named = row.dataset.name.toLowerCase().includes(q.trim().toLowerCase());
    row.hidden = !named || (!!result && row.dataset.result !== result);
  }
  for (const part of all("[data-target]")) {
    const empty = part.matches(".target") && !part.querySelector(".row:not([hidden])");
    part.hidden = empty || (!!gpu && part.dataset.target !== gpu);
  }
  document.getElementById("nothing").hidden = !!document.querySelector(".target:not([hidden])");
}

for (const [name, value] of new URLSearchParams(location.search)) {
  const field = form.elements.namedItem(name);
  if (field) field.value = value;
}
form.addEventListener("input", () => {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${location.pathname}${query.size ? "?" : ""}${query}${location.hash}`);
  apply();
});
form.addEventListener("submit", (event) => event.preventDefault());
form.hidden = false;
apply();
