// Click a visible, enabled match, and first those that have not been clicked. Returns whether there is one, or
// null if `selector` is not one. The events go straight to the element, so a cookie banner cannot be in the way.
(selector, onlyLook) => {
  let matches;
  try {
    matches = findAll(selector);
  } catch {
    return null;
  }
  const clicked = globalThis.clicked ??= new WeakSet();
  const usable = matches.filter(element => element.checkVisibility({visibilityProperty: true})
    && !element.matches(':disabled, [aria-disabled="true"], [aria-expanded="true"]'));
  // Of several that have all been clicked, each most likely opens its own row, and would close it again.
  const target = usable.find(element => !clicked.has(element)) ?? (usable.length === 1 && usable[0]);
  if (!target || onlyLook) return Boolean(target);
  clicked.add(target);
  target.scrollIntoView({block: "center", behavior: "instant"});
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"])
    target.dispatchEvent(new PointerEvent(type, {bubbles: true, cancelable: true, composed: true, view: window}));
  return true;
}
