// This runs before the page's own scripts. It makes every shadow root an open one, since no other can be read.
{
  const attachShadow = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    return attachShadow.call(this, {...options, mode: "open"});
  };
}
