// Choosing a file lights up what made it: in the drawing, as a tree, and among the cells.
// Each of `nodes` has a label, a note, its sources, and for a cell its id.

const OPEN_ROWS = 40;
const READABLE_ZOOM = 0.9;
const ZOOM_STEP = 1.4;

const nodes = JSON.parse(byId("graph")?.textContent ?? "[]");
const drawing = byId("drawing");
const fileButtons = [...document.querySelectorAll("#files button")];
const hint = byId("tree")?.firstChild;
let chosenNode = null;
let bringIntoView = () => {};

function behind(start, follows) {
  const found = new Set([start]);
  for (const node of found) {
    for (const source of nodes[node].sources.filter(follows)) found.add(source.node);
  }
  return found;
}

// A cell that only imported a library had to run, but the files that it read are no inputs.
function ancestry(start) {
  const needed = [...behind(start, () => true)].filter((node) => nodes[node].cell);
  return new Set([...needed, ...behind(start, (source) => !source.import)]);
}

function describe(row, source, remark) {
  const node = nodes[source.node];
  const name = element(node.cell ? "span" : "b", node.label);
  const link = Object.assign(element("a", node.label), { href: `#${node.cell}` });
  row.append(source.relation ?? "", byId(node.cell) ? link : name);
  for (const text of [node.note, remark]) {
    if (text) row.append(element("small", text));
  }
  return row;
}

// Rows are made as their parent opens, since a history can be thousands of cells deep.
function branch(source, tree) {
  const sources = source.import ? [] : nodes[source.node].sources;
  const repeated = tree.seen.has(source.node);
  if (!source.import) tree.seen.add(source.node);
  if (repeated || sources.length === 0) {
    const leaf = Object.assign(element("div"), { className: "leaf" });
    return describe(leaf, source, repeated && sources.length > 0 && "opened elsewhere");
  }
  const fold = element("details");
  const fill = () => {
    if (fold.children.length === 1) fold.append(...sources.map((next) => branch(next, tree)));
    fold.open = true;
  };
  fold.append(describe(element("summary"), source));
  fold.addEventListener("toggle", fill, { once: true });
  tree.closed.push(fill);
  return fold;
}

function makeTree(start) {
  const tree = { seen: new Set(), closed: [] };
  const root = branch({ node: start }, tree);
  while (tree.closed.length > 0 && tree.seen.size < OPEN_ROWS) tree.closed.shift()();
  return root;
}

// The drawing names a node n3, and an edge from it to node 5 n3-n5.
const nodesOf = (shape) => shape.id.match(/\d+/g).map(Number);

function lightUp(lit) {
  if (!drawing) return;
  drawing.classList.toggle("narrowed", lit.size > 0);
  for (const shape of drawing.querySelectorAll(".node, .edge")) {
    shape.classList.toggle(
      "lit",
      nodesOf(shape).every((node) => lit.has(node)),
    );
  }
}

// The box around what is lit, or null.
function litBox() {
  const boxes = [...drawing.querySelectorAll(".node.lit")].map((lit) =>
    lit.getBoundingClientRect(),
  );
  const [x, y] = ["left", "top"].map((side) => Math.min(...boxes.map((box) => box[side])));
  const [right, bottom] = ["right", "bottom"].map((side) =>
    Math.max(...boxes.map((box) => box[side])),
  );
  return boxes.length > 0 ? { x, y, width: right - x, height: bottom - y } : null;
}

function centreOnLit() {
  const [inner, outer] = [litBox(), drawing.getBoundingClientRect()];
  if (!inner) return;
  drawing.scrollLeft += inner.x + inner.width / 2 - outer.x - outer.width / 2;
  drawing.scrollTop += inner.y + inner.height / 2 - outer.y - outer.height / 2;
}

function choose(node) {
  chosenNode = node === chosenNode ? null : node;
  const lit = chosenNode === null ? new Set() : ancestry(node);
  for (const button of fileButtons) button.ariaPressed = Number(button.value) === chosenNode;
  lightUp(lit);
  bringIntoView();
  byId("tree").replaceChildren(chosenNode === null ? hint : makeTree(node));
  if (drawing && chosenNode !== null && !byId(`n${node}`)) {
    byId("tree").prepend(element("small", "This one is not in the drawing."));
  }
  if (chosenNode === null) showOnly(null, "");
  else showOnly(new Set([...lit].map((each) => nodes[each].cell)), nodes[node].label);
}

function makeZoomable(picture) {
  const { width, height } = picture.viewBox.baseVal;
  const fitting = () => Math.min((drawing.clientWidth - 26) / width, 454 / height, 1.2);
  let zoom;
  const setZoom = (wanted) => {
    zoom = Math.min(Math.max(wanted, fitting()), 3);
    Object.assign(picture.style, { width: `${width * zoom}px`, height: `${height * zoom}px` });
    centreOnLit();
  };
  bringIntoView = () => {
    const lit = litBox();
    if (!lit) return;
    const fits = Math.min((drawing.clientWidth - 30) / lit.width, 440 / lit.height);
    setZoom(Math.min(zoom * fits, READABLE_ZOOM));
  };
  setZoom(READABLE_ZOOM);
  byId("zoom").hidden = false;
  byId("zoom-in").addEventListener("click", () => setZoom(zoom * ZOOM_STEP));
  byId("zoom-out").addEventListener("click", () => setZoom(zoom / ZOOM_STEP));
  byId("zoom-fit").addEventListener("click", () => setZoom(0));
}

for (const button of fileButtons) {
  button.addEventListener("click", () => choose(Number(button.value)));
}
byId("chosen").addEventListener("click", () => chosenNode !== null && choose(null));
if (drawing) {
  makeZoomable(drawing.querySelector("svg"));
  drawing.addEventListener("click", (event) => {
    const shape = event.target.closest(".node");
    if (shape) choose(nodesOf(shape)[0]);
  });
}
