// Asks the node for its status every second, and draws the page from the answers.
import { identity, members, notice, notices, rates } from "./cluster.js";
import { domains } from "./collections.js";
import { compaction, writes } from "./compaction.js";
import { update } from "./dom.js";

const FORMAT = 1;
const PERIOD_MS = 1000;
const PATIENCE_MS = 4000;
const HISTORY_MAX = 120;

const state = {
  status: null, // the latest answer
  heard: null, // when it came
  trouble: null, // why there is no newer one
  history: [], // what the plots need of each answer since the node started
  opened: new Set(),
};

const part = (id) => document.getElementById(id);

function draw() {
  const { status, trouble } = state;
  const main = document.querySelector("main");
  main.hidden = status === null;
  main.classList.toggle("stale", trouble !== null);
  const age = status ? ` What is shown is from ${state.heard.toLocaleTimeString()}.` : "";
  update(part("notices"), trouble ? notice("bad", trouble + age) : notices(status));
  if (status === null) {
    return;
  }
  document.title = `${status.address} ${trouble ? "unreachable" : status.role} · Tideline`;
  update(part("identity"), identity(status, trouble === null));
  update(part("rates"), rates(state.history));
  update(part("members"), members(status));
  part("catalog").hidden = status.catalog === null;
  if (status.catalog) {
    update(part("compaction"), compaction(status.catalog));
    update(part("writes"), writes(status.catalog));
    update(part("domains"), domains(status.catalog, part("filter").value, state.opened));
  }
}

function remember(status) {
  const restarted = state.status !== null && status.uptime_ms < state.status.uptime_ms;
  const earlier = restarted ? [] : state.history.slice(1 - HISTORY_MAX);
  state.history = [...earlier, { uptime_ms: status.uptime_ms, counts: status.counts }];
  state.status = status;
  state.heard = new Date();
}

// Returns what went wrong, or null.
async function ask() {
  // fetch() refuses an address with a password in it, which the page's own may have.
  const address = new URL("status.json", location.origin + location.pathname);
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) {
      return `The node answered ${response.status}: ${(await response.text()).trim()}.`;
    }
    const status = await response.json();
    if (status.format !== FORMAT) {
      return "The node now runs another version. Reload this page.";
    }
    remember(status);
    return null;
  } catch {
    return "The node does not answer. This page keeps trying.";
  }
}

async function poll() {
  if (!document.hidden || state.status === null) {
    state.trouble = await ask();
  }
  setTimeout(poll, PERIOD_MS);
  draw();
}

part("filter").addEventListener("input", draw);
part("domains").addEventListener("click", (event) => {
  const key = event.target.closest("[data-toggle]")?.dataset.toggle;
  if (key !== undefined) {
    if (!state.opened.delete(key)) {
      state.opened.add(key);
    }
    draw();
  }
});
poll();
