// The page with all that it has shown so far, including the rows that its lists have dropped or replaced.
//
// It is a tree of entries, one for each element. After a step, the children of each changed element are paired
// with its entries. by_position.js does that for a list that was scrolled, and after_click.js after a click.
// An entry without a partner has left the page, and stays in the tree if it is a row.
//
// An entry has:
//   view       what the parser will get
//   shown      what the page shows in its place, which differs from `view` if the row has become a placeholder
//   children   its entries, and `present`, those of them that are still in the page
//   leading    the text and comments before it; `trailing` has those after its last child
//   box        its place, which does not change as the page scrolls, or null if it is hidden
//   isGone     it has left the page, but may come back
//   isEarlier  it belongs to an earlier page of a pager, and is never paired again
//   isRepeat   a pager has come back to it, so the tree holds it already

const keptPage = {root: null, differsFromPage: false, isVirtual: false};
const entryOfNode = new WeakMap();

// `step` says what was done to the page, and collects what came of it.
function updateKeptPage(step) {
  Object.assign(step, {newRows: 0, hasTurnedPage: false, doubts: []});
  const view = documentView(), place = {offset: scrollY, ancestors: []};
  if (keptPage.root) merge(keptPage.root, view, place, step);
  else expand(keptPage.root = newEntry(view), place);
}

function keptHtmlElement(entry = keptPage.root) {
  const element = entry.view.copy.cloneNode(true);
  const append = views => views.forEach(view => element.appendChild(view.copy.cloneNode()));
  for (const child of entry.children) {
    if (child.isRepeat) continue;
    append(child.leading);
    element.appendChild(keptHtmlElement(child));
  }
  append(entry.trailing);
  return element;
}

function newEntry(view, leading = []) {
  return {view, shown: view, leading, firstKind: view.kind, updates: 0};
}

function newChildEntries(entry) {
  const entries = [];
  entry.trailing = [];
  for (const view of entry.view.children) {
    if (view.tag) entries.push(newEntry(view, entry.trailing.splice(0)));
    else entry.trailing.push(view);
  }
  return entries;
}

// Give a new entry its children. Without a `place`, it is a copy of something that has left the page.
function expand(entry, place) {
  entry.children = entry.present = newChildEntries(entry);
  const inner = place && placeInside(entry, place);
  if (place) entryOfNode.set(entry.view.node, entry);
  for (const child of entry.children) {
    if (place) measure(child, inner);
    expand(child, inner);
  }
  return entry;
}

// `offset` is how far everything around the children has been scrolled.
function placeInside(entry, place) {
  const {node} = entry.view, isScrolled = entry.view.size > 1 && node !== document.scrollingElement;
  return {...place, offset: place.offset + (isScrolled ? node.scrollTop : 0), ancestors: [...place.ancestors, entry]};
}

function measure(entry, place) {
  if (entry.box !== undefined) return entry.box;
  const rect = visibleRect(entry.view.node), y = rect && rect.top + place.offset;
  // Some lists park their spare rows far above the page.
  const isOnPage = rect && y + rect.height >= 0 && rect.right + scrollX > -innerWidth;
  return entry.box = isOnPage ? {x: rect.left, y, width: rect.width, height: rect.height} : null;
}

// An element with `display: contents` has no box, so it is where its first child is.
function visibleRect(node) {
  if (node.checkVisibility({visibilityProperty: true})) return node.getBoundingClientRect();
  const first = node.firstElementChild;
  return first && getComputedStyle(node).display === "contents" ? visibleRect(first) : null;
}

function merge(entry, view, outerPlace, step) {
  entryOfNode.set(view.node, entry);
  if (entry.view === view) return;
  entry.view = entry.shown = view;
  const place = placeInside(entry, outerPlace), before = entry.present, fresh = newChildEntries(entry);
  const list = {entry, before, fresh, place, step, rowShapes: rowShapesOf(entry, before, fresh, place, step)};
  // The result has `pairs`, from fresh entries to kept ones, and `keeps`, which is asked about each that has left.
  const pair = !list.rowShapes.size ? pairParts : step.clicked ? pairAfterClick : pairByPosition;
  const {pairs, keeps, ignored = new Set(), isPlaced} = pair(list);
  const partners = new Set(pairs.values());
  for (const child of before) if (!partners.has(child)) child.isGone = true;
  const left = new Set(before.filter(child => child.isGone && !keeps(child)));
  if (before.some(child => child.isGone && !left.has(child))) noteKeptRows(list, isPlaced);

  entry.present = fresh.filter(child => !ignored.has(child)).map(child => {
    if (pairs.has(child)) return update(pairs.get(child), child, list);
    measure(child, place);
    if (child.box && !child.isPlaced) child.box.y -= entry.shift ?? 0;
    step.newRows += isRow(child, list) && !child.isRepeat && !list.place.isInRow;
    return expand(child, place);
  });
  entry.children = inOrder(entry.children.filter(child => !left.has(child)), entry.present);
  if (isPlaced && entry.isVirtual) entry.children = sortedByPosition(entry.children);
}

function noteKeptRows({entry, place, rowShapes}, isPlaced) {
  keptPage.differsFromPage = true;
  entry.rowShapes = rowShapes;
  if (!isPlaced) return;
  keptPage.isVirtual = entry.isVirtual = true;
  for (const ancestor of place.ancestors) ancestor.holdsVirtualList = true;
}

