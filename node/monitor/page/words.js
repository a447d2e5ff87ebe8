// Numbers, distances and holders as a person reads them. Ticks are strings or BigInts, never numbers.

const UNITS_MS = [["d", 86400000], ["h", 3600000], ["min", 60000], ["s", 1000]];

export function count(value) {
  return value.toLocaleString("en-US");
}

export function counted(value, noun) {
  return `${count(value)} ${noun}${Number(value) === 1 ? "" : "s"}`;
}

export function rounded(value) {
  return value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

export function duration(ms) {
  const [unit, size] = UNITS_MS.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${rounded(ms / size)} ${unit}`;
}

export function milliseconds(domain, ticks) {
  return (Number(ticks) * domain.tick_ns) / 1e6;
}

export function distance(domain, ticks) {
  return domain.tick_ns > 0
    ? duration(milliseconds(domain, ticks))
    : counted(BigInt(ticks), domain.type === "PG_LSN" ? "byte" : "tick");
}

export function instant({ time, ticks }) {
  return time === ticks ? time : `${time} (${ticks})`;
}

// What a hold, or another limit on a since, is.
export function limit({ kind, name }) {
  const phrases = {
    named: `hold ${name}`,
    session: `acquired hold ${name}`,
    read: `waiting read ${name}`,
    transaction: "transaction",
    input: `dependent collection ${name}`,
    write: `open write at ${name}`,
    retention: `retention, ${name}`,
    "absent session": "absent sessions",
    grace: "sessions of an earlier leader",
  };
  return phrases[kind] ?? `${kind} ${name}`;
}
