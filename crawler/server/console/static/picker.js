// The picker: a click on a box adds a row with its value, and any change of the rows has the server learn anew.
"use strict";

const MAX_SHARED_URL_LENGTH = 4000;
const picker = document.getElementById("picker"), fields = picker.closest("form").elements;
const rows = document.getElementById("picked"), page = document.getElementById("page");
const learned = document.getElementById("learned"), learnButton = document.getElementById("learn");
let lastQuestion = null, lastShown = null, rowsOfTheList = [];
// While this holds, the spec lacks what the rows say.
let hasLearningFailed = false;

const inputOf = (row, name) => row.querySelector(`[name=${name}]`);
const valueOf = box => JSON.parse(box.dataset.value);
const hasValues = () => [...rows.children].some(row => inputOf(row, "value").value.trim());
const firstUrl = () => fields.urls.value.trim().split(/\s*\n/)[0];

function suggestedName(box) {
  const isAmount = /^\D{0,4}\d[\d.,\s]*\D{0,4}$/.test(valueOf(box)) && /\p{Sc}|\b(USD|EUR|GBP|CHF|kr|zł)/u.test(valueOf(box));
  if (box.dataset.tag === "img") return "image";
  if (isAmount) return "price";
  const before = box.previousElementSibling, label = before?.dataset.tag && valueOf(before);
  const isLabel = label && label.length < 30 && (["th", "dt"].includes(before.dataset.tag) || label.endsWith(":"));
  if (isLabel) return label.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").trim().replaceAll(" ", "_") || "text";
  return {time: "date", a: "title", h1: "title", h2: "title", h3: "title", h4: "title"}[box.dataset.tag] ?? "text";
}

function addRow(name, value, link) {
  const taken = [...rows.children].map(row => inputOf(row, "field").value);
  let free = name;
  for (let number = 2; taken.includes(free); number++) free = `${name}_${number}`;
  const row = rows.appendChild(document.getElementById("picked-row").content.firstElementChild.cloneNode(true));
  inputOf(row, "field").value = free;
  inputOf(row, "value").value = value;
  setLink(row, link);
  return row;
}

function setLink(row, link) {
  row.dataset.link = link ?? "";
  row.querySelector(".link-actions").hidden = !link;
}

function markBoxes() {
  for (const box of page.querySelectorAll("rect")) box.setAttribute("aria-selected", Boolean(box.row?.isConnected));
}

function shareUrl() {
  // An address with a password in it must not get into the browser's history.
  if (!("sharesUrl" in picker.dataset) || firstUrl().includes("@")) return;
  const query = new URLSearchParams({job: "fields", url: firstUrl(), unit: fields.unit.value, entry: fields.entry.value});
  for (const input of rows.querySelectorAll("input")) query.append(input.name, input.value);
  if (query.toString().length < MAX_SHARED_URL_LENGTH) history.replaceState(null, "", `/new?${query}`);
}

function learn() {
  markBoxes();
  shareUrl();
  const inputs = [...rows.querySelectorAll("input"), fields.unit, fields.entry, fields.urls, fields.earlier_spec];
  const question = JSON.stringify(inputs.map(input => input.value));
  if (question === lastQuestion) return;
  lastQuestion = question;
  if (hasValues()) htmx.trigger(learnButton, "learn");
  else forgetLearned();
}

// What was learnt no longer goes with the rows.
function forgetLearned() {
  learned.replaceChildren();
  fields.spec.value = fields.earlier_spec.value;
}

// The picked values are a part of the edited text, and later ones are added to that.
function keepEditedSpec() {
  fields.earlier_spec.value = fields.spec.value;
  rows.replaceChildren();
  picker.querySelector("[data-replace]")?.closest(".banner").remove();
  lastQuestion = null;
  markBoxes();
}

function showPage() {
  shareUrl();
  const wanted = JSON.stringify([firstUrl(), fields.entry.value]);
  if (wanted === lastShown) return;
  lastShown = wanted;
  htmx.trigger("#show-page", "show");
}

function goToEntry(url) {
  if (!fields.entry.value) rowsOfTheList = [...rows.children];
  fields.entry.value = url;
  rows.replaceChildren(...(url ? [] : rowsOfTheList));
  learn();
  showPage();
  document.getElementById("show-page").focus();
}

function toggle(box) {
  if (box.row?.isConnected) box.row.remove();
  else box.row = addRow(suggestedName(box), valueOf(box), box.dataset.link);
  learn();
}

page.addEventListener("click", ({target}) => target.matches("rect") && toggle(target));

// Rows may be there before their page is, as when the URL has held them.
page.addEventListener("htmx:afterSwap", () => {
  const boxes = [...page.querySelectorAll("rect")];
  for (const row of rows.children) {
    const box = boxes.find(one => !one.row && valueOf(one) === inputOf(row, "value").value);
    if (box) setLink(box.row = row, box.dataset.link);
  }
  markBoxes();
});

