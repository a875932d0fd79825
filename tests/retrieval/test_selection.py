"""What the context tool picks, and in which order."""

import pytest

from tests.knowledge.model import semantic_variables
from tests.retrieval.shop import FILES, files, filler, spans, write_shop

pytestmark = pytest.mark.quick

DISCOUNT, TOTAL, GOLD = ("shop/pricing.py", 6, 9), ("shop/checkout.py", 8, 10), ("tests/test_pricing.py", 4, 5)


@pytest.fixture
def search(confer, repo):
    return lambda prompt="", **arguments: confer("context", prompt=prompt, path=str(repo), **arguments)


async def test_a_named_symbol_leads_to_its_whole_definition(search, repo, endpoint):
    write_shop(repo)

    reply = await search("Why is apply_discount off by a cent?")

    first = {"file": "shop/pricing.py", "start_line": 6, "end_line": 9, "reason": "defines apply_discount"}
    assert reply["items"][0] == first
    assert TOTAL in spans(reply)
    assert "shop/mail.py" not in files(reply)
    assert endpoint.requests == []


@pytest.mark.parametrize("prompt", ["how are newsletters sent", "sendNewsletter", "the mail module", "see shop.mail"])
async def test_words_find_identifiers_and_paths(search, repo, prompt):
    write_shop(repo)
    assert files(await search(prompt))[0] == "shop/mail.py"


async def test_text_without_spaces_is_searched(search, repo):
    write_shop(repo)
    repo.write("shop/stock.py", "def f():\n    # 检查库存数量是否足够\n    pass\n")
    assert files(await search("为什么库存数量不对")) == ["shop/stock.py"]


async def test_source_comes_before_tests_and_documents_that_say_the_same(search, repo):
    for name in ("docs/a.md", "examples/a.py", "tests/a.py", "zoo/a.py"):
        repo.write(name, "# the retry backoff doubles\n")
    assert files(await search("retry backoff"))[0] == "zoo/a.py"


@pytest.mark.parametrize("name", ["health_port", "healthPort", "HealthPorts", "HEALTH_PORT"])
async def test_two_words_in_a_row_lead_to_the_identifier_that_joins_them(search, repo, name):
    write_shop(repo)
    repo.write("a.py", "print(port_health)\n")
    repo.write("b.py", f"print({name})\n")
    assert files(await search("the health port is ignored"))[0] == "b.py"


@pytest.mark.parametrize(("subject", "first"), [("Stop the flicker", "b.py"), ("Tidy up", "a.py"), ("", "a.py")])
async def test_of_equal_matches_the_one_fixed_for_the_same_before_leads_or_else_the_latest(
    search, repo, subject, first
):
    for name, message in (("c.py", "Start"), ("b.py", subject), ("a.py", "Add a view")):
        repo.write(name, "def redraw():\n    pass\n")
        repo.git("add", ".")
        repo.git("commit", "-q", "--allow-empty-message", "-m", message)
    assert files(await search("redraw flickers"))[0] == first


async def test_a_commits_signers_are_not_searched_for(search, repo):
    write_shop(repo)
    assert files(await search("Fix the newsletter\n\nSigned-off-by: Gold Tier <basket@example.com>")) == [
        "shop/mail.py"
    ]


async def test_a_quoted_message_leads_to_the_code_that_holds_it(search, repo):
    repo.write("a.py", 'def check(n):\n    raise Error(f"{n} is not in any of the lists that we have")\n')
    repo.write("lists.py", "def merge(lists):\n    return lists\n")

    reply = await search("It says: 7 is not in any of the lists that we have")

    assert {"file": "a.py", "start_line": 1, "end_line": 2, "reason": "check holds the quoted message"} in reply[
        "items"
    ]


async def test_a_reviews_stock_words_bring_nothing(search, repo):
    write_shop(repo)
    repo.write("shop/audit.py", "class Kind: ...\n\n\ndef check():\n    return security\n")
    repo.write("shop/alone.py", "def lonely():\n    pass\n")
    assert files(await search("Please check its security.\nKind: full", files=["shop/alone.py"])) == ["shop/alone.py"]


