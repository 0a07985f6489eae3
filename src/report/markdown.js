// Recorded Markdown, as far as notebooks commonly use it. Only elements named here are made, and all
// else stays text: a link shows its address and leads nowhere.

const INLINE =
  /`([^`]+)`|\*\*(.+?)\*\*|\*([^\s*][^*]*)\*|\b_([^_]+)_\b|!?\[([^[\]]*)\]\(([^()]*)\)|(\$[^$]+\$)/g;
const ITEM = /^(\s*)(?:[-*+]|(\d+)[.)])\s+(.*)/;
const TABLE_RULE = /^\s*\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?\s*)?$/;

function withInline(tag, text) {
  const made = element(tag);
  let at = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, code, strong, starred, underlined, label, address, formula] = match;
    made.append(text.slice(at, match.index));
    if (code) made.append(element("code", code));
    else if (strong) made.append(withInline("strong", strong));
    else if (starred ?? underlined) made.append(withInline("em", starred ?? underlined));
    else made.append(formula ?? `${label} (${address})`);
    at = match.index + whole.length;
  }
  made.append(text.slice(at));
  return made;
}

function takeWhile(lines, fits) {
  const end = lines.findIndex((line) => !fits(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

function takeTable(lines) {
  const table = element("table");
  const [head] = lines.splice(0, 2);
  [head, ...takeWhile(lines, (line) => line.includes("|"))].forEach((line, number) => {
    const fields = line
      .trim()
      .replace(/^\||\|$/g, "")
      .split("|");
    table.insertRow().append(...fields.map((field) => withInline(number ? "td" : "th", field)));
  });
  return table;
}

function takeList(lines) {
  const [, margin, start] = lines[0].match(ITEM);
  const list = start ? Object.assign(element("ol"), { start }) : element("ul");
  for (let item; (item = lines[0]?.match(ITEM)) && item[1].length >= margin.length;) {
    if (item[1].length > margin.length) list.lastChild.append(takeList(lines));
    else list.append(withInline("li", lines.shift().match(ITEM)[3]));
  }
  return list;
}

function takeBlock(lines) {
  if (TABLE_RULE.test(lines[1] ?? "")) return takeTable(lines);
  if (ITEM.test(lines[0])) return takeList(lines);
  const line = lines.shift();
  if (line.startsWith("```")) {
    const code = takeWhile(lines, (next) => !next.startsWith("```"));
    lines.shift();
    return element("pre", code.join("\n"));
  }
  const [, hashes, heading] = line.match(/^(#{1,6})\s+(.*)/) ?? [];
  if (hashes) return withInline(`h${Math.min(hashes.length + 3, 6)}`, heading);
  if (/^(-{3,}|\*{3,})$/.test(line)) return element("hr");
  if (line.startsWith(">")) return withInline("blockquote", line.slice(1));
  const rest = takeWhile(lines, (next) => /^(?!#|>|```|\|).*\S/.test(next) && !ITEM.test(next));
  return withInline("p", [line, ...rest].join("\n"));
}

function showMarkdown(source) {
  const lines = source.textContent.split(/\r?\n/);
  const prose = Object.assign(element("div"), { className: "prose" });
  while (lines.length > 0) {
    if (lines[0].trim() === "") lines.shift();
    else prose.append(takeBlock(lines));
  }
  source.replaceWith(prose);
}