const beginVisit = () => fields.visit.value = crypto.getRandomValues(new Uint32Array(2)).join("-");
beginVisit();
picker.addEventListener("click", ({target}) => target.id === "show-page" && beginVisit(), {capture: true});

// The boxes are one stop for the Tab key, since a page has hundreds.
page.addEventListener("keydown", event => {
  const list = event.target, boxes = [...page.querySelectorAll("rect")];
  const at = boxes.findIndex(box => box.id === list.getAttribute("aria-activedescendant"));
  const step = {ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity}[event.key];
  if (step && boxes.length) {
    const next = boxes[Math.max(0, Math.min(boxes.length - 1, at + step))];
    boxes[at]?.classList.remove("active");
    next.classList.add("active");
    list.setAttribute("aria-activedescendant", next.id);
    next.scrollIntoView({block: "nearest", inline: "nearest"});
  } else if (["Enter", " "].includes(event.key) && boxes[at]) toggle(boxes[at]);
  else return;
  event.preventDefault();
});

picker.addEventListener("click", ({target}) => {
  const row = target.closest(".picked");
  if (target.matches("[data-add]")) inputOf(addRow("text", ""), "field").select();
  if (target.matches("[data-open]")) goToEntry(row.dataset.link);
  if (target.matches("[data-back]")) goToEntry("");
  if (target.matches("[data-add-link]")) addRow("link", row.dataset.link);
  if (target.matches("[data-remove]")) row.remove();
  if (target.matches("[data-remove]")) picker.querySelector("[data-add]").focus();
  if (target.matches("[data-replace]")) fields.earlier_spec.value = "";
  if (target.matches("[data-remove], [data-add-link], [data-replace]")) learn();
});

picker.addEventListener("change", ({target}) => {
  if (target === fields.entry) showPage();
  if (target === fields.spec) keepEditedSpec();
  else learn();
});

// Enter in one of the picker's fields must not start the crawl.
picker.addEventListener("keydown", event => {
  if (event.key !== "Enter" || !event.target.matches("input")) return;
  event.preventDefault();
  event.target.dispatchEvent(new Event("change", {bubbles: true}));
});

// The last row may be removed while the server is learning from it, or while a request waits its turn.
learnButton.addEventListener("htmx:confirm", event => {
  if (event.detail.triggeringEvent?.type !== "click" && !hasValues()) event.preventDefault();
});
learned.addEventListener("htmx:afterSwap", ({detail}) => {
  if (detail.requestConfig.formData.has("value") && !rows.children.length) return forgetLearned();
  const result = learned.querySelector("[data-spec]");
  fields.spec.value = result ? JSON.parse(result.dataset.spec) : fields.earlier_spec.value;
});

// The answer would replace whatever was typed into the spec meanwhile.
learnButton.addEventListener("htmx:beforeRequest", () => {
  fields.spec.readOnly = true;
  hasLearningFailed = false;
});
learnButton.addEventListener("htmx:afterRequest", () => fields.spec.readOnly = false);
for (const failure of ["problem", "htmx:sendError", "htmx:responseError"]) {
  learnButton.addEventListener(failure, () => {
    forgetLearned();
    hasLearningFailed = true;
  });
}

// The form must not be sent with a spec that lacks a value, or that has a field's old name.
picker.closest("form").addEventListener("htmx:confirm", event => {
  const isLearning = () => learned.matches(".htmx-request");
  if (picker.contains(event.target) || fields.job.value !== "fields") return;
  if (isLearning()) {
    event.preventDefault();
    const submitter = event.detail.triggeringEvent.submitter ?? event.target;
    const sendOnceLearnt = () => isLearning() ? setTimeout(sendOnceLearnt, 100) : submitter.click();
    sendOnceLearnt();
  } else if (hasLearningFailed && hasValues()) {
    event.preventDefault();
    rows.scrollIntoView({block: "center"});
    if (!picker.querySelector(".error")) htmx.trigger(learnButton, "learn");
  }
});

const showPageIfWanted = () => fields.job.value === "fields" && firstUrl() && showPage();
let listUrl = firstUrl();
picker.closest("form").addEventListener("change", ({target}) => {
  // An entry belongs to the list at the earlier address.
  if (listUrl && listUrl !== firstUrl()) fields.entry.value = "";
  listUrl = firstUrl();
  if (["job", "urls"].includes(target.name)) showPageIfWanted();
});
document.addEventListener("DOMContentLoaded", () => {
  if (!("showsPage" in picker.dataset)) return;
  showPageIfWanted();
  if (rows.children.length) learn();
});
