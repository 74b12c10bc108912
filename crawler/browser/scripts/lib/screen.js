// Judging whether what is on the screen has finished loading, and how far below it all is finished too.
//
// The page is seen as blocks, which are its largest elements that fill at most half a screen. The first blocks
// of each kind get a pause, in which it shows whether they load anything. Later ones of a kind that did not are
// passed without one.

// A gap of this share of the screen may be where rows have yet to be drawn.
const GAP_SHARE = 0.25;
const MAX_SCREENS_AHEAD = 200;
// This many blocks of a kind must have changed before all of that kind are expected to.
const LAZY_EXAMPLES = 3;

// What has been on the screen through a pause, and what has been seen to stand in for real rows.
const confirmedKinds = new Set(), confirmedLooks = new Set(), placeholderLooks = new Set();
// For each kind: how many blocks have changed once, how many twice, and so on.
const updatesOfKind = new Map();

function lookOf(view) {
  return combine(view.kind, view.pattern);
}

function isPlaceholder(view) {
  return !view.content || placeholderLooks.has(lookOf(view));
}

function isLookRepeated(view, list, side) {
  list.looks ??= {
    before: countBy(list.before, kept => lookOf(kept.view)),
    fresh: countBy(list.fresh, child => lookOf(child.view)),
  };
  return list.looks[side].get(lookOf(view)) > 1;
}

// Whether a row looks like its neighbours, unlike its partner, and has not yet been seen to stay.
function mayBePlaceholder({view}, partner, list, side) {
  const isUnconfirmed = view.pattern !== partner.view.pattern && !confirmedLooks.has(lookOf(view));
  return isUnconfirmed && !list.step.clicked && isLookRepeated(view, list, side);
}

// Some lists show placeholders for as long as they move, even in place of the rows that they have shown.
function hasBecomePlaceholder(kept, fresh, list) {
  const older = kept.view, newer = fresh.view;
  if (list.step.clicked || isPlaceholder(older) || older.pattern === newer.pattern) return false;
  if (isPlaceholder(newer)) return true;
  const wasReal = confirmedLooks.has(lookOf(older)) || !isLookRepeated(older, list, "before");
  return wasReal && mayBePlaceholder(fresh, kept, list, "fresh") && !hasOnlyGrown(older, newer);
}

function noteUpdate(kept, newer, list) {
  const older = kept.view, look = lookOf(older);
  if (older.pattern !== newer.pattern && !confirmedLooks.has(look) && isLookRepeated(older, list, "before"))
    placeholderLooks.add(look);
  // A placeholder is known by its look, so the rows that come without one need not be waited for.
  if (placeholderLooks.has(look)) return;
  const counts = updatesOfKind.get(kept.firstKind) ?? updatesOfKind.set(kept.firstKind, []).get(kept.firstKind);
  if (kept.updates < 3) counts[kept.updates] = (counts[kept.updates] ?? 0) + 1;
  kept.updates++;
}

function isScroller(element) {
  return element !== document.scrollingElement && element !== document.documentElement && element.localName !== "textarea"
    && element.clientHeight >= 50 && /auto|scroll/.test(getComputedStyle(element).overflowY);
}

function screenOf(scroller) {
  if (scroller === document.scrollingElement) return {top: 0, height: innerHeight};
  return {top: scroller.getBoundingClientRect().top + scroller.clientTop, height: Math.min(scroller.clientHeight, innerHeight)};
}

