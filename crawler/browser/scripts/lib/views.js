// Immutable copies of the DOM, which outlast the nodes that a page removes or reuses. A view is made again only
// for the nodes that have changed, so that reading a long page after each step stays cheap.

// A copy in a document without a window runs no script and loads nothing.
const inert = document.implementation.createHTMLDocument("");

const NOT_CONTENT = new Set(["head", "script", "style", "template", "noscript"]);
const CONTENT_ATTRIBUTES = ["href", "src", "srcset"];
const EVERY_CHANGE = {subtree: true, childList: true, attributes: true, characterData: true};

const viewCache = new WeakMap();
const changeObserver = new MutationObserver(forgetChangedViews);

// A node's children as they are shown: a shadow root in place of its host's children, and those in their slots.
function shownChildren(node) {
  // A child that no slot takes is not shown, but may still hold data.
  const own = [...node.childNodes].filter(child => !child.assignedSlot);
  return [...node.shadowRoot?.childNodes ?? [], ...own].flatMap(function shownAs(child) {
    const isInShadow = () => child.getRootNode() !== document;
    if (child.localName === "style" && isInShadow()) return [];
    if (child.localName !== "slot" || !isInShadow()) return [child];
    const assigned = child.assignedNodes();
    return (assigned.length ? assigned : [...child.childNodes]).flatMap(shownAs);
  });
}

function documentView() {
  changeObserver.observe(document, EVERY_CHANGE);
  forgetChangedViews(changeObserver.takeRecords());
  return viewOf(document.documentElement);
}

// A view has:
//   content  a hash of its text, links and images, or 0 if it has none
//   pattern  the same without digits, which "Row 1" and "Row 2" share
//   shape    its own tag and main class, which the rows of one list share
//   kind     a hash of the tags, classes and attribute names in it, which rows from one template share
//   size     its number of elements
//   length   the length of its text
function viewOf(node) {
  let view = viewCache.get(node);
  if (!view) viewCache.set(node, view = node.nodeType === Node.ELEMENT_NODE ? elementView(node) : textView(node));
  return view;
}

function textView(node) {
  const text = node.nodeType === Node.TEXT_NODE ? node.data.trim() : "";
  const copy = inert.importNode(node);
  return {node, copy, text, children: [], size: 0, length: text.length, ...hashesOf(text)};
}

function elementView(node) {
  if (node.shadowRoot) changeObserver.observe(node.shadowRoot, EVERY_CHANGE);
  const tag = node.localName, children = shownChildren(node).map(viewOf), isContent = !NOT_CONTENT.has(tag);
  const text = isContent ? CONTENT_ATTRIBUTES.map(name => node.getAttribute(name) ?? "").join("") : "";
  const classes = withoutDigits(node.getAttribute("class") ?? "").trim(), kinds = new Set();
  const copy = inert.importNode(node, tag === "template");
  const hasShadow = Boolean(node.shadowRoot);
  const view = {node, copy, tag, text, children, isContent, hasShadow, size: 1, length: 0, ...hashesOf(text)};
  for (const child of isContent ? children : []) {
    view.size += child.size;
    view.length += child.length;
    view.content = combine(view.content, child.content);
    view.pattern = combine(view.pattern, child.pattern);
    if (child.tag) kinds.add(child.kind);
  }
  view.kind = [...kinds].sort().reduce(combine, hash(`${tag} ${classes} ${node.getAttributeNames()}`));
  // These three are rows whatever their classes say, except that a row of headings is none.
  if (tag === "tr") view.shape = children.some(child => child.tag === "td") ? "tr" : "tr headings";
  else if (tag === "li" || tag === "article") view.shape = tag;
  else view.shape = `${tag} ${classes.split(/\s/)[0]}`;
  return view;
}

function forgetChangedViews(records) {
  const forgotten = new Set();
  function forgetUpwards(node) {
    for (; node && !forgotten.has(node); node = node.parentNode ?? node.host) {
      forgotten.add(node);
      viewCache.delete(node);
      forgetUpwards(node.assignedSlot);
    }
  }
  function forgetDownwards(node) {
    if (viewCache.delete(node)) shownChildren(node).forEach(forgetDownwards);
  }
  for (const record of records) {
    forgetUpwards(record.target);
    // A node may have changed unseen while it was out of the document.
    record.addedNodes.forEach(forgetDownwards);
  }
}

// Attaching a shadow root changes the page without a mutation.
function forgetLateShadowRoots() {
  const hosts = findAll("*").filter(element => element.shadowRoot && viewCache.get(element)?.hasShadow === false);
  forgetChangedViews(hosts.map(target => ({target, addedNodes: []})));
}

// The texts, links and images in a view.
function textsOf(view, texts = []) {
  if (view.text) texts.push(view.text);
  if (view.content) for (const child of view.children) textsOf(child, texts);
  return texts;
}

// Whether the newer view still says all that the older one did, perhaps at greater length.
function hasOnlyGrown(older, newer) {
  const texts = new Set(textsOf(newer));
  const isContinued = text => {
    const start = text.replace(/\s*(…|\.\.\.)$/, "");
    return (start !== text || start.length >= 40) && [...texts].some(other => other.startsWith(start));
  };
  return textsOf(older).every(text => texts.has(text) || isContinued(text));
}

function withoutDigits(text) {
  return text.replace(/\d+/g, "0");
}

function hashesOf(text) {
  return text ? {content: hash(text), pattern: hash(withoutDigits(text))} : {content: 0, pattern: 0};
}

// A hash has 52 bits, in two halves, so that no two rows of a long list share one by chance.
const HALF_HASH = 2 ** 26;

function hash(text) {
  let high = 1, low = 2;
  for (let at = 0; at < text.length; at++) {
    high = scramble(high, text.charCodeAt(at), 0x2c1b3c6d);
    low = scramble(low, text.charCodeAt(at), 0x297a2d39);
  }
  return (high >>> 6) * HALF_HASH + (low >>> 6) + 1;
}

// The hash of two things in order. An empty one, which is 0, makes no difference.
function combine(first, second) {
  if (!first || !second) return first || second;
  const high = scramble(scramble(1, first / HALF_HASH, 0x2c1b3c6d), second / HALF_HASH, 0x2c1b3c6d);
  const low = scramble(scramble(2, first % HALF_HASH, 0x297a2d39), second % HALF_HASH, 0x297a2d39);
  return (high >>> 6) * HALF_HASH + (low >>> 6) + 1;
}

function scramble(state, value, multiplier) {
  const product = Math.imul(state ^ value, multiplier);
  return Math.imul(product ^ (product >>> 15), multiplier);
}

// A Map from each key to the number of things that have it.
function countBy(things, keyOf) {
  const counts = new Map();
  for (const thing of things) counts.set(keyOf(thing), (counts.get(keyOf(thing)) ?? 0) + 1);
  return counts;
}
