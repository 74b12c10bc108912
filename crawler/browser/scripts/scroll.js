// Scroll down by most of a screen: the document first, and then each list that scrolls by itself.
// Returns whether anything moved.
() => {
  const isList = element => element !== document.scrollingElement && element.localName !== "textarea"
    && element.clientHeight >= 50 && /auto|scroll/.test(getComputedStyle(element).overflowY);
  const area = element => element.clientWidth * element.clientHeight;
  const lists = findAll("*").filter(isList).sort((a, b) => area(b) - area(a));

  function scrollDown(element) {
    const before = element.scrollTop;
    element.scrollBy({top: Math.min(element.clientHeight, innerHeight) * 0.9, behavior: "instant"});
    return element.scrollTop >= before + 1;
  }

  // Bringing a list into view scrolls the document up, which is no reason to go down it again.
  const page = document.scrollingElement;
  if (page && page.scrollHeight !== globalThis.heightScrolledThrough) {
    if (scrollDown(page)) return true;
    if (lists.length) globalThis.heightScrolledThrough = page.scrollHeight;
  }
  const moved = lists.find(scrollDown);
  // A list may load more only while its end is on the screen.
  moved?.scrollIntoView({block: "end", behavior: "instant"});
  // A list that is too short to scroll may still be waiting for the event.
  if (!moved) for (const target of [document, ...lists]) target.dispatchEvent(new Event("scroll", {bubbles: true}));
  return Boolean(moved);
}
