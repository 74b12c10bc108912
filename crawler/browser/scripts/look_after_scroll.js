// Keep what the page shows now. Returns whether it has loaded more, and the pause that the screen needs.
// `isPauseOver` says that the screen has had that pause.
(hasNewReply, isPauseOver) => {
  const scroller = scrolling.scroller ?? document.scrollingElement ?? document.documentElement;
  const {wasAtEnd, hasScrolledBack} = scrolling, step = {wasAtEnd, hasScrolledBack, screenTop: screenOf(scroller).top};
  updateKeptPage(step);
  scrolling.scroller = scroller;
  if (step.hasTurnedPage && keptPage.isVirtual) scrollToStartOf(step.turnedNode);

  // A changed text alone does not count, or a clock on the page would never let the work end.
  const {size, length} = keptPage.root.view, most = globalThis.mostShown ??= {size, length};
  const hasGrown = size > most.size || length > most.length;
  globalThis.mostShown = {size: Math.max(size, most.size), length: Math.max(length, most.length)};
  const hasRoomAgain = wasAtEnd && roomBelow(scroller) >= 1 && scroller.scrollHeight !== scrolling.finishedHeight;
  const hasNewRows = step.hasTurnedPage || (step.newRows > 0 && (hasNewReply || hasRoomAgain));
  const hasLoadedMore = hasGrownByScreen(scroller) || (wasAtEnd && (hasGrown || hasNewRows));
  if (hasLoadedMore) noteMoreLoaded();

  const screen = scrolling.screen = inspectScreen(scroller);
  if (isPauseOver) {
    screen.confirm();
    scrolling.screen = inspectScreen(scroller);
  }
  return [hasLoadedMore, screen.pause === "none" && roomBelow(scroller) < 1 ? "short" : screen.pause];
}
