// Scrolling the document, and then each list that scrolls by itself.

// Each step leaves this share of the screen in sight, so that two looks at a list have rows in common.
const OVERLAP_SHARE = 0.1;
const MAX_SCREENS_REVISITED = 100;

const scrolling = {
  scroller: null,
  // The last judgement of its screen.
  screen: null,
  wasAtEnd: false,
  hasScrolledBack: false,
  // The document's height when it was last scrolled to its end.
  finishedHeight: null,
  // For each scroller that has passed screens without showing them since it last grew: where that began.
  skippedFrom: new Map(),
  isRevisiting: false,
  maySkip: true,
  heights: new WeakMap(),
};

function roomBelow(scroller) {
  return scroller.scrollHeight - scroller.clientHeight - scroller.scrollTop;
}

// Returns whether anything moved.
function scrollOnce() {
  const page = document.scrollingElement, current = scrolling.scroller;
  // Bringing a list into view scrolls the document up, which is no reason to go down it again.
  if (page && page.scrollHeight !== scrolling.finishedHeight && scrollDown(page)) return true;
  const area = element => element.clientWidth * element.clientHeight;
  const continues = current && current !== page && scrollDown(current);
  const lists = continues ? [] : findAll("*").filter(isScroller).sort((a, b) => area(b) - area(a));
  const moved = continues ? current : lists.find(list => beginList(list) || scrollDown(list));
  if (moved) {
    scrolling.finishedHeight = page?.scrollHeight;
    // A list may load more only while its end is on the screen.
    moved.scrollIntoView({block: "end", behavior: "instant"});
    return true;
  }
  scrolling.wasAtEnd = true;
  scrolling.scroller ??= page;
  // A list that is too short to scroll may still be waiting for the event.
  for (const target of [document, ...lists]) target.dispatchEvent(new Event("scroll", {bubbles: true}));
  return false;
}

// A list's first screen gets its pause too. It shows what real rows look like, before any placeholder comes.
function beginList(list) {
  if (scrolling.heights.has(list) || roomBelow(list) < 1) return false;
  scrolling.heights.set(list, list.scrollHeight);
  Object.assign(scrolling, {scroller: list, screen: null, wasAtEnd: false});
  return true;
}

function scrollDown(scroller) {
  const before = scroller.scrollTop, {height} = screenOf(scroller);
  const finished = scroller === scrolling.scroller && scrolling.screen ? scrolling.screen.finishedUntil : 0;
  const maySkip = scrolling.maySkip && !scrolling.isRevisiting;
  // Rows may end a little above the screen's edge. Further up, it is something that has had its pause.
  const seen = finished < height * (1 - GAP_SHARE) ? height : maySkip ? finished : Math.min(finished, height);
  scroller.scrollBy({top: seen - height * OVERLAP_SHARE, behavior: "instant"});
  if (scroller.scrollTop < before + 1) return false;
  if (scroller.scrollTop > before + height && !scrolling.skippedFrom.has(scroller)) scrolling.skippedFrom.set(scroller, before);
  if (!scrolling.heights.has(scroller)) scrolling.heights.set(scroller, scroller.scrollHeight);
  Object.assign(scrolling, {scroller, screen: null, wasAtEnd: roomBelow(scroller) < 1, hasScrolledBack: false});
  return true;
}

// Whether the scroller has grown by a screen or more since this last returned true.
function hasGrownByScreen(scroller) {
  const hasGrown = scroller.scrollHeight - scrolling.heights.get(scroller) >= screenOf(scroller).height;
  if (hasGrown) scrolling.heights.set(scroller, scroller.scrollHeight);
  return hasGrown;
}

function noteMoreLoaded() {
  // The page loads more from the middle of its rows, so every screen must be shown.
  if (scrolling.isRevisiting) scrolling.maySkip = false;
  scrolling.skippedFrom.delete(scrolling.scroller);
}

// Go back to the screens that were skipped last, in case one of them makes the page load more.
function revisitSkipped() {
  const [skipped] = scrolling.skippedFrom;
  scrolling.isRevisiting = Boolean(skipped);
  if (!skipped) return false;
  const [scroller, from] = skipped, earliest = scroller.scrollTop - screenOf(scroller).height * MAX_SCREENS_REVISITED;
  scrolling.skippedFrom.delete(scroller);
  // A list that drops its rows draws them as they come near, so it has known of each.
  if (keptPage.isVirtual) return revisitSkipped();
  scrollBackTo(scroller, Math.max(from, earliest));
  return true;
}

// The next page of a list that drops its rows begins at the top, wherever the last one ended.
function scrollToStartOf(node) {
  while (node && !(isScroller(node) && node.scrollHeight > node.clientHeight)) node = node.parentElement ?? node.getRootNode().host;
  scrollBackTo(node ?? document.scrollingElement, 0);
}

function scrollBackTo(scroller, top) {
  scroller.scrollTo({top, behavior: "instant"});
  Object.assign(scrolling, {scroller, screen: null, wasAtEnd: false, hasScrolledBack: true, finishedHeight: null});
}

// Scroll events and observers run in the next frame, and what they draw may take one more.
function twoFrames() {
  return new Promise(done => {
    requestAnimationFrame(() => requestAnimationFrame(done));
    setTimeout(done, 1000);
  });
}
