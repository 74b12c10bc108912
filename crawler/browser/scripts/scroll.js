// Scroll past what has finished loading, or else by most of a screen. Returns whether anything moved.
async () => {
  if (globalThis.lastClick) lastClick.isOver = true;
  const hasMoved = scrollOnce();
  await twoFrames();
  return hasMoved;
}
