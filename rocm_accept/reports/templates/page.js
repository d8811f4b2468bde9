for (const table of document.querySelectorAll("table.sortable")) {
  const heads = [...table.tHead.rows[0].cells];
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    button.addEventListener("click", () => {
      const numeric = head.classList.contains("num");
      const was = head.getAttribute("aria-sort");
      const down = was ? was === "ascending" : numeric;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", down ? "descending" : "ascending");
      const text = (row) => row.cells[column].dataset.sort ?? row.cells[column].textContent;
      const keyed = [...table.tBodies[0].rows].map((row) => {
        const key = numeric ? parseFloat(text(row).replaceAll(",", "")) : text(row);
        return { row, key, blank: Number.isNaN(key) };
      });
      const order = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
      keyed.sort((a, b) => a.blank - b.blank || (down ? -1 : 1) * order(a.key, b.key));
      table.tBodies[0].append(...keyed.map(({ row }) => row));
    });
  });
}

for (const box of document.querySelectorAll("input.filter")) {
  const table = box.nextElementSibling.querySelector("table");
  const parts = table.tBodies.length > 1 ? table.tBodies : table.tBodies[0].rows;
  box.hidden = false;
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const part of parts) {
      const text = part.textContent.toLowerCase();
      part.hidden = !words.every((word) => text.includes(word));
    }
  });
}

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open], .long)");
  folded.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
