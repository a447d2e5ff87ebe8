// What holds compaction back, and the writes that are open.
import { badge, html, table } from "./dom.js";
import { count, counted, distance, duration, limit, milliseconds } from "./words.js";

const ROWS_MAX = 8;
const NAMES_MAX = 3;
// In a clock domain, less than this is the ordinary coming and going of reads and reports.
const NOTABLE_MS = 5000;

export function isNotable(domain, ticks) {
  return domain.tick_ns > 0 ? milliseconds(domain, ticks) >= NOTABLE_MS : BigInt(ticks) > 0n;
}

// Gathers the collections of a domain under the thing that stops their since.
function causes(domain) {
  const found = new Map();
  for (const collection of domain.collections) {
    const held = isNotable(domain, collection.held_back);
    const ticks = BigInt(held ? collection.held_back : collection.lag);
    const bound = collection.limit;
    if (!isNotable(domain, ticks) || (bound.kind === "retention" && bound.name === "forever")) {
      continue;
    }
    const own = !held && bound.kind !== "write";
    const cause = own ? { what: "upper behind the oracle", holder: null, age_ms: null } : { what: limit(bound), ...bound };
    const key = JSON.stringify([cause.what, cause.holder]);
    const entry = found.get(key) ?? { ...cause, domain, ticks, names: [] };
    entry.ticks = ticks > entry.ticks ? ticks : entry.ticks;
    entry.names.push(collection.name);
    found.set(key, entry);
  }
  return [...found.values()].sort((a, b) => Number(b.ticks - a.ticks));
}

function some(names) {
  const more = names.length - NAMES_MAX;
  return names.sort().slice(0, NAMES_MAX).join(", ") + (more > 0 ? ` and ${count(more)} more` : "");
}

export function compaction(catalog) {
  const rows = catalog.domains.flatMap((domain) => causes(domain).slice(0, ROWS_MAX)).map((cause) => [
    html("strong", {}, cause.what),
    cause.holder ?? "–",
    some(cause.names),
    distance(cause.domain, cause.ticks),
    cause.age_ms === null ? "–" : duration(cause.age_ms),
  ]);
  return [
    html("h2", {}, "What holds compaction back"),
    rows.length > 0
      ? table(["Cause", "Holder", "Collections", "Held back by", "Unmoved for"], rows)
      : html("p.muted", {}, "Nothing. Every since is as far on as its retention allows, or nearly."),
  ];
}

// Writes that are only under way are left out.
export function writes(catalog) {
  const stuck = catalog.writes.filter((write) => write.orphaned || write.age_ms >= NOTABLE_MS);
  const rows = stuck.slice(0, ROWS_MAX).map((write) => [
    [html("span.name", {}, `${write.at.ticks}::${write.domain}`), " ", write.orphaned && badge("orphaned", "bad")],
    write.holder ?? "–",
    write.collections,
    duration(write.age_ms),
  ]);
  const total = `${count(rows.length)} of ${counted(catalog.write_total, "open write")}`;
  return rows.length === 0 ? [] : [
    html("div.heading", {}, html("h2", {}, "Writes that reads wait for"), html("span.muted", {}, total)),
    table(["Timestamp", "Writer", "Collections", "Open for"], rows),
  ];
}
