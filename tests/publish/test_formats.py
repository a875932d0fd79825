"""`--format markdown` and `--format github`."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from publish.inert import inert, inert_line
from tests.publish.shop import FAR, NO_ROW, ZERO
from tests.support.endpoint import Say


@pytest.fixture
def review(cli, shop, model):
    async def run(form, *reports, **variables):
        model.reports = reports
        return await cli("review", "--base", "main", "--format", form, "--fail-on", "high", cwd=shop.path, **variables)

    return run


async def test_markdown_is_a_whole_report_with_short_paths(review, shop):
    done = await review("markdown", FAR, ZERO | {"detail": "Ask @ada about `a < b`."})

    assert done.code == 1
    assert done.out.startswith("## Confer review\n\n**2 findings: 1 high, 1 low.**\n\nLooked.\n\n### High: Division")
    assert f"`shop.py:{ZERO['line']}`\n\nAsk @\N{ZERO WIDTH SPACE}ada about `a < b`." in done.out
    assert "1 file sent · alpha · `$0.0004`" in done.out
    assert str(shop.path) not in done.out


@pytest.mark.parametrize("form", ["markdown", "text", "json", "sarif"])
async def test_a_review_in_a_jobs_log_gives_the_runner_no_command(review, form):
    detail = "::add-mask::x\n\n```\n  ::error file=a::y\n::std::move(a);\nsay ##[add-mask]z\n```"
    done = await review(form, ZERO | {"detail": detail}, GITHUB_ACTIONS="true")

    assert "::std::move(a);" in done.out
    assert not re.search(r"(?m)^\s*::(?!std)|##\[", done.out + done.err)
    if form == "json":
        assert json.loads(done.out)["findings"][0]["detail"] == detail


async def test_each_annotation_is_one_line_whatever_the_model_wrote(review):
    done = await review("github", ZERO | {"title": "a, b::c", "detail": "100%\r\n::add-mask::x"}, FAR, NO_ROW)

    error, warning, notice = done.out.splitlines()
    assert error.startswith(f"::error file=shop.py,line={ZERO['line']},title=high%3A a%2C b%3A%3Ac::100%25%0A::add")
    assert warning.startswith("::warning file=shop.py,line=3,")
    assert notice.startswith("::notice title=")  # its quote is in no code that was sent


@pytest.mark.parametrize(("form", "said"), [("markdown", "incomplete"), ("github", "::error title=Confer::")])
async def test_a_failure_does_not_read_as_clean_code(review, endpoint, form, said):
    endpoint.say(Say(status=500))

    done = await review(form)

    assert (done.code, said in done.out, "No findings" in done.out) == (4, True, False)


PIECES = [
    *"`*_\\[]()<>!#@&|~-/: \n\ta1",
    "```",
    "~~~",
    "\n\n",
    "    ",
    "<img src=x>",
    "<!--",
    "&#64;",
    "http://a.b",
    "1. ",
]
PLAIN = {
    "paragraph",
    "bullet_list",
    "ordered_list",
    "list_item",
    "em",
    "strong",
    "inline",
    "text",
    "fence",
    "code_inline",
}


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_renders_as_words_and_code_and_ends_where_it_should(text):
    for safe in (inert(text), inert_line(text)):
        blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(f"{safe}\n\nThe end")
        tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
        words = "".join(token.content for token in tokens if token.type == "text")

        assert {re.sub("_(open|close)$", "", token.type) for token in tokens} <= PLAIN | {"hr"}
        assert blocks[-2].content == "The end"
        assert not re.search(r"@\w|#\d|http://", words.removesuffix("The end"))
