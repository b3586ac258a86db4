// Every page works without this file. It adds local times, citations that open in place, and live updates.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Times

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { month: "short", day: "numeric" };
const TIME_FORMS = {
  clock: { ...CLOCK, second: "2-digit" },
  minute: CLOCK,
  stamp: { ...DAY, ...CLOCK, second: "2-digit" },
  day_minute: { ...DAY, ...CLOCK },
  dated: { ...DAY, ...CLOCK, year: "numeric", second: "2-digit", timeZoneName: "short" },
  day: { ...DAY, year: "numeric" },
  full: { ...DAY, ...CLOCK, timeZoneName: "short" },
};
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const shownZone = () => localStorage.getItem("zone") ?? ownZone;

function showTimes() {
  const timeZone = shownZone();
  for (const [form, options] of Object.entries(TIME_FORMS)) {
    const format = new Intl.DateTimeFormat("en-US", { ...options, timeZone });
    for (const time of all(`time[data-form=${form}]`)) time.textContent = format.format(new Date(time.dateTime));
  }
  for (const picker of all("input[type=datetime-local]")) {
    const time = new Date(`${picker.defaultValue}Z`);
    const offset = timeZone === "UTC" ? 0 : time.getTimezoneOffset();
    picker.value = new Date(time - offset * 60_000).toISOString().slice(0, 16);
  }
  document.body.classList.toggle("elsewhere", timeZone !== "UTC");
  for (const zone of all(".zone")) {
    zone.querySelector("span").textContent = timeZone.replaceAll("_", " ");
    const button = zone.querySelector("button");
    button.hidden = ownZone === "UTC";
    button.textContent = timeZone === "UTC" ? "Show local" : "Show UTC";
  }
}

// The server takes a time without an offset to be in UTC.
function sendPickedTimesInUtc({ target, formData }) {
  if (shownZone() === "UTC") return;
  for (const { name, value } of all("input[type=datetime-local]", target)) if (value) formData.set(name, new Date(value).toISOString());
}

function switchZone() {
  if (localStorage.getItem("zone")) localStorage.removeItem("zone");
  else localStorage.setItem("zone", "UTC");
  showTimes();
}

// Citations

function toggleCitation(link, event) {
  const line = document.getElementById(link.hash.slice(1));
  if (!line) return;
  event.preventDefault();
  const wasOpen = link.ariaExpanded === "true";
  all(".opened").forEach((opened) => opened.remove());
  all(".cite[aria-expanded]").forEach((other) => (other.ariaExpanded = "false"));
  if (!wasOpen) openCitation(link, line).scrollIntoView({ block: "nearest" });
}

function openCitation(link, line) {
  const opened = Object.assign(document.createElement("div"), { className: "line opened", role: "status" });
  opened.append(...line.cloneNode(true).childNodes);
  const item = link.closest("li");
  if (item) item.append(opened);
  else link.closest("p, h3, table").after(opened);
  link.ariaExpanded = "true";
  return opened;
}

// Forms

const DOUBLE_TAP_MS = 1000;

function addRow(button, event) {
  event.preventDefault();
  const last = all(".row", button.closest("fieldset")).at(-1);
  const row = last.cloneNode(true);
  all("input, select, textarea", row).forEach((control) => (control.value = ""));
  last.after(row);
  row.querySelector("input").focus();
}

function removeRow(button) {
  const row = button.closest(".row");
  row.closest("fieldset").querySelector("[data-add]").focus();
  all("input, select, textarea", row).forEach((control) => (control.value = ""));
  if (row.nextElementSibling?.matches(".row")) row.remove(); // The last is kept, for addRow to copy.
}

// On Back, a browser fetches the form again and restores what was typed, but not its hidden fields. Old text would then
// pass for an edit of the newest version, so the history entry keeps the version that the text was typed over.
function keepEditedVersion(form) {
  const { seen, opened } = form.elements;
  const arrival = performance.getEntriesByType("navigation")[0]?.type;
  if (arrival === "reload") form.reset(); // Firefox restores on a reload too.
  else if (history.state) [seen.value, opened.value] = history.state;
  history.replaceState([seen.value, opened.value], "");
  form.autocomplete = "on";
}

async function readChosenFile(input) {
  const [file] = input.files;
  if (!file) return;
  const [target, error] = [input.form.elements[input.dataset.into], input.form.querySelector("[data-unreadable]")];
  try {
    target.value = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    error.hidden = true;
  } catch {
    target.value = input.value = "";
    error.hidden = false;
  }
}

// Live updates

const TAP_MS = 700; // From deciding to tap something to having tapped it.

let lastSeen = document.querySelector("main").innerHTML;
let pressedAt = -Infinity;

const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
const isPressed = () => performance.now() - pressedAt < TAP_MS || document.querySelector("main:active");

function isInUse(form) {
  const untouched = form.cloneNode(true);
  untouched.reset();
  const [now, before] = [form, untouched].map((each) => String(new URLSearchParams(new FormData(each))));
  return now !== before || form.querySelector(":is(input, textarea, select):focus");
}

function ancestors(node) {
  return node.matches("main") ? [node] : [...ancestors(node.parentElement), node];
}

// Maps the fresh page's copy of each form in use, and of its ancestors, to the element on screen. Those elements must stay
// where they are: moving one would drop the focus, close a phone's keyboard and cut short a word being composed.
function elementsToKeep(main, fresh) {
  const identity = (form) => [form.getAttribute("action"), ...ancestors(form).map((each) => each.tagName)].join();
  const kept = new Map();
  for (const form of all("form", main).filter(isInUse)) {
    const place = all("form", main).filter((each) => identity(each) === identity(form)).indexOf(form);
    const copy = all("form", fresh).filter((each) => identity(each) === identity(form))[place];
    if (!copy) throw new Error("A form that is in use has left the page.");
    const onScreen = ancestors(form);
    ancestors(copy).forEach((each, depth) => kept.set(each, onScreen[depth]));
  }
  return kept;
}

