// Recorded HTML goes into a sandboxed frame once it nears the screen. The sandbox stops scripts,
// the page's policy stops requests, and what could open a connection despite both is removed.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

const REMOVED = "script, link, meta, base, iframe, frame, object, embed, template, animate, set";
const SCROLLBAR = 18;
const FRAME_STYLE = `
  html { background: #fff; color: #1d2430; font: 13px/1.45 system-ui, sans-serif; }
  body { margin: 0; padding: 4px; display: flow-root; }
  table { border: 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
  th, td { border: 0; padding: 3px 10px; text-align: right; }
  thead { border-bottom: 1px solid #8b95a3; }
  tbody tr:nth-child(odd) { background: #f4f6f8; }
  img { max-width: 100%; }
`;

function parseInertly(html) {
  return new DOMParser().parseFromString(`<!DOCTYPE html><body>${html}`, "text/html").body;
}

function disarm(body) {
  for (const element of body.querySelectorAll(REMOVED)) element.remove();
  for (const link of body.querySelectorAll("a, area")) {
    for (const name of ["href", "xlink:href"]) link.removeAttribute(name);
  }
  for (const each of body.querySelectorAll("*")) {
    for (const name of each.getAttributeNames()) {
      if (name.startsWith("on")) each.removeAttribute(name);
    }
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

function visibleText(body) {
  const copy = body.cloneNode(true);
  for (const hidden of copy.querySelectorAll("style, script")) hidden.remove();
  return copy.textContent;
}

function showsAnything(body) {
  return visibleText(body).trim() !== "" || body.querySelector("img, svg") !== null;
}

// Where the report is itself in a sandbox, as in JupyterLab, it cannot look into its frames. A copy
// is laid out in their place, and is gone before anything is painted.
function measureCopy(frame, body) {
  const copy = frame.parentElement.appendChild(element("div"));
  const sheet = element(
    "style",
    FRAME_STYLE.replace("html {", ":host { all: initial; display: block;"),
  );
  copy.attachShadow({ mode: "closed" }).append(sheet, body.cloneNode(true));
  const height = copy.offsetHeight;
  copy.remove();
  return height;
}

function fitToContent(frame, body) {
  const root = frame.contentDocument?.documentElement;
  const fit = () => {
    if (!root) {
      frame.style.height = `${measureCopy(frame, body) + SCROLLBAR}px`;
      return;
    }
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
    frame.srcdoc = `<!DOCTYPE html><style>${FRAME_STYLE}</style><body>${body.innerHTML}`;
    frame.addEventListener("load", () => fitToContent(frame, body));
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

const SHOWN_LATER = { ".recorded": showRecorded, ".markdown": showMarkdown, ".plotly": showPlotly };
const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      nearScreen.unobserve(target);
      for (const [kind, show] of Object.entries(SHOWN_LATER)) {
        for (const output of target.querySelectorAll(kind)) {
          try {
            show(output);
          } catch {
            // What is malformed keeps its plain form, and the next output is not held up.
          }
        }
      }
    }
  },
  { rootMargin: "800px" },
);
for (const cell of document.querySelectorAll(`article:has(${Object.keys(SHOWN_LATER)})`)) {
  nearScreen.observe(cell);
}
