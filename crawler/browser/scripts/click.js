// Click a visible, enabled match, and first those that have not been clicked. Returns whether there is one, or
// null if `selector` is not one. The events go straight to the element, so a cookie banner cannot be in the way.
// `mode` is "click", or else "find" or "find another", which only look.
async (selector, mode) => {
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
  // One that has brought rows is a pager's, which may have a button both above and below.
  const last = globalThis.lastClick, pager = last?.hasBroughtRows && usable.includes(last.target) && last.target;
  const unclicked = usable.find(element => !clicked.has(element));
  // After a click in vain, a button that is merely drawn afresh does not count as another.
  if (mode === "find another") return Boolean(unclicked) && last.target.isConnected;
  const target = unclicked ?? (usable.length === 1 ? usable[0] : pager);
  if (!target || mode === "find") return Boolean(target);
  clicked.add(target);
  target.scrollIntoView({block: "center", behavior: "instant"});
  const withAncestors = nodes => {
    const all = new Set();
    for (let node of nodes) for (; node && !all.has(node); node = node.assignedSlot ?? node.parentNode ?? node.host) all.add(node);
    return all;
  };
  const holders = withAncestors([target]), changed = [];
  const observer = new MutationObserver(records => records.forEach(record => changed.push(record.target, ...record.addedNodes)));
  observer.observe(document, EVERY_CHANGE);
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"])
    target.dispatchEvent(new PointerEvent(type, {bubbles: true, cancelable: true, composed: true, view: window}));
  // Frameworks draw in the microtasks after an event. No timer runs before those, so no clock can have ticked.
  for (let turn = 0; turn < 20; turn++) await null;
  observer.disconnect();
  const changedAtOnce = withAncestors(changed);
  for (const node of changed) for (const inner of node.querySelectorAll?.("*") ?? []) changedAtOnce.add(inner);
  globalThis.lastClick = {target, clicked: holders, changedAtOnce, isOver: false};
  return true;
}
