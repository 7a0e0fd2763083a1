// From a wanted precision or recall to the cutoff that gives it. A point is [cutoff, P, R, F1].
const wanted = document.getElementById("wanted");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// Of the points that reach the goal as the page rounds it, the best in the other measure.
// Failing that, the best of those within a point of the highest.
function choose(points, measure, goal) {
  const [own, other] = measure === "precision" ? [1, 2] : [2, 1];
  const reaching = points.filter((point) => parseFloat(percent(point[own])) >= goal);
  const highest = Math.max(...points.map((point) => point[own]));
  const fitting = reaching.length ? reaching : points.filter((point) => point[own] >= highest - 0.01);
  return [fitting.toSorted((a, b) => b[other] - a[other] || b[own] - a[own])[0], reaching.length > 0];
}

function setting({ component, has_threshold }, cutoff) {
  if (component === null) return `[e for e in doc.ents if e._.confidence is None or e._.confidence >= ${cutoff}]`;
  const values = `"cutoff": ${cutoff}${has_threshold ? ', "threshold": 0.0' : ""}`;
  return `spacy.load(model, config={"components": {${JSON.stringify(component)}: {${values}}}})`;
}

function answer() {
  const { measure, percent: goal } = wanted.elements;
  for (const box of document.querySelectorAll(".answer")) {
    const curve = data.curves[box.dataset.system], output = box.querySelector("output"), code = box.querySelector("pre");
    const points = [...curve.points, [null, ...data.saved[box.dataset.system]]];
    const [[value, precision, recall, f1], reaches] = choose(points, measure.value, goal.valueAsNumber);
    const isAsked = goal.value !== "" && goal.validity.valid, cutoff = value?.toFixed(3);
    output.value = !isAsked ? "type a percentage from 0 to 100." :
      `${reaches ? "" : "no cutoff reaches that. At best, "}${cutoff ? `cutoff ${cutoff}` : "the model as saved"} ` +
      `gives precision ${percent(precision)}, recall ${percent(recall)} and F1 ${(100 * f1).toFixed(1)}.`;
    code.textContent = isAsked && cutoff ? setting(curve, cutoff) : "";
  }
}

wanted.addEventListener("input", answer);
wanted.addEventListener("submit", (event) => event.preventDefault());
addEventListener("pageshow", answer);
answer();
