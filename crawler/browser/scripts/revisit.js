// Scroll back to the screens that were skipped last. Returns whether there are any.
async () => {
  const hasMoved = revisitSkipped();
  if (hasMoved) await twoFrames();
  return hasMoved;
}