async def test_a_method_is_told_from_its_namesakes_by_its_class(search, repo):
    for name in ("Apple", "Berry", "Cherry"):
        repo.write(f"{name[0]}.py", f"class {name}:\n    size = 1\n\n    def ripen(self):\n        pass\n")
    assert ("B.py", 4, 5) in spans(await search("Berry.ripen hangs"))[:2]


SOURCES = {
    "a.py": "class A:\n    x = 1\n\n    @cached\n    def find_me(self):\n        return 1\n\n    def b(self): ...\n",
    "a.js": "import b from 'b';\n\n\n// Finds.\nexport const find_me = async (a) => {\n};\nfunction c() {}\n",
    "a.ts": "export class A {\n  x = 1;\n\n  find_me(a: number): void {\n    go();\n  }\n  b() {}\n}\n",
    "a.tsx": "type P = {};\n\n\nfunction find_me(p: P) {\n  return <b>{p}</b>;\n}\nfunction c() {}\n",
    "a.go": "package a\nfunc b() {}\n\nfunc (s *Server[T]) find_me() int {\n\treturn 1\n}\nfunc c() {}\n",
    "a.rs": "struct A;\nimpl<T> Tr for A<T> {\n\n    #[inline]\n    fn find_me(&self) {\n    }\n    fn b() {}\n}\n",
    "A.java": "class A {\n  int x;\n\n  @Override\n  public int find_me() {\n  }\n  void b() {}\n}\n",
    "a.c": "#include <a.h>\nint b(void) { return 1; }\n\nstatic char *find_me(int a)\n{\n}\nint c(void) {}\n",
    "a.cpp": "namespace n {\nint b() { return 1; }\n\ntemplate <class T>\nT &A::find_me() {\n}\nint c() {}\n}\n",
    "A.cs": "class A {\n  int X { get; }\n\n  [Pure]\n  int find_me() {\n  }\n  void B() {}\n}\n",
    "a.rb": "module M\n  K = 1\n\n  # Finds.\n  def self.find_me?\n  end\n  def b; end\nend\n",
    "a.php": "<?php\nclass A {\n  const K = 1;\n  /** Finds. */\n  function find_me() {\n  }\n  function b() {}\n}\n",
    "a.kt": "class A {\n  val x = 1\n\n  @Pure\n  fun String.find_me() {\n  }\n  fun b() {}\n}\n",
    "a.swift": "extension A {\n  func b() {}\n\n  @inlinable\n  func find_me() -> Int {\n  }\n  init() {}\n}\n",
    "a.scala": "object A {\n  val x = 1\n\n  def find_me(a: Int) = {\n    a\n  }\n  def b = 1\n}\n",
    "a.sh": "K=1\nb() { :; }\n\nfind_me() {\n  b\n}\nfunction c { :; }\n",
}


@pytest.mark.parametrize("name", SOURCES)
async def test_functions_are_cut_out_whole_in_each_language(search, repo, name):
    repo.write(name, SOURCES[name])

    reply = await search("find_me")

    assert spans(reply) == [(name, 4, 6)]
    assert reply["items"][0]["reason"].startswith("defines")


async def test_a_long_wrapper_gives_way_to_the_functions_inside_it(search, repo):
    inner = "".join(f"  function part{n}x() {{\n    go();\n  }}\n" for n in range(100))
    repo.write("a.js", f"(function () {{\n{inner}  function needle() {{\n  }}\n}})();\n")
    assert spans(await search("needle")) == [("a.js", 302, 303)]


async def test_other_files_are_cut_into_paragraphs(search, repo):
    repo.write("a.ex", "def a\n  1\nend\n\n" * 50 + "def needle\n  2\nend\n\n" + "def z\n  3\nend\n\n" * 50)

    ((_, start, end),) = spans(await search("needle"))

    assert start <= 201 <= 203 <= end < start + 40


