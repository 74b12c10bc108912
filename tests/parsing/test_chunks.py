from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.parsing.content.chunks import chunks_of

CODE = "```sh\n# no heading\n\n" + "echo tide\n" * 30 + "```"
TABLE = "| Pier | Fare |\n| --- | --- |\n" + "\n".join(f"| Pier {n} | {n} |" for n in range(30))
BLOCKS = [
    "# One",
    "## Two",
    "### Three",
    "Short.",
    "A long sentence goes on. " * 30 + "End.",
    CODE,
    TABLE,
    "- a\n- b",
]


def split(*blocks, size=200):
    return list(chunks_of("\n\n".join(blocks), "https://a.test/", size))


def test_a_chunk_has_the_path_of_its_headings_as_plain_text():
    chunks = split("Intro", "# Tides", "## The `high` [one](x)", "Text", "## \\_Low\\_", "More")
    assert [(one.headings, one.content[-4:]) for one in chunks] == [
        ([], "ntro"),
        (["Tides", "The high one"], "Text"),
        (["Tides", "_Low_"], "More"),
    ]


def test_an_edit_in_one_section_changes_no_id_in_another():
    before, after = (
        split("# A", "Text", "# B", "Text"),
        split("# New", "Text", "# A", BLOCKS[4], "# B", "Other"),
    )
    assert (before[0].id, before[1].id) == (after[1].id, after[-1].id)


def test_a_long_paragraph_is_not_split_inside_a_link():
    link = "[the long text of a link](https://a.test/page)"
    assert sum(one.content.count(link) for one in split(f"See {link} now. " * 20)) == 20


def test_a_long_table_is_split_between_rows_and_repeats_its_header():
    chunks = split(TABLE)
    assert len(chunks) > 1
    assert all(one.content.startswith("| Pier | Fare |\n| --- | --- |\n") for one in chunks)
    assert [row for one in chunks for row in one.content.splitlines()[2:]] == TABLE.splitlines()[2:]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(BLOCKS), max_size=8), st.integers(100, 1000))
def test_nothing_is_lost_and_only_code_is_longer_than_the_size(blocks, size):
    chunks = split(*blocks, size=size)
    assert len({one.id for one in chunks}) == len(chunks)
    assert all(len(one.content) <= size or one.content == CODE for one in chunks)
    assert sum(one.content.count(CODE) for one in chunks) == blocks.count(CODE)
    header = "| Pier | Fare |\n| --- | --- |"
    assert (
        " ".join(one.content for one in chunks).replace(header, "").split()
        == " ".join(blocks).replace(header, "").split()
    )
