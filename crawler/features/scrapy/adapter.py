"""Recognising a Scrapy spider without Scrapy, which is imported only once one has been found."""

import ast

from crawler.errors import require_extra
from crawler.spiders import imports
from crawler.spiders.adapters import Loader


def recognises(source: bytes) -> bool:
    """Whether it defines a class of spider, and not the top-level `parse` or `start` of one of ours."""
    top_level = next(iter(imports.syntax_nodes(source)), None)
    statements = top_level.body if isinstance(top_level, ast.Module) else []
    names = {getattr(node, "name", "") for node in statements}
    names |= {
        ast.unparse(target) for node in statements if isinstance(node, ast.Assign) for target in node.targets
    }
    bases = [
        ast.unparse(base) for node in statements if isinstance(node, ast.ClassDef) for base in node.bases
    ]
    is_ours = names & {"parse", "start"} or (b"import crawler" in source or b"from crawler import" in source)
    return bool(bases) and not is_ours and (b"scrapy" in source or b"Spider" in source)


def loader() -> Loader:
    require_extra("scrapy", "scrapy", "A Scrapy spider")
    from crawler.features.scrapy import loading

    return loading
