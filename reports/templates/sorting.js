for (const heading of document.querySelectorAll("#grid thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  button.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const order = new Intl.Collator("en", { numeric: true });
    const rows = Array.from(body.rows, (row) => {
      const cell = row.cells[heading.cellIndex];
      return [cell.dataset.key ?? cell.textContent, row];
    });
    // Rows without a value stay last.
    rows.sort(([a], [b]) => !a - !b || sign * order.compare(a, b));
    body.replaceChildren();
    for (const [, row] of rows) body.append(row);
  });
}
