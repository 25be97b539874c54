import pytest
from hypothesis import given
from hypothesis import strategies as st

from embinterp.utils.escaping import escape_control_characters, escape_formula, unescape_formula
from embinterp.utils.formatting import format_names


@pytest.mark.parametrize("text", ["東\u3000京", "a\u200cb", "👩\u200d🔬", "a\xa0b", "\U0001faff", "a\\b"])
def test_inert_characters_are_unchanged(text):
    assert escape_control_characters(text) == text
    assert format_names([text]) == f"'{text}'"


@pytest.mark.parametrize("character", "\x00\t\n\r\x1b\x7f\x9b\u2028\u200f\u202e\u2066\ud800", ids=ascii)
def test_control_characters_are_escaped(character):
    assert escape_control_characters(f"a{character}") == ascii(f"a{character}")[1:-1]


@pytest.mark.parametrize("text", ["=1+1", "+a", "-2+3", "@handle", "\tx", "\rx", " =1", "-", "-1\n"])
def test_formula_gets_an_apostrophe(text):
    assert escape_formula(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-5", "+1.5", "-1e-3", "a=b", "'tis", "'-5", ""])
def test_numbers_and_other_text_are_unchanged(text):
    assert escape_formula(text) == unescape_formula(text) == text


@given(st.lists(st.text("'=+-@\t 1a", max_size=4), min_size=20))
def test_formula_escape_is_invertible(texts):
    assert [unescape_formula(escape_formula(text)) for text in texts] == texts