@pytest.mark.parametrize(
    "content",
    [
        "def broken(:\n  ]]\n\ndef needle():\n    pass\n",
        "# é\r\n\x0c\r\n# \u2028\r\ndef needle():\r\n    pass".encode("utf-16"),
        "x = " + "[" * 500 + "]" * 500 + "\n\n\ndef needle():\n    pass\n",
    ],
    ids=["syntax error", "encoding and line ends", "deep nesting"],
)
async def test_line_numbers_stay_true_in_odd_files(search, repo, content):
    repo.write("odd.py", content)

    _, start, end = spans(await search("needle"))[0]

    assert start <= 4 <= end <= 5


TRACES = {
    "python": 'File "/ci/src/app/outer.py", line 6, in b\n  x\nFile "C:\\My Work\\app\\inner.py", line 6, in b\n  y',
    "pytest": "app/outer.py:6: in b\n    x\napp/inner.py:6: in b\n    y\nE   KeyError",
    "ipython": "~/app/outer.py in b(x)\n  5 x\n----> 6 y\n\n~/app/inner.py in b(x)\n  5 x\n----> 6 y\n",
    "js": "TypeError: x\n    at Foo.b (/my srv/app/inner.js:6:3)\n    at file:///srv/app/outer.js:6:9",
    "java": "NullPointerException\n\tat app.inner.b(inner.java:6)\n\tat m/app.outer$1.b(outer.java:6)",
    "go": "panic: x\nmain.b()\n\t/build/app/inner.go:6 +0x1d\nmain.b()\n\t/build/app/outer.go:6 +0x2",
    "rs": "thread 'main' panicked at app/inner.rs:6:5:\n   1: b\n       at ./app/outer.rs:6:9",
    "c": "#0 0x4f in b /b/app/inner.c:6:3\n#1  0x5e in b () at app/outer.c:6",
}
BODIES = {
    "py": "def {}():\n    x\n    y\n\n",
    "js": "function {}() {{\n x;\n}}\n\n",
    "java": "void {}() {{\n x();\n}}\n\n",
    "go": "func {}() {{\n x()\n}}\n\n",
    "rs": "fn {}() {{\n x();\n}}\n\n",
    "c": "void {}() {{\n x();\n}}\n\n",
}


@pytest.mark.parametrize("kind", TRACES)
async def test_frames_from_another_machine_come_first_innermost_first(search, repo, kind):
    suffix = kind if kind in BODIES else "py"
    for name in ("app/outer", "app/inner", "other/inner"):
        repo.write(f"{name}.{suffix}", "".join(map(BODIES[suffix].format, "abc")))

    reply = await search(TRACES[kind])

    assert spans(reply)[:2] == [(f"app/inner.{suffix}", 5, 7), (f"app/outer.{suffix}", 5, 7)]
    assert reply["items"][0]["reason"] == "in the traceback at line 6: b"


async def test_a_frame_from_an_older_version_follows_its_function(search, repo):
    write_shop(repo)
    assert spans(await search('File "/old/shop/pricing.py", line 13, in apply_discount'))[0] == DISCOUNT


async def test_a_library_frame_is_not_taken_for_a_file_of_the_same_name(search, repo):
    write_shop(repo)
    reply = await search('File "/venv/lib/python3.12/site-packages/babel/money.py", line 2, in x\nshipping_fee')
    assert files(reply) == ["shop/pricing.py"]


async def test_a_pasted_diff_brings_the_function_then_its_caller_and_test(search, repo):
    write_shop(repo)
    repo.commit()
    repo.write("shop/pricing.py", FILES["shop/pricing.py"].replace("1 - rate", "1 + rate"))

    reply = await search("Is this right?\n" + repo.git("diff"))

    assert spans(reply)[0] == DISCOUNT
    assert {TOTAL, GOLD, ("shop/money.py", 1, 2)} <= set(spans(reply))
    assert "shop/mail.py" not in files(reply)


