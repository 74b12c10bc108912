// Pairing the rows of a list that has been scrolled.
//
// Neither its node nor its content tells a row from the others, because lists reuse their nodes and rows may be
// equal. Its position does. A list may move as a whole, as when it drops rows and leaves no space for them, so
// positions are stored without the list's `shift`, which is found from the rows that two looks have in common.

const BAND_PIXELS = 64;
const MAX_SHIFTS_TRIED = 30;

function pairByPosition(list) {
  const {entry, before, fresh, place} = list;
  if (isOnlyExtended(list)) return {pairs: new Map(before.map((kept, at) => [fresh[at], kept])), keeps: () => false};
  if (isSidePanel(list) || isOnlyReordered(list)) return pairParts(list);
  const fit = bestFit(list);
  if (isNextPage(list, fit)) return turnPage(list);
  entry.shift = fit.shift;
  const pairs = new Map(fit.equal), placed = fresh.filter(child => measure(child, place));
  for (const child of placed) {
    child.box.y -= fit.shift;
    child.isPlaced = true;
  }
  pairMovedRows(pairs, list, fit);
  const partners = new Set(pairs.values());
  for (const [child, kept] of fit.changed) if (!pairs.has(child) && !partners.has(kept)) pairs.set(child, kept);

  const kinds = countBy([...entry.children, ...fresh.filter(child => !pairs.has(child))], child => child.view.kind);
  const hidden = fresh.filter(child => !child.box);
  // A spare row waits out of sight, with whatever it showed last.
  const ignored = new Set(hidden.filter(child => hasBeenVisible(child) && kinds.get(child.view.kind) > 2));
  pairBy(pairs, before.filter(child => !child.box), hidden.filter(child => !ignored.has(child)), view => view.node);
  pairBy(pairs, before.filter(child => !child.view.content || !isRow(child, list)), fresh, view => view.node);
  for (const child of ignored) pairs.delete(child);

  const staying = [...pairs.values()].filter(child => child.box && isRow(child, list));
  const firstY = staying.reduce((least, child) => Math.min(least, child.box.y), Infinity);
  function keeps(child) {
    if (!child.view.content || !child.box || hasMoved(child)) return false;
    // What leaves from above has scrolled away. Elsewhere, it may be a spinner that has done its job.
    return child.box.y < firstY || (kinds.get(child.view.kind) > 1 && !isPlaceholder(child.view));
  }
  return {pairs, keeps, ignored, isPlaced: true};
}

const onceVisibleNodes = new WeakSet();

function hasBeenVisible(entry) {
  return onceVisibleNodes.has(entry.view.node) || Boolean(entryOfNode.get(entry.view.node)?.box);
}

// Whether every row is where it was, and any new ones follow. That is usual, and needs little measuring.
function isOnlyExtended({entry, before, fresh, place}) {
  for (const kept of before) if (kept.box) onceVisibleNodes.add(kept.shown.node);
  if (entry.isVirtual || before.some((kept, at) => kept.shown.node !== fresh[at]?.view.node)) return false;
  const changed = [...before.keys()].filter(at => before[at].shown.content !== fresh[at].view.content);
  const hasStayed = at => {
    const [was, is] = [before[at].box, measure(fresh[at], place)];
    return was && is ? Math.abs(is.y - (entry.shift ?? 0) - was.y) <= tolerance(was) : was === is;
  };
  // Rows that look alike can be reused without any change to their content.
  const mayBeReused = before.length < 1000 && !areDistinct(before) && !isPinned(entry.view.node);
  return changed.length <= before.length / 2 && (mayBeReused ? [...before.keys()] : changed).every(hasStayed);
}

function areDistinct(entries, key = "content") {
  const filled = entries.filter(entry => entry.view.content);
  return new Set(filled.map(entry => entry.view[key])).size === filled.length;
}

// A carousel rotates the same rows through the same places.
function isOnlyReordered({entry, before, fresh}) {
  const contents = new Set(before.map(kept => kept.view.content));
  const isSameSet = before.length === fresh.length && fresh.every(child => contents.has(child.view.content));
  return isSameSet && !entry.isVirtual && areDistinct(before) && areDistinct(fresh);
}

