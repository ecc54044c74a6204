// Small helpers for building the page. Text only ever becomes text nodes.

import { element } from "../felt/pieces.js";

export const byId = (id) => document.getElementById(id);

export function showScreen(name) {
  byId("screen").replaceChildren(byId(`${name}-screen`).content.cloneNode(true));
  scrollTo(0, 0);
}

/** A live region is read out again whenever it is written, so an unchanged text is left alone. */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export function button(text, onClick, label = text) {
  const made = element("button", "plain", text);
  made.setAttribute("aria-label", label);
  made.addEventListener("click", onClick);
  return made;
}

const drawn = new WeakMap();

/** Rebuilds only if `facts` have changed, so that a click or the focus is not lost to someone else's bet. */
export function redraw(id, facts, build) {
  const [list, key] = [byId(id), JSON.stringify(facts)];
  if (drawn.get(list) === key) return;
  drawn.set(list, key);
  const focused = list.contains(document.activeElement) && document.activeElement.getAttribute("aria-label");
  list.replaceChildren(...build().filter(Boolean));
  if (focused) [...list.querySelectorAll("[aria-label]")].find((each) => each.ariaLabel === focused)?.focus();
}
