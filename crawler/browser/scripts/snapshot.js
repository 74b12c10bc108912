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

  // A copy in a document without a window runs no script and loads nothing.
  const inert = document.implementation.createHTMLDocument("");

  // Copy a node as it is shown: a shadow root in place of its host's children, and those in their slots.
  function copyInto(parent, node) {
    if (node.localName === "style" && node.getRootNode() !== document) return;
    if (node.localName === "slot" && node.getRootNode() !== document) {
      const assigned = node.assignedNodes();
      for (const child of assigned.length ? assigned : node.childNodes) copyInto(parent, child);
      return;
    }
    const copy = parent.appendChild(inert.importNode(node, node.localName === "template"));
    for (const child of node.shadowRoot?.childNodes ?? []) copyInto(copy, child);
    // A child that no slot takes is not shown, but may still hold data.
    for (const child of node.childNodes) if (!child.assignedSlot) copyInto(copy, child);
  }

  let root = document.documentElement;
  if ([...document.querySelectorAll("*")].some(element => element.shadowRoot)) {
    const holder = inert.createDocumentFragment();
    copyInto(holder, root);
    root = holder.firstChild;
  }
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  const html = doctype + (root?.outerHTML ?? "");
  return html.length > limit ? null : html;
}
