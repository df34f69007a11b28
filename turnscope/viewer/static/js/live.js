// Keeps a page current. It polls a revision, which reads no content, and fetches the page again only when that changes.

import { releaseCharts } from "./charts.js";
import { announceChange, fetchPage } from "./parts.js";

const QUICKEST = 1500;
const SLOWEST = 30_000;
let paused = false;
let lastActive = Date.now();

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

for (const kind of ["pointermove", "keydown", "scroll", "visibilitychange"]) {
  document.addEventListener(kind, () => (lastActive = Date.now()), { passive: true });
}

document.addEventListener("click", ({ target }) => {
  if (target.id !== "live") return;
  paused = !paused;
  target.setAttribute("aria-pressed", String(!paused));
});

/** Nothing may move while the reader is aiming at it or selecting text. */
function isBusy() {
  const aiming = Date.now() - lastActive < 3000 && document.querySelector("[data-still-under-pointer]:hover");
  return paused || document.hidden || aiming || String(getSelection()) || document.querySelector("dialog[open]");
}

function swapIn(page) {
  const regions = [...document.querySelectorAll("[data-live]")];
  if (!regions.length) return location.reload();
  const focused = document.activeElement.id;
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    for (const details of region.querySelectorAll("details[id]")) page.getElementById(details.id)?.toggleAttribute("open", details.open);
    releaseCharts(region);
    region.replaceWith(fresh);
  }
  document.getElementById(focused)?.focus({ preventScroll: true });
  announceChange();
}

async function refresh(source) {
  const response = await fetch(source.dataset.poll);
  // Signed out, erased or expired: the page must not go on showing it.
  if ([401, 403, 404].includes(response.status)) return location.reload();
  if (!response.ok) throw new Error(response.status === 503 ? "The store is away." : "The server met a fault.");
  const { revision } = await response.json();
  if (revision === source.dataset.revision) return;
  const { ok, page } = await fetchPage(location.href);
  if (!ok || isBusy()) return;
  Object.assign(source.dataset, page.querySelector("[data-poll]")?.dataset);
  swapIn(page);
}

function showTrouble(cause) {
  document.getElementById("trouble")?.remove();
  if (!cause) return;
  const notice = Object.assign(document.createElement("p"), { id: "trouble", className: "notice warn", role: "status" });
  notice.textContent = `${cause} This page may be out of date, and will catch up by itself.`;
  document.querySelector("main").prepend(notice);
}

export async function keepLive() {
  const source = document.querySelector("[data-poll]");
  let polled = Date.now();
  while (source) {
    await sleep(QUICKEST);
    // Each refresh is an audited read, so a page that nobody touches slows down.
    if (isBusy() || Date.now() - polled < Math.min((Date.now() - lastActive) / 20, SLOWEST)) continue;
    try {
      await refresh(source);
      showTrouble(null);
    } catch (error) {
      showTrouble(error instanceof TypeError ? "Turnscope does not answer." : error.message);
    }
    polled = Date.now();
  }
}

export function retryUntilDone() {
  if (document.querySelector("[data-retry]")) setTimeout(() => location.reload(), 3000);
}