function updateAround(element, fresh, kept) {
  if (element.matches("form")) return;
  if (element.matches("details")) fresh.open = element.open;
  for (const name of element.getAttributeNames()) if (!fresh.hasAttribute(name)) element.removeAttribute(name);
  for (const { name, value } of fresh.attributes) element.setAttribute(name, value);
  const staying = new Set(kept.values());
  for (const child of [...element.childNodes]) if (!staying.has(child)) child.remove();
  let next = element.firstChild;
  for (const child of [...fresh.childNodes]) {
    if (kept.has(child)) {
      updateAround(kept.get(child), child, kept);
      next = kept.get(child).nextSibling;
    } else element.insertBefore(child, next);
  }
}

// Each link and button, by a name that its copy has too after an update.
function controlsByName(main) {
  const [controls, counts] = [new Map(), new Map()];
  for (const control of all("a, button, summary", main)) {
    const card = control.closest(".card")?.querySelector("h3 a").href;
    const name = [card, control.getAttribute("href") ?? control.form?.getAttribute("action"), control.textContent].join();
    counts.set(name, (counts.get(name) ?? 0) + 1);
    controls.set(`${name} ${counts.get(name)}`, control);
  }
  return controls;
}

// Scrolls so that what was being read stays where it was. Whatever has still moved, or is new, briefly ignores taps.
function holdPositions(controls, tops) {
  const shift = (name) => controls.get(name).getBoundingClientRect().top - tops.get(name);
  const anchor = [...tops.keys()].find((name) => controls.has(name) && tops.get(name) > 0 && tops.get(name) < innerHeight);
  if (anchor && scrollY > 0) scrollBy(0, shift(anchor));
  const moved = [...controls.keys()].filter((name) => !tops.has(name) || Math.abs(shift(name)) > 2).map((name) => controls.get(name));
  moved.forEach((control) => control.classList.add("moved"));
  setTimeout(() => moved.forEach((control) => control.classList.remove("moved")), TAP_MS);
}

function replaceContent(main, fresh) {
  const kept = elementsToKeep(main, fresh);
  const before = [...controlsByName(main)];
  const tops = new Map(before.map(([name, control]) => [name, control.getBoundingClientRect().top]));
  const nameOf = (selector) => before.find(([, control]) => control.matches(selector))?.[0];
  const [focused, cited] = [nameOf(":focus"), nameOf(".cite[aria-expanded=true]")];
  all("noscript", fresh).forEach((each) => each.remove()); // DOMParser runs no scripts, so it parses their content.
  for (const details of all("details[id]", main)) fresh.ownerDocument.getElementById(details.id)?.toggleAttribute("open", details.open);
  updateAround(main, fresh, kept);
  showTimes();
  const controls = controlsByName(main);
  controls.get(focused)?.focus({ preventScroll: true });
  const line = controls.has(cited) && document.getElementById(controls.get(cited).hash.slice(1));
  if (line) openCitation(controls.get(cited), line);
  holdPositions(controls, tops);
}

async function refresh() {
  const answer = await fetch(location.href, { redirect: "error" });
  if (!answer.ok) throw new Error(answer.statusText);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const [main, fresh] = [document, page].map((each) => each.querySelector("main"));
  while (isPressed()) await sleep(100);
  const content = fresh.innerHTML;
  const isHeld = content !== lastSeen && !getSelection().isCollapsed; // An update would drop the selection.
  document.getElementById("paused").hidden = !isHeld;
  if (content === lastSeen) return;
  document.title = document.getElementById("news").textContent = page.title;
  if (isHeld) return;
  replaceContent(main, fresh);
  lastSeen = content;
}

let updating = Promise.resolve();

// One at a time, so that an older answer never replaces a newer one.
function update() {
  if (document.hidden) return updating;
  updating = updating.then(refresh).then(() => true, () => false);
  return updating.then((isFresh) => (document.getElementById("stale").hidden = isFresh));
}

function showHeldUpdate() {
  getSelection().removeAllRanges();
  update();
}

// A part of a page, such as a question that is being answered, may ask for more frequent updates than the page does.
function secondsToNextUpdate() {
  return Math.min(...all("[data-live]").map((each) => Number(each.dataset.live) || Infinity));
}

async function keepFresh() {
  let seconds;
  while ((seconds = secondsToNextUpdate()) < Infinity) {
    await sleep(seconds * 1000);
    await update();
  }
}

const CLICKS = {
  ".zone button": switchZone,
  "#paused button": showHeldUpdate,
  "a.cite": toggleCitation,
  "[data-add]": addRow,
  "[data-remove]": removeRow,
};

document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(CLICKS)) {
    const target = event.target.closest(selector);
    if (target) act(target, event);
  }
});
document.addEventListener("submit", (event) => {
  // A double tap must not start two runs.
  if (event.timeStamp - event.target.dataset.sentAt < DOUBLE_TAP_MS) event.preventDefault();
  event.target.dataset.sentAt = event.timeStamp;
});
document.addEventListener("formdata", sendPickedTimesInUtc);
for (const type of ["pointerdown", "touchmove"]) document.addEventListener(type, () => (pressedAt = performance.now()), { passive: true });
document.addEventListener("visibilitychange", () => secondsToNextUpdate() < Infinity && update());
all("[data-into]").forEach((input) => input.addEventListener("change", () => readChosenFile(input)));
all("form#entry").forEach(keepEditedVersion);
showTimes();
keepFresh();