async def test_named_files_come_first_and_lead_to_callers_tests_and_definitions(search, repo):
    write_shop(repo)

    reply = await search("Review this code.", files=["shop/pricing.py"])

    assert {(item["file"], item["start_line"]): item["reason"] for item in reply["items"]} == {
        ("shop/pricing.py", 1): "named",
        ("shop/checkout.py", 8): "total uses apply_discount",
        ("tests/test_pricing.py", 4): "test_gold tests apply_discount",
        ("shop/money.py", 1): "defines round_cents, used in pricing.py",
    }
    assert files(reply)[0] == "shop/pricing.py"


@pytest.mark.parametrize(
    "sources",
    [
        {"sum.js": "function tally() {\n}\n", "b.js": "const tally = require('./sum');\nlet f = () => tally();"},
        {"p/a.go": "package p\nfunc Tally() {}\n", "p/b.go": "package p\nfunc f() { Tally() }\n"},
        {"sum.rs": "pub fn tally() {}\n", "b.rs": "use crate::sum::tally;\nfn f() { tally(); }\n"},
        {"Sum.java": "class Sum {\nint tally() {}\n}\n", "x/B.java": "class B {\nvoid f(Sum s) { s.tally(); }\n}\n"},
        {"a.c": "int tally(void) {}\n", "b.c": "#include <a.h>\nint f(void) { return tally(); }\n"},
        {"Sum.cs": "class Sum {\nint Tally() {}\n}\n", "x/B.cs": "class B {\nvoid F(Sum s) { s.Tally(); }\n}\n"},
        {"sum.rb": "class Sum\ndef initialize; end\nend\n", "b.rb": "class B\ndef f; Sum.new; end\nend\n"},
        {"a.php": "<?php\nfunction tally() {}\n", "b.php": "<?php\nfunction f() { tally(); }\n"},
        {"a.kt": "fun tally() {}\n", "b.kt": "package p\nfun f() { tally() }\n"},
        {"a.swift": "struct Sum {\ninit() {}\n}\n", "b.swift": "import A\nfunc f() { Sum() }\n"},
        {"a.scala": "def tally() = 1\n", "b.scala": "package p\ndef f() = tally()\n"},
        {"a.sh": "add_up() { :; }\n", "b.sh": ". ./a.sh\nf() { add_up 1; }\n"},
    ],
    ids=["js", "go", "rust", "java", "c", "c#", "ruby", "php", "kotlin", "swift", "scala", "shell"],
)
async def test_callers_are_found_in_each_language(search, repo, sources):
    for name, content in sources.items():
        repo.write(name, content)
    callee, caller = sources
    assert (caller, 2, 2) in spans(await search(files=[callee]))


async def test_a_common_method_name_links_only_files_that_know_the_class(search, repo):
    repo.write("locker.py", "class Locker:\n    def get(self):\n        pass\n")
    repo.write("user.py", "from locker import Locker\n\n\ndef fetch(box):\n    return box.get()\n")
    repo.write("stranger.py", "def lookup(table):\n    return table.get(1)\n")
    repo.write("stranger.js", "function lookup() {\n  return Locker.get(1);\n}\n")
    assert files(await search(files=["locker.py"])) == ["locker.py", "user.py"]


@pytest.mark.parametrize("tokens", [1500, 8000])
async def test_ten_files_are_covered_within_the_budget(search, repo, tokens):
    repo.write("big.py", filler(400, "widget"))
    for n in range(12):
        repo.write(f"m{n}.py", "def work():\n" + "    pass\n" * 300 + "    draw(widget)\n")

    reply = await search("widget", max_tokens=tokens)

    assert len(files(reply)) >= 10
    assert 0 < reply["tokens"] <= tokens


