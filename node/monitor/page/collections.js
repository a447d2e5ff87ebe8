// Each collection's since to upper, drawn against its domain's oracle.
import { isNotable } from "./compaction.js";
import { html, svg } from "./dom.js";
import { count, counted, distance, duration, instant, limit } from "./words.js";

const FOLDED_ROWS = 20;
// As percentages of a track's width.
const LEFT = 2;
const ORACLE = 90;
const RIGHT = 99;
const LABEL_WIDTH = 15;

const CLOCK_MARKS_MS = [1e3, 1e4, 6e4, 6e5, 36e5, 216e5, 864e5, 6048e5, 2592e6, 31536e6];
const COUNT_MARKS = Array.from({ length: 20 }, (_, power) => 10 ** power);
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact" });

// The distance from the oracle is on a logarithmic scale, so that a second and a day both show.
// It reaches to a round figure, so that it seldom changes.
function scaleOf(domain) {
  const oracle = BigInt(domain.oracle.ticks);
  const tick_ms = domain.tick_ns / 1e6;
  const unit = tick_ms > 0 ? 250 / tick_ms : 1;
  const marks = tick_ms > 0
    ? CLOCK_MARKS_MS.map((ms) => ({ behind: ms / tick_ms, label: duration(ms) }))
    : COUNT_MARKS.map((behind) => ({ behind, label: behind < 1e15 ? COMPACT.format(behind) : behind.toExponential() }));
  const farthest = Math.max(...domain.collections.map(({ since }) => Number(oracle - BigInt(since.ticks))));
  const reach = marks.slice(1).find(({ behind }) => behind >= farthest)?.behind ?? farthest;
  const at = (behind) => {
    const share = Math.log1p(Math.abs(behind) / unit) / Math.log1p(reach / unit);
    return Math.min(RIGHT, Math.max(LEFT, ORACLE - Math.sign(behind) * share * (ORACLE - LEFT)));
  };
  const grid = [];
  for (const { behind, label } of marks.filter(({ behind }) => behind <= reach).reverse()) {
    const x = at(behind);
    if (x - (grid.at(-1)?.x ?? -Infinity) >= LABEL_WIDTH && ORACLE - x >= LABEL_WIDTH) {
      grid.push({ x, label });
    }
  }
  return { grid, place: (ticks) => at(Number(oracle - BigInt(ticks))) };
}

const percent = (x) => `${x.toFixed(2)}%`;

function upright(kind, x) {
  return svg("line", { class: kind, x1: percent(x), x2: percent(x), y2: "100%" });
}

function axis(scale) {
  const label = (x, text, anchor) => svg("text", { x: percent(x), y: 14, "text-anchor": anchor }, text);
  return svg(
    "svg",
    { class: "track axis", "aria-hidden": true },
    scale.grid.map(({ x, label: text }) => label(x, `−${text}`, x < LABEL_WIDTH / 2 ? "start" : "middle")),
    label(ORACLE, "oracle", "middle"),
  );
}

function holdText(domain, hold) {
  const behind = BigInt(domain.oracle.ticks) - BigInt(hold.ticks);
  const where = behind > 0n ? `, ${distance(domain, behind)} behind the oracle` : "";
  return `${limit(hold)}${hold.holder ? ` of ${hold.holder}` : ""} at ${hold.ticks}${where}`;
}

function track(domain, scale, collection) {
  const from = scale.place(collection.since.ticks);
  const to = collection.upper ? scale.place(BigInt(collection.upper.ticks) - 1n) : RIGHT;
  const marks = collection.holds.map((hold, i) => {
    const blocking = i === 0 && BigInt(collection.held_back) > 0n && hold.kind === collection.limit.kind;
    return svg(
      "circle",
      { class: blocking ? "hold blocking" : "hold", cx: percent(scale.place(hold.ticks)), cy: "50%", r: blocking ? 6 : 4.5 },
      svg("title", {}, holdText(domain, hold)),
    );
  });
  return svg(
    "svg",
    { class: "track", "aria-hidden": true },
    scale.grid.map(({ x }) => upright("grid", x)),
    to < ORACLE && svg("line", { class: "gap", x1: percent(to), x2: percent(ORACLE), y1: "50%", y2: "50%" }),
    svg("rect", {
      class: collection.upper ? "span" : "span closed",
      x: percent(Math.min(from, to - 0.6)),
      width: percent(Math.max(to - from, 0.6)),
      y: 10,
      height: 10,
      rx: 2,
    }),
    upright("oracle", ORACLE),
    marks.reverse(),
  );
}

