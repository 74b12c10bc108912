from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.server.console.word_diff import word_diff

TEXTS = st.lists(st.sampled_from(["tea ", "pot", " ", "\n", "茶", "壶"]), max_size=30).map("".join)


@settings(derandomize=True, max_examples=200)
@given(TEXTS, TEXTS)
def test_the_pieces_add_up_to_both_texts(old, new):
    pieces = word_diff(old, new)
    assert "".join(text for kind, text in pieces if kind != "added") == old
    assert "".join(text for kind, text in pieces if kind != "removed") == new


def test_two_words_far_apart_in_a_long_text_are_shown_with_only_their_surroundings():
    old = "".join(f"Line {number} says little.\n" for number in range(2000))
    pieces = word_diff(old, old.replace("Line 5 says", "Line 5 shouts").replace("Line 1900 ", "Row 1900 "))
    assert [text.strip() for kind, text in pieces if kind != "same"] == ["says", "shouts", "Line", "Row"]
    assert sum(len(text) for _, text in pieces) < 500
