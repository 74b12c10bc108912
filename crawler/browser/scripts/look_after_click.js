// Keep what the page shows now. Returns whether it has rows that it did not have, and whether it must be scrolled
// to show them all. Returns null, and keeps nothing, if it seems to be loading and `mayWait` is true.
async (hasNewReply, mayWait) => {
  const older = keptPage.root.view, newer = documentView();
  if (mayWait && seemsToBeLoading(older, newer)) return null;
  const {clicked, changedAtOnce} = globalThis.lastClick, step = {clicked, hasNewReply};
  statesAfterClicks.add(older.content);
  updateKeptPage(step);
  const hasGrown = newer.size > older.size * 1.5;
  settleDoubts(step, entry => !hasGrown && (hasNewReply || changedAtOnce.has(entry.view.node)));
  if (step.hasTurnedPage && keptPage.isVirtual) {
    scrollToStartOf(step.turnedNode);
    await twoFrames();
  }
  lastClick.hasBroughtRows ||= step.newRows > 0;
  return [step.newRows > 0 || Boolean(step.hasOpenedRow), keptPage.isVirtual];
}
