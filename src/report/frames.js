// Recorded HTML goes into a sandboxed frame once it nears the screen. The sandbox stops scripts,
// the page's policy stops requests, and what could open a connection despite both is removed.
"use strict";

const REMOVED = "script, link, meta, base, iframe, frame, object, embed, template, animate, set";
const FRAME_START = `<!DOCTYPE html><style>
  html { background: #fff; color: #1d2430; font: 13px/1.45 system-ui, sans-serif; }
  body { margin: 0; padding: 4px; display: flow-root; }
  table { border: 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
  th, td { border: 0; padding: 3px 10px; text-align: right; }
  thead { border-bottom: 1px solid #8b95a3; }
  tbody tr:nth-child(odd) { background: #f4f6f8; }
  img { max-width: 100%; }
</style><body>`;

function parseInertly(html) {
  return new DOMParser().parseFromString(`<!DOCTYPE html><body>${html}`, "text/html").body;
}

function disarm(body) {
  for (const element of body.querySelectorAll(REMOVED)) element.remove();
  for (const link of body.querySelectorAll("a, area")) {
    for (const name of ["href", "xlink:href"]) link.removeAttribute(name);
  }
  for (const form of body.querySelectorAll("form")) form.replaceWith(...form.childNodes);
  return body;
}

// Markup can parse differently once it has been written out, so repeat until it no longer does.
function stableBody(html) {
  for (let round = 0; round < 4; round++) {
    const body = disarm(parseInertly(html));
    if (body.innerHTML === html) return body;
    html = body.innerHTML;
  }
  return null;
}

function showsAnything(body) {
  const copy = body.cloneNode(true);
  for (const style of copy.querySelectorAll("style")) style.remove();
  return copy.textContent.trim() !== "" || copy.querySelector("img, svg") !== null;
}

function fitToContent(frame) {
  const root = frame.contentDocument?.documentElement;
  if (!root) return; // the report is itself in a sandbox; the reader can drag the frame's corner
  const fit = () => {
    const scrollbar = frame.clientHeight - root.clientHeight;
    frame.style.height = `${root.offsetHeight + scrollbar + 1}px`;
  };
  new ResizeObserver(fit).observe(frame.parentElement);
}

function showRecorded(holder) {
  const body = stableBody(holder.dataset.html);
  if (body && showsAnything(body)) {
    const frame = document.createElement("iframe");
    frame.title = "Recorded output";
    frame.sandbox = "allow-same-origin"; // to measure it; without allow-scripts nothing runs
    frame.srcdoc = FRAME_START + body.innerHTML;
    frame.addEventListener("load", () => fitToContent(frame));
    holder.classList.add("framed");
    holder.append(frame);
  }
  if (/<script/i.test(holder.dataset.html)) {
    const note = document.createElement("p");
    note.className = "note";
    note.textContent = "This output has scripts, which do not run in a report.";
    holder.append(note);
  }
}

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      nearScreen.unobserve(target);
      target.querySelectorAll(".recorded").forEach(showRecorded);
    }
  },
  { rootMargin: "800px" },
);
for (const cell of document.querySelectorAll("article:has(.recorded)")) nearScreen.observe(cell);
