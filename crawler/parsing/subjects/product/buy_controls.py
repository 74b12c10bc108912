"""Finding the buttons, links and forms that put something into the basket."""

import re

from selectolax.lexbor import LexborNode

from crawler.parsing.html import nodes
from crawler.parsing.values.element_texts import names_of

_CONTROLS = (
    ':is(form, button, a[class], a[id], [role="button"], [class*="btn"], [class*="button"], '
    'input:is([type="submit"], [type="image"], [type="button"]))'
)
_NAMES = re.compile(
    r"add[-_ ]?(to|2)[-_ ]?(cart|basket|bag)|(cart|basket)[-_/]add|buy[-_]?(now|button|btn)"
    r"|(btn|button)[-_](cart|buy)"
)
_WORDS = re.compile(
    r"\W*(add (item )?to (shopping |my )?(cart|basket|bag|trolley)|buy( it)? now|buy|pre-?order( now)?"
    r"|in den (waren|einkaufs)\w+|(jetzt )?kaufen|ajouter au panier|acheter|añadir a(l| la) (carrito|cesta)"
    r"|agregar al carrito|comprar|adicionar (ao|à) (carrinho|sacola)|aggiungi al carrello|acquista"
    r"|in (de )?winkel\w+|(dodaj )?do koszyka|(добавить )?в корзину|купить|adaug[aă] [iî]n co[sș]|sepete ekle"
    r"|lägg i varukorg\w*|do košíku|mua ngay|thêm vào giỏ\w*|カートに入れる|加入购物车)\b",
    re.IGNORECASE,
)
_LONGEST_LABEL = 40


def buy_controls(body: LexborNode) -> list[LexborNode]:
    return nodes.outermost(list(filter(_buys, body.css(_CONTROLS))))


def _buys(node: LexborNode) -> bool:
    attributes = node.attrs
    names = " ".join([names_of(node), *(attributes.sget(name).lower() for name in ("name", "action", "alt"))])
    if _NAMES.search(names):
        return True
    # Menus have links such as "Buy", so a link must look like a button.
    if node.tag == "form" or (node.tag == "a" and not re.search("btn|button|cart|basket|buy", names)):
        return False
    label = attributes.sget("value") if node.tag == "input" else node.text().strip()
    return len(label) < _LONGEST_LABEL and bool(_WORDS.match(label))