// Bring a kept entry up to date with its fresh partner.
function update(kept, fresh, list) {
  const older = kept.view, newer = fresh.view, hasChanged = older.content !== newer.content;
  Object.assign(kept, {isGone: false, leading: fresh.leading, shown: newer});
  if (fresh.box !== undefined && !kept.keepsItsPlace) {
    if (fresh.box && !fresh.isPlaced) fresh.box.y -= list.entry.shift ?? 0;
    kept.box = fresh.box;
  }
  let {place} = list;
  if (hasChanged && isRow(kept, list) && (isEmptied(kept, fresh, list) || hasBecomePlaceholder(kept, fresh, list))) {
    keptPage.differsFromPage = true;
    return kept;
  }
  if (hasChanged && !list.step.clicked) noteUpdate(kept, newer, list);
  if (hasChanged && list.step.clicked && !place.isSettled && mayBeReplacedRow(kept, newer, list)) {
    list.step.doubts.push({list, views: [older], fresh: [kept]});
    place = {...place, isSettled: true};
  }
  if (hasChanged && !list.step.clicked && isPlaceholder(older)) expand(Object.assign(kept, {view: newer}), place);
  else merge(kept, newer, place, list.step);
  return kept;
}

// Feeds empty the rows that have scrolled away, and an accordion closes one row as another opens.
function isEmptied(kept, fresh, list) {
  const {place, step} = list, older = kept.view, newer = fresh.view;
  if (step.clicked) return list.isRowClick && !holdsClicked(kept, step) && hasOnlyGrown(newer, older);
  if (!newer.content) return true;
  const box = newer.node.getBoundingClientRect();
  const scrolledBy = place.offset - scrollY, top = scrolledBy ? step.screenTop ?? 0 : 0;
  return (box.bottom <= top || box.top >= innerHeight) && hasOnlyGrown(newer, older);
}

// The shapes of an element's rows. There are none if its children are just the parts of a layout.
function rowShapesOf(entry, before, fresh, place, step) {
  const shapes = new Set(entry.rowShapes);
  if (entry.view.tag === "tr" || !entry.view.isContent) return shapes;
  const [older, newer] = [before, fresh].map(entries => entries.filter(child => child.view.content));
  const size = older.reduce((sum, child) => sum + child.view.size, 1);
  const isWrapper = older.some(child => child.view.size > size / 2 && holdsList(child.view));
  if (isWrapper && !shapes.size) return shapes;
  for (const entries of [older, newer])
    for (const [shape, count] of countBy(entries, child => child.view.shape)) if (count > 1) shapes.add(shape);
  // A list of very tall rows may show only one at a time.
  if (!step.clicked && older.length === 1 && newer.length === 1 && older[0].view.content !== newer[0].view.content) {
    const [was, is] = [older[0].box, measure(newer[0], place)];
    if (was?.height > innerHeight / 2 && is && is.y >= was.y + was.height - 1) shapes.add(older[0].view.shape);
  }
  return shapes;
}

function isRow(entry, list) {
  return Boolean(entry.view.content) && list.rowShapes.has(entry.view.shape);
}

function holdsList(view) {
  if (view.size < 4 || view.tag === "tr") return false;
  const filled = view.children.filter(child => child.tag && child.content);
  return [...countBy(filled, child => child.shape).values()].some(count => count >= 3) || filled.some(holdsList);
}

function pairParts(list) {
  const {entry, fresh, step} = list;
  const kept = [...list.before, ...entry.children.filter(child => child.isGone && !child.isEarlier)];
  const pairs = new Map();
  pairBy(pairs, kept, fresh, view => view);
  pairBy(pairs, kept, fresh, view => view.content && `${view.shape} ${view.content}`);
  for (const key of ["node", "shape", "tag"]) pairBy(pairs, kept, fresh, view => view[key]);
  function keeps(child) {
    if (!child.view.content || hasMoved(child)) return false;
    if (holdsKeptRows(child) || (holdsList(child.view) && isMissingFromPage(child.view))) return true;
    if (step.clicked && !list.place.isSettled && !holdsClicked(child, step))
      step.doubts.push({list, views: [child.view], fresh: []});
    return false;
  }
  return {pairs, keeps};
}

// Pair, in order, those that have no partner yet and whose keys are equal. An empty key pairs with nothing.
function pairBy(pairs, kept, fresh, keyOf) {
  const partners = new Set(pairs.values()), waiting = new Map();
  for (const entry of kept.toReversed()) {
    const key = !partners.has(entry) && keyOf(entry.shown);
    if (key) (waiting.get(key) ?? waiting.set(key, []).get(key)).push(entry);
  }
  for (const entry of fresh) {
    const partner = !pairs.has(entry) && waiting.get(keyOf(entry.view))?.pop();
    if (partner) pairs.set(entry, partner);
  }
}

function hasMoved(entry) {
  const {node, content} = entry.view;
  const isElsewhere = node.isConnected && entryOfNode.get(node.parentNode)?.children.includes(entry) === false;
  return isElsewhere && viewOf(node).content === content;
}

function holdsKeptRows(entry) {
  return entry.children.some(child => child.isGone || holdsKeptRows(child));
}

// A page that is drawn afresh may show the same things in other elements.
function isMissingFromPage(view) {
  const shown = new Set(textsOf(keptPage.root.view)), texts = new Set(textsOf(view));
  return texts.size > 1 && [...texts].filter(text => !shown.has(text)).length >= texts.size / 4;
}

// The present entries in the page's order. Each that has gone follows the one that it followed before.
function inOrder(earlier, present) {
  const followers = new Map();
  let last = null;
  for (const entry of earlier) {
    if (entry.isGone) (followers.get(last) ?? followers.set(last, []).get(last)).push(entry);
    else last = entry;
  }
  if (!followers.size) return present;
  return [...followers.get(null) ?? [], ...present.flatMap(entry => [entry, ...followers.get(entry) ?? []])];
}