// Gives the `pause` that the screen needs, which is "none", "short" or "long", and `finishedUntil`, in pixels
// from the screen's top. `confirm()` is for when that pause is over.
function inspectScreen(scroller) {
  const screen = screenOf(scroller), bottom = screen.top + screen.height, gapSize = screen.height * GAP_SHARE;
  const end = screen.top - scroller.scrollTop + scroller.scrollHeight;
  const blocks = [], blanks = [], visited = [];
  let until = Math.min(end, screen.top + screen.height * MAX_SCREENS_AHEAD), pause = "none";

  function stopAt(y, length, isOnScreen = y < bottom) {
    until = Math.min(until, y);
    if (isOnScreen && pause !== "long") pause = length;
  }

  function checkGap(entry, from, to) {
    if (to - from <= (entry.holdsVirtualList ? gapSize : screen.height)) return;
    if (entry.staysBlank && !entry.holdsVirtualList) return;
    const isOnScreen = Math.min(to, bottom) - Math.max(from, screen.top) > gapSize;
    if (isOnScreen) blanks.push(entry);
    if (isOnScreen || to > bottom) stopAt(from, entry.blankPauses > 2 ? "short" : "long", isOnScreen);
  }

  function visit(entry, top, limit) {
    let covered = top, previous = null;
    visited.push(entry);
    for (const part of partsFrom(entry, screen.top)) {
      const child = part.entry, isTall = part.bottom - part.top > screen.height / 2;
      if (part.top > Math.max(until, bottom)) return checkGap(entry, covered, part.top);
      if (isTall && !child.shown.content) continue;
      checkGap(entry, covered, part.top);
      covered = Math.max(covered, part.bottom);
      if (part.bottom <= screen.top) continue;
      if (isTall && child.present.length && child.view === child.shown && !isScroller(child.shown.node)) {
        visit(child, part.top, part.bottom);
        continue;
      }
      blocks.push(part);
      const needed = pauseFor(child, previous?.entry);
      if (needed) stopAt(previous && needed.isForLook ? previous.top : part.top, needed.length);
      previous = part;
    }
    checkGap(entry, covered, limit);
  }

  const root = scroller === document.scrollingElement ? keptPage.root : entryOfNode.get(scroller);
  if (root) visit(root, screen.top - scroller.scrollTop, end);
  let filled = screen.top;
  for (const block of blocks.sort((a, b) => a.top - b.top))
    if (block.top - filled <= gapSize) filled = Math.max(filled, block.bottom);
  if (end - filled > gapSize) stopAt(filled, "short", bottom - filled > gapSize);

  function confirm() {
    for (const entry of blanks) Object.assign(entry, {staysBlank: true, blankPauses: (entry.blankPauses ?? 0) + 1});
    for (const {entry} of blocks.filter(block => block.top < bottom)) {
      const look = lookOf(entry.shown);
      confirmedKinds.add(entry.shown.kind);
      confirmedLooks.add(look);
      placeholderLooks.delete(look);
    }
    // What seemed a placeholder has stayed, so it is real content, in the rows just off the screen too.
    for (const entry of visited.flatMap(parent => parent.present))
      if (entry.view !== entry.shown && entry.shown.content && confirmedLooks.has(lookOf(entry.shown)))
        expand(Object.assign(entry, {view: entry.shown}));
  }
  return {pause, finishedUntil: until - screen.top, confirm};
}

function pauseFor(entry, previous) {
  const view = entry.shown, look = lookOf(view);
  if (entry.view !== view || placeholderLooks.has(look)) return {length: "long"};
  // Placeholders look alike. In a list that drops its rows, there is no second chance to see what replaces them.
  if (!confirmedLooks.has(look) && previous && lookOf(previous.shown) === look)
    return {length: keptPage.isVirtual ? "long" : "short", isForLook: true};
  const expectsUpdate = updatesOfKind.get(entry.firstKind)?.[entry.updates] >= LAZY_EXAMPLES;
  return expectsUpdate || !confirmedKinds.has(view.kind) ? {length: "short"} : null;
}

// An entry's visible children from top to bottom, each with its `top` and `bottom` on the screen.
function* partsFrom(entry, top) {
  const children = entry.present;
  if (children.length <= 500) return yield* children.flatMap(partsOf).sort((a, b) => a.top - b.top);
  // So many children are in order, and measuring them all would take long.
  let [low, high] = [0, children.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (partsOf(children[middle]).at(-1)?.bottom <= top) low = middle;
    else high = middle;
  }
  for (let at = low; at < children.length; at++) yield* partsOf(children[at]);
}

function partsOf(entry) {
  const {node} = entry.shown, rect = node.getBoundingClientRect();
  if (!rect.width && !rect.height) return entry.shown.content ? entry.present.flatMap(partsOf) : [];
  const overflows = node.scrollHeight > rect.height + 1 && getComputedStyle(node).overflowY === "visible";
  return [{entry, top: rect.top, bottom: overflows ? rect.top + node.scrollHeight : rect.bottom}];
}
