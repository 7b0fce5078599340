"use strict";
// The model's text only ever goes into text nodes. Rows are made when shown, and never nest,
// so a tree of any size or depth opens quickly.
const data = JSON.parse(document.getElementById("data").textContent);
const FIRST_ROWS = 40;
const RULES_A_PAGE = 100;
const INDENT = 24;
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
    if (!isLeaf) {
      toggle.setAttribute("aria-label", node.condition);
      toggle.onclick = () => flip(node);
    }
    const total = node.bar.reduce((sum, [, rows]) => sum + rows, 0);
    const parts = node.bar.map(([k, rows]) =>
      styled(make("span"), { width: `${(100 * rows) / total}%`, background: data.classes[k][1] }));
    const bar = make("span", "bar", ...parts);
    bar.title = node.bar.map(([k, rows]) => `${data.classes[k][0]}: ${rows}`).join("\n");
    const indent = styled(make("span", "indent"), { width: `${INDENT * node.depth}px` });
    node.row = make("div", isLeaf ? "node leaf" : "node", indent, toggle, make("span", "condition", node.condition));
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

  function refresh() {
    const wanted = byId("filter").value.trim().toLowerCase();
    const textOf = (rule) => `${rule.conditions.join(data.words.and)} ${rule.cells[2][0]}`.toLowerCase();
    const matching = rules.filter((rule) => !wanted || rule.cells[0][0] === wanted || textOf(rule).includes(wanted));
    const shown = matching.slice(0, limit);
    byId("rules").replaceChildren(...shown.map(rowOf));
    byId("count").textContent = data.words.showing.replace("{shown}", shown.length).replace("{all}", matching.length);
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
