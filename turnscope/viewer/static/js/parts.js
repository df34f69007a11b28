// Parts of other pages, shown in place: the turns of a closed row, and a prompt or a span in a sheet.

export async function fetchPage(address) {
  const response = await fetch(address);
  return { ok: response.ok, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

export function announceChange() {
  document.dispatchEvent(new Event("turnscope:changed"));
}

async function fetchPart(link) {
  link.setAttribute("aria-busy", "true");
  const fetched = await fetchPage(link.href).catch(() => null);
  link.removeAttribute("aria-busy");
  return fetched?.page.getElementById("part");
}

export async function loadOpenParts() {
  const link = document.querySelector("details[open] > a[data-load]");
  if (!link) return;
  delete link.dataset.load;
  link.textContent = "Loading…";
  const part = await fetchPart(link);
  if (part) link.replaceWith(...part.children);
  else link.textContent = "These turns could not be loaded. Open them on their own page.";
  announceChange();
}

document.addEventListener("toggle", loadOpenParts, true);

function makeSheet() {
  const sheet = Object.assign(document.createElement("dialog"), { className: "sheet" });
  const close = Object.assign(document.createElement("button"), { type: "button", textContent: "Close" });
  sheet.append(close, document.createElement("div"));
  sheet.addEventListener("click", ({ target }) => (target === sheet || target === close) && sheet.close());
  return document.body.appendChild(sheet);
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-sheet]");
  if (!link || event.defaultPrevented || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  const part = await fetchPart(link);
  // Its own page says what went wrong.
  if (!part) return location.assign(link.href);
  const sheet = document.querySelector(".sheet") ?? makeSheet();
  part.removeAttribute("id");
  part.classList.remove("card");
  sheet.lastChild.replaceWith(part);
  sheet.setAttribute("aria-label", part.querySelector("h1").textContent);
  if (!sheet.open) sheet.showModal();
  sheet.firstChild.focus();
  sheet.scrollTop = 0;
  announceChange();
});