// What stays on the screen moves through the page, so its position says nothing about its rows.
function isSidePanel({entry, before, fresh}) {
  const {node} = entry.view;
  if (entry.isVirtual || !isPinned(node)) return false;
  return Math.max(node.clientHeight, node.scrollHeight) < innerHeight / 2 || differOnlyInNumbers(before, fresh);
}

// Whether an element stays on the screen while what is around it scrolls.
function isPinned(node) {
  for (; node && !isScroller(node); node = node.parentElement)
    if (/fixed|sticky/.test(getComputedStyle(node).position)) return true;
  return false;
}

function tolerance(box) {
  return Math.max(2, Math.min(box.height / 2 - 1, BAND_PIXELS));
}

// The shift under which the fresh rows agree best with the kept ones. With it come the `equal` and the `changed`
// pairs, the number of `matches` among rows, and the number of `conflicts`.
function bestFit(list) {
  const bands = new Map();
  for (const kept of list.entry.children) {
    const band = kept.box && !kept.isEarlier && Math.floor(kept.box.y / BAND_PIXELS);
    if (band || band === 0) (bands.get(band) ?? bands.set(band, []).get(band)).push(kept);
  }
  let best = null;
  for (const shift of [...new Set(likelyShifts(list))].slice(0, MAX_SHIFTS_TRIED)) {
    const fit = fitAt(shift, list, bands);
    if (fit.matches && !fit.conflicts) return fit;
    if (!best || (fit.matches && fit.matches - fit.conflicts > best.matches - best.conflicts)) best = fit;
  }
  return best;
}

function* likelyShifts(list) {
  const current = list.entry.shift ?? 0;
  const older = list.before.filter(kept => kept.box && isRow(kept, list));
  const newer = list.fresh.filter(child => measure(child, list.place) && isRow(child, list));
  const shiftOf = (kept, child) => Math.round(child.box.y - kept.box.y);
  // A row that is reused moves down. So one that has moved up unchanged is the same row.
  const byNode = new Map(newer.map(child => [child.view.node, child]));
  const survivor = older.find(kept => byNode.get(kept.view.node)?.view.content === kept.view.content);
  const survivorShift = survivor && shiftOf(survivor, byNode.get(survivor.view.node));
  if (survivor && survivorShift < current - 1 && !list.step.hasScrolledBack) yield survivorShift;
  yield current;
  const [olderCounts, newerCounts] = [older, newer].map(rows => countBy(rows, row => row.view.content));
  for (const kept of [...older.slice(-3).reverse(), ...older.slice(0, 3)]) {
    const {content} = kept.view, isUnique = olderCounts.get(content) === 1 && newerCounts.get(content) === 1;
    for (const child of newer.filter(child => child.view.content === content).reverse())
      if (isUnique || shiftOf(kept, child) < current) yield shiftOf(kept, child);
  }
}

function fitAt(shift, list, bands) {
  const fit = {shift, equal: new Map(), changed: new Map(), matches: 0, conflicts: 0}, taken = new Set();
  for (const child of list.fresh) {
    const box = measure(child, list.place);
    if (!box) continue;
    const y = box.y - shift, band = Math.floor(y / BAND_PIXELS), distance = kept => Math.abs(kept.box.y - y);
    const near = [band - 1, band, band + 1].flatMap(number => bands.get(number) ?? [])
      .filter(kept => !taken.has(kept) && distance(kept) <= Math.min(tolerance(kept.box), tolerance(box)))
      .filter(kept => Math.abs(kept.box.x - box.x) <= Math.min(kept.box.width, box.width) / 2)
      .sort((a, b) => distance(a) - distance(b));
    const equal = near.find(kept => kept.view.content === child.view.content);
    // A spacer may begin where a row once did.
    const isSpacer = kept => !child.view.content && box.height > kept.box.height * 2;
    const partner = equal ?? near.find(kept => kept.view.content && !isSpacer(kept)) ?? near.find(kept => !isSpacer(kept));
    if (!partner) continue;
    taken.add(partner);
    (equal ? fit.equal : fit.changed).set(child, partner);
    if (!isRow(child, list) || isPlaceholder(child.view) || isPlaceholder(partner.view)) continue;
    if (equal) fit.matches++;
    else if (!mayBePlaceholder(child, partner, list, "fresh") && !mayBePlaceholder(partner, child, list, "before")) fit.conflicts++;
  }
  return fit;
}

