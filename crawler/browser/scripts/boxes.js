// The texts and pictures that lie within a screenshot of this size, in the order of the document. See `Box`.
(pageWidth, pageHeight) => {
  const MAX_BOXES = 2000, MAX_LENGTH = 8000, SMALLEST = 4, PROSE_LENGTH = 80;
  const isText = node => node.nodeType === Node.TEXT_NODE && node.data.trim();

  // innerText would apply the style sheet's capitals, which the HTML does not have.
  function textOf(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (["script", "style", "noscript", "template", "svg"].includes(node.localName)) return "";
    const text = [...node.childNodes].map(textOf).join("");
    return node instanceof Element && getComputedStyle(node).display !== "inline" ? ` ${text} ` : text;
  }

  // A heading is as wide as its column, but its box should be only as wide as its words.
  function placeOf(element) {
    const outer = element.getBoundingClientRect();
    if (element.localName === "img" || outer.width < SMALLEST) return outer;
    const range = document.createRange();
    range.selectNodeContents(element);
    const inner = range.getBoundingClientRect();
    return inner.width * inner.height < outer.width * outer.height ? inner : outer;
  }

  const boxes = [];
  for (const element of findAll("body *")) {
    const isPicture = element.localName === "img";
    // A description of several paragraphs is one value, but a price above a note on the stock is not.
    const paragraphs = [...element.querySelectorAll(":scope > p")];
    const holdsParagraphs = paragraphs.length > 1 && paragraphs.some(one => one.textContent.trim().length > PROSE_LENGTH);
    if (!(isPicture || holdsParagraphs || [...element.childNodes].some(isText))) continue;
    if (!element.checkVisibility({visibilityProperty: true, opacityProperty: true})) continue;
    const {left, top, width, height} = placeOf(element), x = left + scrollX, y = top + scrollY;
    if (Math.min(width, height) < SMALLEST || x + width < 0 || y + height < 0 || x > pageWidth || y > pageHeight) continue;
    const value = isPicture ? element.src : textOf(element).replace(/\s+/g, " ").trim();
    if (!value || value.length > MAX_LENGTH || (isPicture && !/^https?:/.test(value))) continue;
    const link = String(element.closest("a[href]")?.href ?? "");
    boxes.push({
      x: Math.round(x), y: Math.round(y), width: Math.round(width), height: Math.round(height),
      tag: element.localName, value, link: /^https?:/.test(link) && link.length <= MAX_LENGTH ? link : null,
    });
    if (boxes.length === MAX_BOXES) break;
  }
  return boxes;
}
