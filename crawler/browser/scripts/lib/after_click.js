// Pairing the rows of a list after a click, which may have added rows, changed some, or turned a page.

// The hashes of all that the page has shown after a click, by which a pager is seen to have come full circle.
const statesAfterClicks = new Set();

function pairAfterClick(list) {
  const {entry, before, fresh, step} = list;
  if (entry.isVirtual) {
    const fit = bestFit(list);
    if (fit.matches > fit.conflicts * 4) return pairByPosition(list);
    if (fit.conflicts) return turnPage(list);
  }
  const holder = before.find(kept => holdsClicked(kept, step));
  // The button is a row's own, or one of a pager's numbers.
  list.isRowClick = holder && before.some(kept => kept !== holder && kept.firstKind === holder.firstKind);
  if (list.isRowClick) {
    list.place = {...list.place, isSettled: true, isInRow: true};
    const opened = fresh.find(child => child.view.node === holder.shown.node)?.view;
    step.hasOpenedRow ||= Boolean(opened) && !hasOnlyGrown(opened, holder.view);
    return pairParts(list);
  }
  const {older, newer} = rowsOf(list);
  const rowPairs = pairExtended(older, newer, list) ?? pairSlid(older, newer) ?? pairEdited(older, newer, list);
  return rowPairs ? withOtherParts(rowPairs, list) : turnPage(list);
}

function holdsClicked(entry, step) {
  return Boolean(step.clicked?.has(entry.shown.node));
}

// The rows before and after, without the part that holds the button.
function rowsOf(list) {
  const holder = list.before.find(kept => holdsClicked(kept, list.step));
  const others = list.before.filter(kept => kept !== holder);
  const isHolder = ({view}) => view.node === holder.shown.node
    || (view.kind === holder.shown.kind && !others.some(kept => kept.shown.kind === view.kind));
  return {
    older: others.filter(kept => isRow(kept, list)),
    newer: list.fresh.filter(child => isRow(child, list) && !(holder && isHolder(child))),
  };
}

// Every row is still there, in the same order.
function pairExtended(older, newer, list) {
  const pairs = new Map();
  for (const child of newer) if (older[pairs.size]?.view.content === child.view.content) pairs.set(child, older[pairs.size]);
  if (pairs.size < older.length) return null;
  const isDrawnAgain = older.length && older.length === newer.length && older.every((kept, at) => kept.view !== newer[at].view);
  // Where rows are often equal, two whole pages of them may be.
  if (isDrawnAgain && !areDistinct(older))
    list.step.doubts.push({list, views: older.map(kept => kept.view), fresh: older, needsOtherSign: true});
  return pairs;
}

// Rows have been dropped from the start as others were added at the end.
function pairSlid(older, newer) {
  const start = older.findIndex(kept => kept.view.node === newer[0]?.view.node);
  const continues = from => older.slice(from).every((kept, at) => kept.view.content === newer[at]?.view.content);
  const pairsFrom = from => new Map(older.slice(from).map((kept, at) => [newer[at], kept]));
  if (start > 0 && continues(start)) return pairsFrom(start);
  // A single equal row at the edge of two pages may well be two rows.
  const from = older.findIndex(kept => kept.view.content === newer[0]?.view.content);
  const isOverlap = from > 0 && older.length - from >= 2 && areDistinct(older) && areDistinct(newer) && continues(from);
  return isOverlap ? pairsFrom(from) : null;
}

// It is still the same page of rows, although some have changed.
function pairEdited(older, newer, list) {
  const pairs = new Map();
  pairBy(pairs, older, newer, view => view.content);
  const partners = new Set(pairs.values()), lost = older.filter(kept => !partners.has(kept));
  const added = newer.filter(child => !pairs.has(child));
  const byIndex = () => new Map(older.map((kept, at) => [newer[at], kept]));
  if (newer.length >= older.length && older.every((kept, at) => hasOnlyGrown(kept.view, newer[at].view))) return byIndex();
  if (lost.length && differOnlyInNumbers(older, newer)) {
    if (newer.length === older.length && !list.place.isSettled)
      list.step.doubts.push({list, views: older.map(kept => kept.view), fresh: older});
    list.place = {...list.place, isSettled: true};
    return byIndex();
  }
  // Among rows that are often equal, only a list that has grown can be told from the next page.
  const staysInPlace = older.filter((kept, at) => kept.view.content === newer[at]?.view.content).length;
  if (!areDistinct(older) && !(newer.length > older.length && staysInPlace > older.length / 2)) return null;
  const areSections = lost.length <= older.length / 2 && lost.every(kept => holdsList(kept.view));
  if (lost.length >= older.length / 2 && !areSections) return null;
  const patterns = countBy(older, kept => kept.view.pattern);
  for (const [at, kept] of lost.entries()) {
    const child = added[at], isRenumbered = child?.view.pattern === kept.view.pattern && patterns.get(kept.view.pattern) === 1;
    const isInPlace = child && older.indexOf(kept) === newer.indexOf(child);
    if (child && (isRenumbered || (isInPlace && (holdsList(kept.view) || newer.length > older.length || hasOnlyGrown(kept.view, child.view)))))
      pairs.set(child, kept);
  }
  return pairs;
}

