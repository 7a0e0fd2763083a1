const PAGE = 50;
const form = document.getElementById("filters");
const more = document.getElementById("more");
const fold = (text) => text.normalize("NFC").toLowerCase();

function sentenceOf(row) {
  const parts = [...row.querySelector(".entities").childNodes];
  return fold(parts.map((part) => (part.firstChild ?? part).textContent).join(""));
}

const rows = [...document.querySelectorAll("#mistakes li")].map((row) => ({
  element: row,
  system: row.dataset.system,
  kind: row.dataset.kind,
  labels: row.dataset.labels.split(" "),
  text: sentenceOf(row),
}));
let limit = PAGE;

function show(newLimit) {
  limit = newLimit;
  const { system, kind, label, text, status } = form.elements;
  const query = fold(text.value.trim());
  let matches = 0;
  for (const row of rows) {
    const fits =
      row.system === system.value &&
      (!kind.value || row.kind === kind.value) &&
      (!label.value || row.labels.includes(label.value)) &&
      row.text.includes(query);
    matches += fits;
    row.element.hidden = !fits || matches > limit;
  }
  status.value = `${Math.min(matches, limit)} of ${matches} shown`;
  more.hidden = matches <= limit;
}

form.addEventListener("input", () => show(PAGE));
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => show(limit + 4 * PAGE));
// A browser may restore the filters after a reload.
window.addEventListener("pageshow", () => show(PAGE));
show(PAGE);
