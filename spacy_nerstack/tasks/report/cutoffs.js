// From a wanted precision or recall to the cutoff that gives it. A point is [cutoff, P, R, F1].
const wanted = document.getElementById("wanted");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// Of the points that reach the goal, the best in the other measure; failing that, the nearest.
function choose(points, measure, goal) {
  const [own, other] = measure === "precision" ? [1, 2] : [2, 1];
  const reaching = points.filter((point) => point[own] >= goal - 1e-9);
  const [first, second] = reaching.length ? [other, own] : [own, other];
  const ranked = [...(reaching.length ? reaching : points)].sort((a, b) => b[first] - a[first] || b[second] - a[second]);
  return [ranked[0], reaching.length > 0];
}

function setting({ component, has_threshold }, cutoff) {
  if (component === null) return `[e for e in doc.ents if e._.confidence is None or e._.confidence >= ${cutoff}]`;
  const values = `"cutoff": ${cutoff}${has_threshold ? ', "threshold": 0.0' : ""}`;
  return `spacy.load(model, config={"components": {${JSON.stringify(component)}: {${values}}}})`;
}

function answer() {
  const { measure, percent: goal } = wanted.elements;
  for (const box of document.querySelectorAll(".answer")) {
    const curve = data.curves[box.dataset.system];
    const [[value, precision, recall, f1], reaches] = choose(curve.points, measure.value, goal.value / 100);
    const cutoff = value.toFixed(3);
    box.querySelector("output").value = `${reaches ? "" : "no cutoff reaches that. At best, "}cutoff ${cutoff} ` +
      `gives precision ${percent(precision)}, recall ${percent(recall)} and F1 ${(100 * f1).toFixed(1)}.`;
    box.querySelector("pre").textContent = setting(curve, cutoff);
  }
}

wanted.addEventListener("input", answer);
wanted.addEventListener("submit", (event) => event.preventDefault());
addEventListener("pageshow", answer);
answer();
