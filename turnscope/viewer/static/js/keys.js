// Keyboard shortcuts. They move the focus, so Enter and screen readers follow by themselves.

import { selectTurn } from "./turns.js";

const STOPS = "[data-stop], tr[data-row]";
const enabled = document.getElementById("use-shortcuts");
let previousKey = "";

enabled.checked = !document.cookie.includes("turnscope_keys=off");
enabled.addEventListener("change", () => {
  document.cookie = `turnscope_keys=${enabled.checked ? "on" : "off"}; path=/; max-age=31536000; samesite=lax`;
});

function goTo(stop) {
  if (!stop) return;
  (stop.matches("tr") ? stop.querySelector("a") : stop).focus({ preventScroll: true });
  stop.scrollIntoView({ block: "nearest" });
  if (stop.matches(".turn")) selectTurn(stop);
}

const visible = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());

function move(step) {
  const stops = visible(STOPS);
  goTo(stops[Math.max(0, stops.indexOf(document.activeElement.closest(STOPS)) + step)]);
}

function nextError() {
  const here = document.activeElement;
  const stops = visible("[data-error]").map((error) => error.closest(STOPS)).filter(Boolean);
  goTo(stops.find((stop) => here.compareDocumentPosition(stop) & Node.DOCUMENT_POSITION_FOLLOWING) ?? stops[0]);
}

const actions = {
  j: () => move(1),
  k: () => move(-1),
  e: nextError,
  "/": () => document.querySelector("input[type=search]")?.focus(),
  "?": () => document.getElementById("shortcuts").togglePopover(),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && target.matches(".turn")) return target.querySelector("[data-enter]")?.click();
  const typing = target.closest("input:not([type=checkbox]), select, textarea, dialog");
  if (typing || !enabled.checked || event.metaKey || event.ctrlKey || event.altKey) return;
  const destination = previousKey === "g" && document.querySelector(`[data-go="${CSS.escape(key)}"]`);
  previousKey = key;
  if (destination) destination.click();
  else if (Object.hasOwn(actions, key)) actions[key]();
  else return;
  event.preventDefault();
});