// What an opened row shows.
function details(domain, collection) {
  const upper = collection.upper ? instant(collection.upper) : "closed";
  const facts = [
    ["since", instant(collection.since)],
    ["upper", upper + (collection.upper_auto ? ", kept by tracked writes" : "")],
    ["since stops at", limit(collection.limit)],
    ...collection.holds.map((hold, i) => [i === 0 ? "lowest holds" : "", holdText(domain, hold)]),
  ];
  return html("dl", {}, facts.map(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]));
}

function row(domain, scale, collection, opened) {
  const key = `collection ${collection.name}`;
  const behind = collection.lag === "0" ? "current" : `${distance(domain, collection.lag)} behind`;
  return html(
    "div.collection",
    {},
    html(
      "button.row",
      { type: "button", "data-toggle": key, "data-plot": collection.name, "aria-expanded": opened.has(key) },
      html("span.name", { title: collection.name }, collection.name),
      track(domain, scale, collection),
      html(`span.lag.${isNotable(domain, collection.lag) ? "late" : "muted"}`, {}, collection.upper ? behind : "closed"),
    ),
    opened.has(key) && details(domain, collection),
  );
}

// Those in trouble come first, the worst on top. The rest go by name, so that rows keep their places.
function sorted(domain, collections) {
  const trouble = (ticks) => (isNotable(domain, ticks) ? Number(ticks) : 0);
  const names = new Intl.Collator("en", { numeric: true });
  return collections.sort(
    (a, b) => trouble(b.lag) - trouble(a.lag) || trouble(b.held_back) - trouble(a.held_back) || names.compare(a.name, b.name),
  );
}

function domainSection(domain, filter, opened) {
  const key = `domain ${domain.name}`;
  const scale = scaleOf(domain);
  const matching = sorted(domain, domain.collections.filter(({ name }) => name.toLowerCase().includes(filter)));
  const shown = opened.has(key) ? matching : matching.slice(0, FOLDED_ROWS);
  const total = domain.collection_total;
  const none = total > 0 ? "No name here matches the filter." : "No collections yet. CREATE COLLECTION makes one.";
  return html(
    "div.domain",
    {},
    html(
      "div.heading",
      {},
      html("h3.name", {}, domain.name),
      html("span.muted", {}, `${domain.type} · ${counted(total, "collection")} · oracle at ${domain.oracle.time}`),
    ),
    shown.length > 0 ? html("div.row", {}, axis(scale)) : html("p.muted", {}, none),
    shown.map((collection) => row(domain, scale, collection, opened)),
    matching.length > FOLDED_ROWS &&
      html("button.more", { type: "button", "data-toggle": key }, opened.has(key) ? "Show fewer" : `Show all ${count(matching.length)}`),
    total > domain.collections.length &&
      html("p.muted", {}, `This page has the ${count(domain.collections.length)} that are furthest behind. SHOW COLLECTIONS lists all.`),
  );
}

// `opened` has the keys of the rows and lists that the reader has unfolded.
export function domains(catalog, filter, opened) {
  const omitted = catalog.domain_total - catalog.domains.length;
  return [
    catalog.domains.map((domain) => domainSection(domain, filter.trim().toLowerCase(), opened)),
    omitted > 0 && html("p.muted", {}, `SHOW TIME DOMAINS lists ${count(omitted)} more.`),
  ];
}
