// The document as HTML, or null if that is longer than `limit`. `url` is the one that was fetched.
(limit, url) => {
  // After history.pushState, relative links no longer start from the URL that was fetched.
  if (url && document.URL.split("#")[0] !== url && document.head && !document.querySelector("base[href]"))
    document.head.prepend(Object.assign(document.createElement("base"), {href: document.URL}));

  // Broken markup can leave a field outside its form. Only a form attribute keeps the two together in HTML.
  for (const [number, field] of document.querySelectorAll("button, input, select, textarea").entries()) {
    if (!field.form || field.hasAttribute("form") || field.closest("form") === field.form) continue;
    const id = field.form.getAttribute("id") || `crawlery-form-${number}`;
    field.form.setAttribute("id", id);
    if (document.getElementById(id) === field.form) field.setAttribute("form", id);
  }

  function copyOf(node) {
    const copy = inert.importNode(node, node.localName === "template");
    for (const child of shownChildren(node)) copy.appendChild(copyOf(child));
    return copy;
  }

  let root = document.documentElement;
  if (keptPage.root) {
    forgetLateShadowRoots();
    updateKeptPage(globalThis.lastClick?.isOver === false ? {clicked: lastClick.clicked} : {});
  }
  if (keptPage.differsFromPage) root = keptHtmlElement();
  else if ([...document.querySelectorAll("*")].some(element => element.shadowRoot)) root = copyOf(root);
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  const html = doctype + (root?.outerHTML ?? "");
  return html.length > limit ? null : html;
}
