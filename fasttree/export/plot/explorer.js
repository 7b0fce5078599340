"use strict";
// The model's text only ever goes into text nodes. Rows are made when shown, and never nest,
// so a tree of any size or depth opens quickly.
const data = JSON.parse(document.getElementById("data").textContent);
const FIRST_ROWS = 40;
const RULES_A_PAGE = 100;
const byId = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) element.append(child);
  return element;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

// Returns a pattern that finds a word where no letter or digit adjoins it. Chinese has no spaces to go by.
function wholeWord(word) {
  const letter = "(?!\\p{Script=Han})[\\p{L}\\p{N}]";
  const before = new RegExp(`^${letter}`, "u").test(word) ? `(?<!${letter}|\\d\\.(?=\\d))` : "";
  const after = new RegExp(`${letter}$`, "u").test(word) ? `(?!${letter}|(?<=\\d)\\.\\d)` : "";
  return new RegExp(before + word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&") + after, "iu");
}

function showTree() {
  const nodes = data.nodes.map(([id, depth, condition, summary, bar]) => ({ id, depth, condition, summary, bar }));
  const ancestors = [];
  nodes.forEach((node, place) => {
    while (ancestors.length > node.depth) ancestors.pop().end = place;
    node.place = place;
    node.end = nodes.length; // the place after its last descendant
    ancestors.push(node);
  });

  function rowOf(node) {
    if (node.row) return node.row;
    const isLeaf = node.end === node.place + 1;
    const toggle = make(isLeaf ? "span" : "button", "toggle");
    const label = make("span", "condition", node.condition);
    if (!isLeaf) {
      toggle.setAttribute("aria-label", node.condition);
      toggle.onclick = label.onclick = () => flip(node);
    }
    const total = node.bar.reduce((sum, [, rows]) => sum + rows, 0);
    const parts = node.bar.map(([k, rows]) =>
      styled(make("span"), { width: `${(100 * rows) / total}%`, background: data.classes[k][1] }));
    const bar = make("span", "bar", ...parts);
    bar.title = node.bar.map(([k, rows]) => `${data.classes[k][0]}: ${rows}`).join("\n");
    const indent = make("span", "indent");
    node.row = make("div", isLeaf ? "node leaf" : "node", indent, toggle, label);
    node.row.style.setProperty("--depth", node.depth);
    node.row.append(...(total ? [bar] : []), make("span", "summary", node.summary));
    if (isLeaf) node.row.append(make("span", "note", `${data.words.rule} ${node.id}`));
    return node.row;
  }

  function mark(node) {
    rowOf(node).querySelector("button")?.setAttribute("aria-expanded", node.open);
  }

  function visibleRows(start, end) {
    const rows = document.createDocumentFragment();
    for (let place = start; place < end; place = nodes[place].open ? place + 1 : nodes[place].end) {
      mark(nodes[place]);
      rows.append(nodes[place].row);
    }
    return rows;
  }

  function flip(node) {
    node.open = !node.open;
    mark(node);
    const rows = visibleRows(node.place + 1, node.end); // which takes them out of the page
    if (node.open) node.row.after(rows);
  }

  function openTo(depth) {
    for (const node of nodes) node.open = node.depth < depth;
    byId("tree").replaceChildren(visibleRows(0, nodes.length));
  }

  const depths = nodes.map((node) => node.depth).sort((a, b) => a - b);
  openTo(Math.max(1, (depths[FIRST_ROWS] ?? Infinity) - 1));
  byId("expand").onclick = () => openTo(Infinity);
  byId("collapse").onclick = () => openTo(0);
  let wereOpen = null; // before printing, which shows every node
  addEventListener("beforeprint", () => {
    wereOpen ??= nodes.map((node) => node.open);
    openTo(Infinity);
  });
  addEventListener("afterprint", () => {
    wereOpen?.forEach((open, place) => (nodes[place].open = open));
    wereOpen = null;
    byId("tree").replaceChildren(visibleRows(0, nodes.length));
  });
  for (const [name, colour] of data.classes) {
    byId("legend").append(make("span", "", styled(make("span", "swatch"), { background: colour }), name));
  }
}

function showRules() {
  const rules = data.rules.rows.map(([id, phrases, cells]) => ({
    conditions: phrases.map((phrase) => data.rules.phrases[phrase]),
    cells: [[String(id), id], ["", phrases.length], ...cells],
  }));
  let limit = RULES_A_PAGE;

  function rowOf(rule) {
    const cells = rule.cells.map(([text]) => make("td", "", text));
    rule.conditions.forEach((text, k) => cells[1].append(k ? make("span", "and", data.words.and) : "", text));
    if (!rule.conditions.length) cells[1].append(data.words.always);
    return make("tr", "", ...cells);
  }

  function refresh(most = limit) {
    const wanted = byId("filter").value.trim();
    const words = wanted.split(/\s+/).map(wholeWord);
    const textOf = (rule) => `${rule.conditions.join(data.words.and)} ${rule.cells[2][0]}`;
    const matches = (rule) => rule.cells[0][0] === wanted || words.every((word) => word.test(textOf(rule)));
    const matching = wanted ? rules.filter(matches) : rules;
    const shown = matching.slice(0, most);
    const counts = { shown: shown.length, matching: matching.length, all: rules.length };
    byId("rules").replaceChildren(...shown.map(rowOf));
    byId("count").textContent = data.words[wanted ? "matches" : "showing"].replace(/{(\w+)}/g, (_, key) => counts[key]);
    byId("more").hidden = shown.length === matching.length;
  }

  data.rules.headings.forEach((name, column) => {
    const heading = make("th", "", make("button", "", name));
    heading.firstChild.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
      for (const other of byId("headings").children) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      rules.sort((a, b) => sign * (a.cells[column][1] - b.cells[column][1]));
      refresh();
    };
    byId("headings").append(heading);
  });
  byId("filter").oninput = () => {
    limit = RULES_A_PAGE;
    refresh();
  };
  byId("more").onclick = () => {
    limit *= 2;
    refresh();
  };
  addEventListener("beforeprint", () => refresh(Infinity));
  addEventListener("afterprint", () => refresh());
  addEventListener("pageshow", () => refresh()); // Back may fill the box in again, with no input event
  refresh();
}

function showImportances() {
  for (const [name, share, text] of data.importances) {
    const length = styled(make("span", "length"), { width: `${(80 * share) / data.importances[0][1]}%` });
    byId("importances").append(make("span", "", name), make("div", "", length, text));
  }
}

showTree();
showRules();
showImportances();
