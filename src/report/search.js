// Narrows the cells by words, by state, and to those behind a chosen file.

const MARK_LIMIT = 500;
const SEARCHED = ".source, .outputs, .paths, .state, .label";

const cells = [...document.querySelectorAll("article")];
const charts = [...document.querySelectorAll(".chart svg")];
const searchable = new Map();
let onlyCells = null;

function textOf(cell) {
  if (!searchable.has(cell)) {
    const texts = [...cell.querySelectorAll(SEARCHED)].map((part) => part.textContent);
    for (const holder of cell.querySelectorAll(".recorded")) {
      texts.push(visibleText(parseInertly(holder.dataset.html.replaceAll("<", " <"))));
    }
    searchable.set(cell, texts.join("\n").toLowerCase());
  }
  return searchable.get(cell);
}

function holds(cell, word) {
  return textOf(cell).includes(word) || (word.startsWith("c-") && cell.id.startsWith(word));
}

function* occurrences(shown, words) {
  const pattern = new RegExp(words.map((word) => word.replace(/\W/g, "\\$&")).join("|"), "gi");
  for (const cell of shown) {
    const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      for (const match of node.data.matchAll(pattern)) {
        yield new StaticRange({
          startContainer: node,
          startOffset: match.index,
          endContainer: node,
          endOffset: match.index + match[0].length,
        });
      }
    }
  }
}

function markWords(shown, words) {
  if (!CSS.highlights) return;
  const marks = new Highlight();
  for (const range of words.length ? occurrences(shown, words) : []) {
    if (marks.add(range).size === MARK_LIMIT) break;
  }
  CSS.highlights.set("found", marks);
}

function applyFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const problems = byId("problems").checked;
  cells.forEach((cell, position) => {
    cell.hidden =
      (problems && cell.classList.contains("good")) ||
      (onlyCells !== null && !onlyCells.has(cell.id)) ||
      !words.every((word) => holds(cell, word));
    for (const chart of charts) chart.childNodes[position].classList.toggle("faded", cell.hidden);
  });
  const shown = cells.filter((cell) => !cell.hidden);
  const narrowed = shown.length < cells.length;
  byId("cells").classList.toggle("narrowed", narrowed);
  document.body.classList.toggle("searching", words.length > 0 || problems);
  byId("count").textContent = narrowed ? `${shown.length} of ${cells.length} cells` : "";
  byId("nothing").hidden = shown.length > 0;
  markWords(shown, words);
}

// A chosen file and a search each lift the other, or one would hide what the other found.
function showOnly(cellIds, reason) {
  if (cellIds !== null) byId("search").value = "";
  onlyCells = cellIds;
  byId("chosen").hidden = cellIds === null;
  byId("chosen").textContent = reason;
  applyFilters();
}

function filterAndShow() {
  if (byId("search").value.trim() !== "" && onlyCells !== null) byId("chosen").click();
  applyFilters();
  // In a narrow window the cells come right below the search box, which must stay in view.
  if (byId("overview").offsetHeight > 0) byId("cells").scrollIntoView();
}

// A link to a cell must lead somewhere, so it lifts the filters that hide that cell.
function revealTarget(event) {
  const target = byId(event.target.closest("a")?.getAttribute("href")?.slice(1));
  if (!target?.hidden) return;
  byId("search").value = "";
  byId("problems").checked = false;
  byId("chosen").click();
}

byId("inert").remove();
byId("controls").hidden = false;
byId("search").addEventListener("input", filterAndShow);
byId("problems").addEventListener("change", filterAndShow);
byId("chosen").addEventListener("click", () => showOnly(null, ""));
document.addEventListener("click", revealTarget);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
