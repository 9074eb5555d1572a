// The server renders every page. This keeps one current, and adds the keyboard and the Copy buttons.
"use strict";

const page = document.getElementById("page");
const lost = document.getElementById("lost");

// The cookie has the key now, so the address can be shown and shared without it.
const here = new URL(location);
here.searchParams.delete("key");
history.replaceState(null, "", here);

// patch changes only what differs, so that focus, selection, scrolling and open details stay.
function patch(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  if (old.isEqualNode(next) || old.matches("[data-copy], select:focus")) return;
  for (const { name } of [...old.attributes]) {
    if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const keyOf = (node) => node.nodeName + (node.dataset?.key ?? "");
  const kept = new Map();
  for (const child of old.childNodes) {
    if (!kept.has(keyOf(child))) kept.set(keyOf(child), []);
    kept.get(keyOf(child)).push(child);
  }
  const children = [...next.childNodes].map((child) => {
    const twin = kept.get(keyOf(child))?.shift();
    if (twin) patch(twin, child);
    return twin ?? child;
  });
  for (const gone of [...kept.values()].flat()) gone.remove();
  // Moving an element would take its focus, so text is moved around it.
  let at = old.firstChild;
  for (const child of children) {
    while (child.parentNode === old && child.nodeType === Node.ELEMENT_NODE && at.nodeType !== Node.ELEMENT_NODE) at = at.nextSibling;
    if (child === at) at = at.nextSibling;
    else old.insertBefore(child, at);
  }
}

let timer, underWay;

// refresh lets the server wait for a newer read, unless a person is waiting.
async function refresh(atOnce) {
  clearTimeout(timer);
  underWay?.abort();
  if (document.hidden) return;
  const { signal } = (underWay = new AbortController());
  try {
    const answer = await fetch(location.href, { signal, headers: atOnce ? {} : { "Muster-Refresh": "1" } });
    const next = new DOMParser().parseFromString(await answer.text(), "text/html");
    patch(page, next.getElementById("page"));
    document.title = next.title;
    lost.hidden = true;
  } catch {
    if (signal.aborted) return;
    lost.hidden = false;
  }
  timer = setTimeout(refresh, lost.hidden ? Number(page.dataset.refreshIn) : 5000);
}

timer = setTimeout(refresh, Number(page.dataset.refreshIn));
document.addEventListener("visibilitychange", () => refresh());

// A narrow window shows only a part of the graph.
const subject = document.querySelector(".graph .subject");
if (subject) {
  const { left, width } = subject.getBoundingClientRect();
  subject.closest(".scroll").scrollLeft = left - (innerWidth - width) / 2;
}

function filter(event) {
  const form = event.target.closest("form");
  if (!form) return;
  event.preventDefault();
  const to = new URL(form.action);
  to.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", to);
  refresh(true);
}

document.addEventListener("input", filter);
document.addEventListener("submit", filter);

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const command = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(command);
    target.textContent = "Selected";
  }
  document.getElementById("said").textContent = target.textContent;
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

const stopsIn = (row) => [...row.querySelectorAll("a, button")].filter((stop) => stop.offsetParent);

// Tab goes from row to row. The arrows reach the marks within one, and keep to a column.
function move(rowsDown, stopsRight) {
  const rows = [...document.querySelectorAll("[data-rows] > tbody > tr, [data-rows] > li")];
  const from = document.activeElement;
  const at = rows.findIndex((row) => row.contains(from));
  const row = rows[at < 0 ? 0 : at + rowsDown];
  if (!row) return;
  const stops = stopsIn(row);
  if (stopsRight) return stops[stops.indexOf(from) + stopsRight]?.focus();
  const distance = (stop) => (at < 0 ? 0 : Math.abs(stop.getBoundingClientRect().left - from.getBoundingClientRect().left));
  stops.sort((a, b) => distance(a) - distance(b))[0]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const search = document.querySelector("input[type=search]");
  const down = () => move(1, 0);
  const up = () => move(-1, 0);
  let keys = { "/": () => search?.focus(), j: down, k: up };
  if (event.target === search) keys = { ArrowDown: down };
  else if (event.target.closest("[data-rows]")) keys = { ...keys, ArrowDown: down, ArrowUp: up, ArrowLeft: () => move(0, -1), ArrowRight: () => move(0, 1) };
  if (!Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});