async def test_a_function_too_long_for_the_budget_is_cut_around_the_frame(search, repo):
    repo.write("long.py", "def work():\n" + "    value = compute(1)\n" * 2000)

    reply = await search('File "long.py", line 1500, in work', max_tokens=500)

    ((_, start, end),) = spans(reply)
    assert start < 1500 < end
    assert reply["tokens"] <= 500
    assert reply["items"][0]["reason"].endswith("(in part)")


async def test_no_match_is_said_so(search, repo):
    write_shop(repo)
    reply = await search("xylophone")
    assert (spans(reply), reply["content"][:15]) == ([], "Nothing matched")


@pytest.mark.parametrize("piece", ["a.", "a/", "at a.b", 'File "', "x.py in f(\n", "<!--", "@@ -1 +1 @@\n", "A", "`a"])
async def test_a_huge_repetitive_prompt_is_answered(search, repo, piece):
    write_shop(repo)
    assert files(await search("shipping_fee\n" + piece * (500_000 // len(piece))))[0] == "shop/pricing.py"


async def test_a_plain_folder_can_be_searched(confer, tmp_path):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain" / "a.py").write_text("def needle():\n    pass\n", encoding="utf-8")
    assert spans(await confer("context", prompt="needle", path=str(tmp_path / "plain"))) == [("a.py", 1, 2)]


async def test_an_ignored_folder_is_searched_when_it_is_the_path(confer, repo):
    repo.write("node_modules/pad/index.js", "function needle() {\n}\n")
    reply = await confer("context", prompt="needle", path=str(repo.path / "node_modules" / "pad"))
    assert spans(reply) == [("index.js", 1, 2)]


async def test_without_a_path_the_named_files_repository_is_searched(confer, repo):
    assert TOTAL in spans(await confer("context", files=[write_shop(repo)["shop/pricing.py"]]))


async def test_bad_arguments_name_the_remedy(connect, repo, tmp_path):
    async with connect(CLAUDE_PROJECT_DIR=str(tmp_path)) as confer:
        for arguments, said in (
            ({"path": str(repo)}, "Give a prompt"),
            ({"prompt": "x"}, "as path"),
            ({"prompt": "x", "path": str(tmp_path / "absent")}, "does not exist"),
            ({"prompt": "x", "path": str(repo), "files": ["absent.py"]}, "not found"),
            ({"prompt": "x", "path": str(repo), "max_tokens": 0}, "max_tokens"),
        ):
            assert said in (await confer.error("context", **arguments))["content"]


async def test_embeddings_lift_the_match_that_means_the_same(connect, repo):
    repo.write("a.py", "def paint(user, wall):\n    # choose a colour and a wide brush\n    pass\n")
    repo.write("b.py", "def authenticate(user, password):\n    # verify credentials and open a session\n    pass\n")
    question = {"prompt": "a user cannot sign in to their account", "path": str(repo)}

    async with connect(**semantic_variables()) as semantic, connect() as plain:
        assert files(await plain("context", **question)) == ["a.py", "b.py"]
        assert files(await semantic("context", **question)) == ["b.py", "a.py"]


async def test_without_the_embedding_model_words_still_rank(connect, repo, tmp_path):
    write_shop(repo)
    async with connect(CONFER_SEMANTIC="true", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "none")) as confer:
        reply = await confer("context", prompt="apply_discount", path=str(repo))

    assert spans(reply)[0] == DISCOUNT
    assert "by words alone" in reply["warnings"][0]


async def test_the_command_reads_a_pipe_and_prints_ranges(command, repo):
    write_shop(repo)

    printed = await command("context", stdin="apply_discount fails", cwd=repo.path)
    as_json = await command("context", "-f", "shop/pricing.py", "--path", repo, "--json", stdin="send_newsletter")

    assert (printed.code, printed.out.split("\n")[0]) == (0, "shop/pricing.py:6-9  defines apply_discount")
    assert {TOTAL, ("shop/mail.py", 1, 2)} <= set(spans(as_json.json))
