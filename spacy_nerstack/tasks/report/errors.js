// The list of errors: its filters, which live in the address, and the drawing of each error.
const PAGE = 50;
const COLOURS = ["#bfe3f5", "#ffd9a8", "#c9ecc3", "#e3d0f7", "#fbc9cf", "#f5efa6", "#b9ece4", "#ddd6cc"];
const filters = document.getElementById("filters");
const list = document.getElementById("mistakes");
const more = document.getElementById("more");
const phone = matchMedia("screen and (max-width: 40rem)");
let matches = [];

// Spaces do not count, since files of tokens do not say where the writer had them.
const fold = (text) => text.normalize("NFC").toLowerCase().replace(/\s/g, "");
const has = (spans, wanted) => !wanted || spans.some(([, , label]) => label === wanted);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The sentence is plain text around one highlight, so that it reads in its own order.
function sentence(letters, dir, start, end, reach) {
  let before = letters.slice(Math.max(start - reach, 0), start).join("");
  let after = letters.slice(end, end + reach).join("");
  const cutBefore = start > reach, cutAfter = end + reach < letters.length;
  if (cutBefore) before = before.replace(/^\S{0,15}\s/u, "");
  if (cutAfter) after = after.replace(/\s\S{0,15}$/u, "");
  const onclick = () => drawn.replaceWith(sentence(letters, dir, start, end, Infinity));
  const rest = (isCut) => (isCut ? element("button", { title: "Show the whole sentence", onclick }, "…") : "");
  const place = element("mark", {}, letters.slice(start, end).join(""));
  const drawn = element("p", { className: "sentence", dir }, rest(cutBefore), before, place, after, rest(cutAfter));
  return drawn;
}

function reading(name, spans, letters, dir) {
  const entities = spans.map(([start, end, label]) => {
    const text = element("bdi", {}, letters.slice(start, end).join(""));
    const mark = element("mark", {}, text, element("b", {}, label));
    mark.style.background = COLOURS[data.labels.indexOf(label) % COLOURS.length];
    return mark;
  });
  const said = element("dd", { dir }, ...(entities.length ? entities : ["–"]));
  return element("div", {}, element("dt", {}, name), said);
}

function draw(error) {
  const { text, dir } = data.passages[error.passage];
  const letters = Array.from(text), spans = [...error.gold, ...error.predicted];
  const start = Math.min(...spans.map((span) => span[0])), end = Math.max(...spans.map((span) => span[1]));
  const confidence = error.confidence === null ? "" : ` ${error.confidence.toFixed(3)}`;
  return element("li", {},
    element("p", { className: "about" }, element("strong", {}, error.kind), confidence, element("cite", {}, error.source)),
    sentence(letters, dir, start, end, phone.matches ? 30 : 140),
    element("dl", {}, reading("gold", error.gold, letters, dir), reading("model", error.predicted, letters, dir)));
}

function showMore(count) {
  list.append(...matches.slice(list.children.length, list.children.length + count).map(draw));
  const [shown, all] = [list.children.length, matches.length].map((n) => n.toLocaleString("en"));
  document.getElementById("status").value = `${shown} of ${all} shown.`;
  more.hidden = list.children.length === matches.length;
}

function applyFilters() {
  const { model, kind, gold, predicted, label, text } = filters.elements;
  const query = fold(text.value);
  const holds = (passage) => (passage.folded ??= fold(passage.text)).includes(query);
  matches = data.errors[model.selectedIndex].filter((error) =>
    (!kind.value || error.kind === kind.value) &&
    has(error.gold, gold.value) &&
    has(error.predicted, predicted.value) &&
    (has(error.gold, label.value) || has(error.predicted, label.value)) &&
    (!query || holds(data.passages[error.passage]) || fold(error.source).includes(query)));
  document.getElementById("order")?.toggleAttribute("hidden", !data.curves[model.selectedIndex]);
  list.replaceChildren();
  showMore(PAGE);
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  // An address without a model is a section's, and leaves the filters as they are.
  if (given.has("model")) {
    for (const field of filters.elements) {
      field.value = given.get(field.name) ?? "";
      if (field.selectedIndex < 0) field.selectedIndex = 0;
    }
  }
  applyFilters();
  if (given.has("model")) filters.scrollIntoView();
}

filters.addEventListener("input", () => {
  const chosen = [...new FormData(filters)].filter(([, value]) => value);
  applyFilters();
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
});
// A link to the address that is already open changes nothing, so the browser would stay put.
document.addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash === location.hash) readAddress();
});
filters.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => showMore(4 * PAGE));
phone.addEventListener("change", () => list.replaceChildren(...matches.slice(0, list.children.length).map(draw)));
addEventListener("hashchange", readAddress);
addEventListener("pageshow", readAddress);
applyFilters();
