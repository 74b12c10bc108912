// Whether the page has loaded or, given a selector, whether that matches. Null if it is not a selector.
selector => {
  if (!selector) return document.readyState === "complete";
  try {
    return findAll(selector).length > 0 && document.readyState !== "loading";
  } catch {
    return null;
  }
}
