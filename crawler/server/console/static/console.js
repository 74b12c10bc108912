// What htmx does not do by itself: errors at their fields, local times, and menus.
"use strict";

const toast = document.getElementById("toast");

function clearProblems(within) {
  within.querySelectorAll(".error").forEach(error => error.remove());
  within.querySelectorAll("[aria-invalid]").forEach(input => input.removeAttribute("aria-invalid"));
}

function errorElement(message) {
  const error = Object.assign(document.createElement("p"), {className: "error", textContent: message});
  error.setAttribute("role", "alert");
  return error;
}

function showToast(message, source) {
  Object.assign(toast, {textContent: message, hidden: false});
  toast.dataset.source = source;
}

function showAtField(place, message, mayTakeFocus) {
  for (let folded = place.closest("details"); folded; folded = folded.parentElement.closest("details")) folded.open = true;
  if (!place.checkVisibility()) return false;
  const error = place.appendChild(errorElement(message));
  const input = place.querySelector(":scope > :is(input, textarea, select), .joined input");
  error.id = `${place.dataset.field}-error`;
  input?.setAttribute("aria-invalid", "true");
  input?.setAttribute("aria-errormessage", error.id);
  if (mayTakeFocus) (input ?? place).scrollIntoView({block: "center"});
  if (mayTakeFocus) input?.focus({preventScroll: true});
  return true;
}

// The server answers a mistake with this event, and leaves the page as it is.
document.addEventListener("problem", ({target, detail: {message, field}}) => {
  if (target.matches(".loading")) return target.replaceWith(errorElement(message));
  const form = target.closest("form");
  if (!form) return showToast(message, target.matches("[hx-get]") ? "polling" : "action");
  const name = {login: "password", auth: "password"}[field] ?? field;
  const place = [form, ...form.querySelectorAll("[data-field]")].find(one => one.dataset.field === name);
  // The picker learns while someone is typing, so it must not take the focus away.
  if (place && showAtField(place, message, name !== "picked")) return;
  const error = errorElement(message), shownIn = document.querySelector(target.getAttribute("hx-target"));
  if (shownIn && target !== form) shownIn.replaceChildren(error);
  else form.append(error);
  error.scrollIntoView({block: "nearest"});
});

document.addEventListener("htmx:beforeRequest", ({target, detail}) => {
  if (detail.requestConfig.verb === "get") return;
  toast.hidden = true;
  if (target.closest("form")) clearProblems(target.closest("form"));
});
document.addEventListener("htmx:afterSwap", () => toast.dataset.source === "polling" && (toast.hidden = true));
document.addEventListener("htmx:sendError", () => showToast("The server cannot be reached.", "polling"));
document.addEventListener("htmx:responseError", ({detail}) =>
  showToast(`The server has answered with the status ${detail.xhr.status}.`, "polling"));

// A part that refreshes itself must not be replaced in the middle of a click, or of an action.
document.addEventListener("htmx:beforeSwap", event => {
  const {target, requestConfig} = event.detail;
  const isRefresh = requestConfig.elt.getAttribute("hx-trigger")?.startsWith("every");
  if (isRefresh && target.querySelector(":active, button.htmx-request")) event.preventDefault();
});

function showLocalTimes(within) {
  for (const time of within.querySelectorAll("time[datetime]")) {
    const moment = new Date(time.dateTime);
    const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    time.textContent = moment.toLocaleString([], {year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit"});
  }
}
showLocalTimes(document);
document.addEventListener("htmx:afterSwap", () => showLocalTimes(document));

const timezone = document.getElementById("timezone");
if (timezone) timezone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
if (location.hash === "#timing") document.querySelector("details#timing")?.setAttribute("open", "");

document.addEventListener("click", ({target}) => {
  if (target === toast) toast.hidden = true;
  document.querySelectorAll(".menu[open]").forEach(menu => menu.contains(target) || (menu.open = false));
});
document.addEventListener("keydown", ({key, target}) => {
  const menu = key === "Escape" && target.closest(".menu[open]");
  if (menu) menu.open = false;
  if (menu) menu.querySelector("summary").focus();
  if (key === "Escape") toast.hidden = true;
});
