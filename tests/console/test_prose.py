"""A model's words are formatted, and its code is never altered."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.prose import prose_to_html

pytestmark = pytest.mark.quick


def lines_shown(text):
    blocks = re.sub(r"</(?:p|pre)>", "\n", prose_to_html(text))
    return [line for line in html.unescape(re.sub(r"<[^>]*>", "", blocks)).split("\n") if line.strip()]


def lines_written(text):
    return [line for line in text.split("\n") if line.strip()]


@pytest.mark.parametrize(
    "code",
    [
        "/srv/shop/__init__.py computes w*h*d and _private_",
        "def area(w, h):\n    # in metres\n    if w:\n\n        return w**2 + h**2",
        "Call f(*args, **kwargs) or g(**a, **b) on src/**/*.py and docs/**/*.md",
        r"C:\Users\_me\[x] matches ^\d+\.\*$ and &amp; or &#42;",
        "- old = 1\n+ new = 2\n* third\n7. seventh\n7. again\n> quoted\n>>> 1 + 1\n---\n***",
        "# a comment\n## another\necho `date` ~~/tmp~~",
        "    x = a / b\n        ~~^~~\n    ~~~~^^^\nZeroDivisionError",
        "handlers[name](event)\n\n[key]: value\n\n<T> and <http://example.com>",
        "| test | meaning |\n|--|--|\n| a || b | either |",
        "if x:\n  y = 1  # **not** [a](http://b.example)",
        "int **rows = (int**) malloc(n);",
    ],
)
def test_unfenced_code_keeps_every_character(code):
    assert lines_shown(code) == lines_written(code)


@given(st.lists(st.sampled_from([*"_#>-+~\\&[]()!<. \t\n1a=", "* ", "*a", "`a", "    ", "~~~"]), max_size=30))
def test_only_fences_tables_links_and_bold_lose_their_marks(pieces):
    text = "".join(pieces)
    assert lines_shown(text) == lines_written(text)


def test_what_is_plainly_markdown_is_formatted():
    text = "**Use `Decimal`:** see [docs](https://a.example/x).\n\n```py\n  __x__\n```\n\n| a |\n|--:|\n| b |"
    shown = prose_to_html(text)
    assert re.findall(r"<(strong|code|a|pre|th|td)\b", shown) == ["strong", "code", "a", "pre", "code", "th", "td"]
    assert "<pre><code>  __x__</code></pre>" in shown and "**" not in shown