// Also pair what stands among the rows without being one, such as a table's headings or the button.
function withOtherParts(pairs, list, hasTurned = false) {
  const {older, newer} = rowsOf(list), rows = new Set([...older, ...newer]);
  const [keptParts, freshParts] = [list.before, list.fresh].map(entries => entries.filter(child => !rows.has(child)));
  pairBy(pairs, keptParts, freshParts, view => `${view.shape} ${view.content}`);
  // The heading of an earlier page stays with that page's rows.
  const changeable = keptParts.filter(kept => !hasTurned || holdsClicked(kept, list.step) || holdsList(kept.view));
  for (const key of ["node", "shape"]) pairBy(pairs, changeable, freshParts, view => view[key]);
  function keeps(child) {
    child.isEarlier = true;
    const isHeading = hasTurned && older.length && list.before.indexOf(child) < list.before.indexOf(older.at(-1));
    const isWanted = rows.has(child) || (isHeading && child.view.content && !holdsClicked(child, list.step));
    return Boolean(isWanted) && !child.isRepeat && !hasMoved(child);
  }
  return {pairs, keeps};
}

function turnPage(list) {
  const {entry, step} = list, {older, newer} = rowsOf(list);
  const hasComeBack = isPageSeenBefore(entry, older.map(kept => kept.view), newer.map(child => child.view));
  for (const child of newer) child.isRepeat = hasComeBack;
  for (const kept of entry.children) if (kept.isGone) kept.isEarlier = true;
  entry.shift = 0;
  step.hasTurnedPage ||= !hasComeBack;
  step.turnedNode = entry.view.node;
  return withOtherParts(new Map(), list, true);
}

// Short rows may come again by chance, so they count as seen only if the rest of the page is the same too.
function isPageSeenBefore(entry, olderViews, newerViews) {
  const hashOf = views => views.map(view => view.content).reduce(combine, 0);
  (entry.pagesSeen ??= new Set()).add(hashOf(olderViews));
  const distinctText = [...new Set(newerViews.flatMap(view => textsOf(view)))].join("");
  const isTelling = distinctText.length >= 200 || statesAfterClicks.has(keptPage.root.view.content);
  return entry.pagesSeen.has(hashOf(newerViews)) && isTelling;
}

// Whether an element that has changed may be the one row of a pager that shows one thing at a time.
function mayBeReplacedRow(kept, newer, list) {
  const older = kept.view;
  if (!older.content || older.tag === "body" || holdsClicked(kept, list.step)) return false;
  if (!kept.isLoneRow && !/^(tr|li|article)$/.test(older.tag)) {
    const contents = new Set(newer.children.map(child => child.content));
    const changed = older.children.filter(child => child.content && !contents.has(child.content));
    // The row lies deeper, and this is only the layout around it.
    if (changed.length === 1 && changed[0].size > 1) return false;
  }
  return !hasOnlyGrown(older, newer);
}

// A doubt is a change that may be the next page, or else a counter, a clock or a price. It is taken for the next
// page if it answers the click, and the click has brought nothing else.
function settleDoubts(step, answersClick) {
  if (step.newRows || step.turnedNode) return;
  const doubts = step.doubts.filter(doubt => answersClick(doubt.list.entry));
  const hasOtherSign = step.hasNewReply || doubts.some(doubt => !doubt.needsOtherSign);
  const ofRows = doubts.filter(doubt => doubt.views.length > 1);
  for (const {list, views, fresh} of !hasOtherSign ? [] : ofRows.length ? ofRows : doubts) {
    const {entry} = list, wasRepeat = fresh[0]?.isRepeat;
    const isStateSeen = statesAfterClicks.has(keptPage.root.view.content) && !(step.hasNewReply && !areDistinct(fresh));
    const hasComeBack = isPageSeenBefore(entry, views, fresh.map(child => child.view)) && isStateSeen;
    const copies = wasRepeat ? [] : views.map(view => Object.assign(expand(newEntry(view)), {isGone: true, isEarlier: true}));
    const at = fresh.length ? entry.children.indexOf(fresh[0]) : entry.children.findLastIndex(child => child.isEarlier) + 1;
    entry.children = [...entry.children.slice(0, at), ...copies, ...entry.children.slice(at)];
    for (const child of fresh) Object.assign(child, {isLoneRow: true, isRepeat: hasComeBack});
    keptPage.differsFromPage = true;
    step.newRows += !hasComeBack;
  }
}

// Whether the page has lost much more text than it has gained, as when a spinner stands in for its rows.
function seemsToBeLoading(older, newer) {
  const lost = new Set(), gained = new Set();
  (function compare(olderViews, newerViews) {
    const [olderSet, newerSet] = [new Set(olderViews), new Set(newerViews)];
    const left = olderViews.filter(view => view.content && !newerSet.has(view));
    const came = newerViews.filter(view => view.content && !olderSet.has(view));
    for (const view of left) if (view.text) lost.add(view.text);
    for (const view of came) if (view.text) gained.add(view.text);
    if (left.length || came.length) compare(left.flatMap(view => view.children), came.flatMap(view => view.children));
  })([older], [newer]);
  const countOnlyIn = (texts, others) => [...texts].filter(text => !others.has(text)).length;
  return countOnlyIn(gained, lost) * 3 <= countOnlyIn(lost, gained) && lost.size > gained.size;
}