// Pair what has moved by itself: a sticky heading, the rows below one that has grown, or a wrapper of rows.
function pairMovedRows(pairs, {before, fresh}, fit) {
  const older = before.filter(kept => kept.box && kept.view.content), partners = new Set(pairs.values());
  const newer = fresh.filter(child => child.box && child.view.content);
  const [olderCounts, newerCounts] = [older, newer].map(rows => countBy(rows, row => row.view.content));
  const byContent = new Map(older.map(kept => [kept.view.content, kept]));
  const byNode = new Map(older.map(kept => [kept.view.node, kept]));
  const ys = older.map(kept => kept.box.y).sort((a, b) => a - b), span = ys.at(-1) - ys[0];
  for (const child of newer.filter(child => !pairs.has(child))) {
    const {node, content} = child.view, twin = byContent.get(content), sameNode = byNode.get(node);
    let partner = null;
    if (olderCounts.get(content) === 1 && newerCounts.get(content) === 1) {
      const isNear = Math.abs(twin.box.y - child.box.y) <= span && (twin === sameNode || fit.conflicts > 0);
      twin.keepsItsPlace = /fixed|sticky/.test(getComputedStyle(node).position);
      if (isNear || twin.keepsItsPlace) partner = twin;
    }
    const overlaps = sameNode && Math.abs(sameNode.box.y - child.box.y) < sameNode.box.height - 1;
    if (!partner && overlaps && sameNode.box.height > innerHeight / 2 && holdsList(child.view)) partner = sameNode;
    if (partner && !partners.has(partner)) partners.add(pairs.set(child, partner).get(child));
  }
}

// Whether reaching the end has made the list show other rows in the same places.
function isNextPage(list, fit) {
  if (!list.step.wasAtEnd || fit.matches > fit.conflicts / 4 || fit.conflicts < 3) return false;
  const [older, newer] = [[...fit.changed.values()], [...fit.changed.keys()]];
  const patterns = new Set(newer.map(child => child.view.pattern)), kinds = new Set(newer.map(child => child.view.kind));
  const werePlaceholders = older.every(kept => kept.view.pattern === older[0].view.pattern) && !patterns.has(older[0].view.pattern);
  const isSameTemplate = older.some(kept => kinds.has(kept.view.kind));
  return isSameTemplate && !werePlaceholders && !differOnlyInNumbers(older, newer);
}

// Whether each row still has its own words, as in a table of prices that are kept up to date.
function differOnlyInNumbers(older, newer) {
  if (older.some((kept, at) => kept.view.pattern !== newer[at]?.view.pattern)) return false;
  if (areDistinct(older, "pattern")) return true;
  const counts = countBy(older.flatMap(kept => [...new Set(textsOf(kept.view))]), text => text);
  const namesIn = ({view}) => textsOf(view).filter(text => counts.get(text) === 1 && /\p{L}/u.test(text));
  return older.every((kept, at) => namesIn(kept).some(name => namesIn(newer[at]).includes(name)));
}

// A list that reuses its nodes has them in any order. The rows of a pager's earlier pages stay in front.
function sortedByPosition(entries) {
  const start = entries.findLastIndex(entry => entry.isEarlier) + 1;
  let box = {x: 0, y: -Infinity};
  const boxes = new Map(entries.slice(start).map(entry => [entry, box = entry.box ?? box]));
  const compare = (a, b) => Math.abs(a.y - b.y) > 2 ? a.y - b.y : (a.x - b.x) * (document.dir === "rtl" ? -1 : 1);
  return [...entries.slice(0, start), ...[...boxes.keys()].sort((a, b) => compare(boxes.get(a), boxes.get(b)))];
}
