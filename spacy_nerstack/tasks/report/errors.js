// The list of errors: its filters, which live in the address, and the drawing of each error.
const PAGE = 50;
const COLOURS = ["#bfe3f5", "#ffd9a8", "#c9ecc3", "#e3d0f7", "#fbc9cf", "#f5efa6", "#b9ece4", "#ddd6cc"];
const filters = document.getElementById("filters");
const list = document.getElementById("mistakes");
const more = document.getElementById("more");
const phone = matchMedia("screen and (max-width: 40rem)");
const sections = [...document.querySelectorAll("nav a")].map((link) => [link, link.hash.slice(1)]);
const chosen = () => new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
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
  const onclick = () => {
    drawn.parentElement.focus({ preventScroll: true }); // The button is about to go.
    drawn.replaceWith(sentence(letters, dir, start, end, Infinity));
  };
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
  return element("li", { tabIndex: -1 },
    element("p", { className: "about" }, element("strong", {}, error.kind), confidence, element("cite", {}, error.source)),
    sentence(letters, dir, start, end, phone.matches ? 30 : 140),
    element("dl", {}, reading("gold", error.gold, letters, dir), error.kinds ? "" : reading("model", error.predicted, letters, dir)));
}

function showMore(count) {
  list.append(...matches.slice(list.children.length, list.children.length + count).map(draw));
  const [shown, all] = [list.children.length, matches.length].map((n) => n.toLocaleString("en"));
  document.getElementById("status").value = `${shown} of ${all} shown.`;
  more.hidden = list.children.length === matches.length;
}

function applyFilters() {
  const { model, kind, gold, predicted, label, text, source } = filters.elements;
  const query = fold(text.value), place = fold(source.value);
  const holds = (passage) => (passage.folded ??= fold(passage.text)).includes(query);
  matches = (kind.value.startsWith("readable") ? data.leaks : data.errors)[model.selectedIndex].filter((error) =>
    (!kind.value || (error.kinds ?? [error.kind]).includes(kind.value)) &&
    has(error.gold, gold.value) &&
    has(error.predicted, predicted.value) &&
    (has(error.gold, label.value) || has(error.predicted, label.value)) &&
    (!query || holds(data.passages[error.passage])) &&
    (!place || fold(error.source).includes(place)));
  document.getElementById("order")?.toggleAttribute("hidden", !data.curves[model.selectedIndex]);
  list.replaceChildren();
  showMore(PAGE);
  // Links to sections carry the filters, so that reloading and going back keep them.
  const isFiltered = model.selectedIndex || chosen().size > 1;
  for (const [link, section] of sections) link.hash = isFiltered ? `${chosen()}&section=${section}` : section;
}

function readAddress() {
  const address = location.hash.slice(1), given = new URLSearchParams(address);
  for (const field of filters.elements) {
    field.value = given.get(field.name) ?? "";
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  applyFilters();
  const target = document.getElementById(given.get("section") ?? (given.has("model") ? "filters" : address));
  if (target) {
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  }
}

filters.addEventListener("input", () => {
  applyFilters();
  history.replaceState(null, "", `#${chosen()}`);
});
// A link to the address that is already open changes nothing, so the browser would stay put.
document.addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash === location.hash) readAddress();
});
filters.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => {
  const firstNew = list.children.length;
  showMore(4 * PAGE);
  list.children[firstNew].focus();
});
phone.addEventListener("change", () => list.replaceChildren(...matches.slice(0, list.children.length).map(draw)));
addEventListener("hashchange", readAddress);
addEventListener("pageshow", readAddress);
applyFilters();
