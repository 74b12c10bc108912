import pytest

from crawler.parsing.content.json_ld import paths, values_at

OBJECTS = [
    {
        "@type": ["Thing", "https://schema.org/Product"],
        "name": "Mug &amp;\n lid",
        "offers": [{"@type": "Offer", "price": 12.5}, {"@type": "Offer", "price": "9", "new": True}],
    }
]


@pytest.mark.parametrize(
    ("path", "values"),
    [
        ("Product.name", ["Mug & lid"]),
        ("Product.offers.price", ["12.5", "9"]),
        ("Offer.new", ["true"]),
        ("Product.offers", []),
        ("Product.name.more", []),
        ("Recipe.name", []),
    ],
)
def test_a_path_gives_the_texts_and_numbers_at_its_end(path, values):
    assert values_at(OBJECTS, path) == values


def test_every_path_to_a_value_is_listed():
    assert paths(OBJECTS)[3:] == ["Product.name", "Product.offers.price", "Product.offers.new"]
