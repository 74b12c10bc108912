// How much the page shows: its number of elements, the length of its visible text, and a hash of that text.
() => {
  const elements = findAll("*");
  const shadowed = elements.flatMap(element => [...element.shadowRoot?.children ?? []]);
  const text = [document.body, ...shadowed].map(element => element?.innerText ?? "").join("");
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 31) + text.charCodeAt(at)) | 0;
  return [elements.length, text.length, hash];
}
