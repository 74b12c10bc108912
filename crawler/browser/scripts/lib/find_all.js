// Like querySelectorAll, but it also looks inside open shadow roots. Every other script may call it.
function findAll(selector, root = document) {
  const hosts = [...root.querySelectorAll("*")].filter(element => element.shadowRoot);
  return [...root.querySelectorAll(selector), ...hosts.flatMap(host => findAll(selector, host.shadowRoot))];
}
