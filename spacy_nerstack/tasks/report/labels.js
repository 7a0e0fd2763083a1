// Sorting the table of labels. With several models, the first one's figures decide.
const labelTable = document.querySelector("#labels table");

for (const button of labelTable.querySelectorAll("thead button")) {
  const head = button.parentElement;
  button.addEventListener("click", () => {
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    for (const other of head.parentElement.cells) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    const text = (body) => body.rows[0].cells[head.cellIndex].textContent;
    const value = (body) => parseFloat(text(body).replaceAll(",", ""));
    // A label without a score comes last either way.
    const order = (a, b) => head.cellIndex
      ? isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0
      : sign * text(a).localeCompare(text(b));
    labelTable.append(...[...labelTable.tBodies].sort(order));
  });
}
