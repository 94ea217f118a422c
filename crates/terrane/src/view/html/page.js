// Lists the changes. Rows are made a batch at a time, and a diff only when its row is opened.

// Gravest first.
const KINDS = ["destroy", "replace", "forget", "held", "deferred", "update", "create", "import", "move", "read"];
const BATCH = 200;
const COLOUR = /\x1b\[([\d;]+)m/;

const byId = (id) => document.getElementById(id);
const plan = JSON.parse(byId("plan").textContent);
const view = { kinds: new Set(), block: null, expanded: false, matching: [], sizes: new Map(), drawn: 0 };

function make(name, className, ...children) {
  const element = document.createElement(name);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function count(items, key) {
  const counts = new Map();
  for (const item of items) counts.set(key(item), (counts.get(key(item)) ?? 0) + 1);
  return counts;
}

function coloured(text) {
  const pre = make("pre", "");
  const parts = text.replace(/^\n+|\n+$/g, "").split(COLOUR);
  for (let at = 0; at < parts.length; at += 2) {
    const code = parts[at - 1] ?? "0";
    pre.append(code === "0" ? parts[at] : make("span", code.split(";").map((ink) => `ink-${ink}`).join(" "), parts[at]));
  }
  return pre;
}

// Destroys come first, then what waits for a later round, then the rest by module.
function section(entry) {
  if (["destroy", "replace"].includes(entry.kind)) return [0, "Destroys and replacements"];
  if (["held", "deferred"].includes(entry.kind)) return [1, "Left for a later round"];
  return [2, entry.module || "Root module"];
}

// Each hop from a deferred block to the unknown value that is its first cause.
function chain(entry) {
  const hops = new Set();
  for (let hop = entry; hop && !hops.has(hop); hop = plan.entries[hop.upstream]) hops.add(hop);
  const list = make("ol", "chain");
  for (const hop of hops) list.append(make("li", "", make("code", "", hop.address), make("pre", "", hop.text)));
  return list;
}

function row(entry) {
  const label = [make("span", "kind", entry.kind), make("code", "", entry.address), make("span", "outcome", entry.outcome)];
  const summary = make("summary", "", ...label);
  const details = make("details", entry.kind, summary);
  const fill = () => {
    if (details.childElementCount === 1) details.append(entry.kind === "deferred" ? chain(entry) : coloured(entry.text));
  };
  summary.addEventListener("click", () => {
    fill();
    document.querySelector("details.chosen")?.classList.remove("chosen");
    details.classList.add("chosen");
    choose(entry.block);
  });
  if (view.expanded) fill();
  details.open = view.expanded;
  return details;
}

function drawMore() {
  const { matching, drawn } = view;
  view.drawn = Math.min(matching.length, drawn + BATCH);
  for (let at = drawn; at < view.drawn; at++) {
    const { heading } = matching[at];
    if (heading !== matching[at - 1]?.heading) {
      byId("list").append(make("h2", "", heading, make("small", "", view.sizes.get(heading))));
    }
    byId("list").append(row(matching[at]));
  }
  byId("more").hidden = view.drawn === matching.length;
  byId("more").textContent = `Show more (${matching.length - view.drawn} left)`;
}

function drawList() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (entry) => {
    entry.searched ??= `${entry.address} ${entry.outcome} ${entry.text.replace(new RegExp(COLOUR, "g"), "")}`.toLowerCase();
    return words.every((word) => entry.searched.includes(word));
  };
  view.matching = ordered.filter((entry) => (!view.kinds.size || view.kinds.has(entry.kind)) && (!words.length || matches(entry)));
  view.sizes = count(view.matching, (entry) => entry.heading);
  view.drawn = 0;
  const filtered = words.length > 0 || view.kinds.size > 0;
  byId("matches").textContent = filtered ? `${view.matching.length} of ${ordered.length} changes match.` : "";
  byId("list").replaceChildren();
  byId("changes").scrollTop = 0;
  drawMore();
}

function describe(block) {
  const counts = count(entriesOf[block], (entry) => entry.kind);
  const kinds = KINDS.filter((kind) => counts.has(kind));
  return {
    name: plan.blocks[block],
    kind: kinds[0] ?? "unchanged",
    rank: kinds.length ? KINDS.indexOf(kinds[0]) : KINDS.length,
    note: kinds.map((kind) => `${counts.get(kind)} ${kind}`).join(", ") || "no change",
  };
}

function choose(block) {
  view.block = block;
  byId("graph-note").textContent =
    block === null ? "This resource is no longer in the configuration." : "An arrow leads to what a block depends on.";
  byId("graph").replaceChildren(...(block === null ? [] : [drawGraph(block, plan.edges, dependents, describe, choose)]));
  byId("only").hidden = block === null || entriesOf[block].length === 0;
}

function toggle(button, changed) {
  button.setAttribute("aria-pressed", false);
  button.addEventListener("click", () => {
    const pressed = button.getAttribute("aria-pressed") !== "true";
    button.setAttribute("aria-pressed", pressed);
    changed(pressed);
    drawList();
  });
  return button;
}

const dependents = plan.blocks.map(() => []);
const entriesOf = plan.blocks.map(() => []);
plan.edges.forEach((targets, from) => targets.forEach((to) => dependents[to].push(from)));
for (const entry of plan.entries) {
  [entry.order, entry.heading] = section(entry);
  entriesOf[entry.block]?.push(entry);
}
// The sort is stable, and the entries come in order of module and address.
const ordered = plan.entries.slice().sort((a, b) => a.order - b.order);

document.title = byId("summary").textContent = plan.summary;
byId("made").textContent = `Planned by terrane at ${plan.timestamp}`;
byId("hazards").append(...plan.hazards.map((hazard) => make("pre", "", hazard)));
byId("warnings").append(...plan.warnings.map((warning) => make("p", "", warning)));
const totals = count(plan.entries, (entry) => entry.kind);
for (const kind of KINDS.filter((kind) => totals.has(kind))) {
  const button = make("button", kind, `${totals.get(kind)} ${kind}`);
  byId("kinds").append(toggle(button, (pressed) => (pressed ? view.kinds.add(kind) : view.kinds.delete(kind))));
}
for (const [title, text] of [["Warnings", plan.diagnostics], ["Changes to outputs", plan.outputs], ["Changed outside terrane", plan.drift]]) {
  if (text) byId("extras").append(make("h2", "", title), coloured(text));
}
toggle(byId("expand"), (pressed) => (view.expanded = pressed));
byId("filter").addEventListener("input", drawList);
byId("more").addEventListener("click", drawMore);
byId("only").addEventListener("click", () => {
  byId("filter").value = plan.blocks[view.block].replace(/(module\.[^.]+)\./g, "$1 ");
  drawList();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("filter")) return;
  event.preventDefault();
  byId("filter").focus();
});
drawList();
const first = ordered.find((entry) => entry.block !== null);
if (first) choose(first.block);
