"""How often two reviewers' comments merge, when they are one fault and when they are two.

COMMENTS is JSON Lines, one pull request to a line, with `comments` that each have `tool`, `text` and `golden`: the id
of the known fault that the comment was matched to, or null. docs/benchmarks.md says where the data comes from.
The weights were tuned on the first, third, fifth... pull request, so the others are reported apart.
"""

import argparse
import json
from itertools import combinations
from pathlib import Path

from review.finding import Finding
from review.merging import merge

TITLE_CHARS = 100  # as for any finding that comes without a title


def as_finding(comment, line, options):
    text = comment["text"]
    title, detail = (text, "") if options.title_only else (text[:TITLE_CHARS], text)
    return Finding(title, file="a.py", line=line, detail=detail, found_by=[comment["tool"]], kind=options.kind)


def pairs_of(pull_requests):
    """Each two comments on one pull request that are by different tools, and were both matched to a known fault."""
    for pull_request in pull_requests:
        matched = [comment for comment in pull_request["comments"] if comment["golden"] is not None]
        yield from ((one, other) for one, other in combinations(matched, 2) if one["tool"] != other["tool"])


def share_merged(pairs, lines_apart, options):
    merged = 0
    for one, other in pairs:
        answers = [[as_finding(one, 10, options)], [as_finding(other, 10 + lines_apart, options)]]
        merged += len(merge(answers)) == 1
    return f"{merged / len(pairs):.1%} of {len(pairs):,}"


def main(options):
    pull_requests = [json.loads(line) for line in options.comments.read_text(encoding="utf-8").splitlines()]
    groups = {"all": pull_requests, "tuned on": pull_requests[::2], "held out": pull_requests[1::2]}
    print("| Pull requests | Lines apart | One fault, merged | Two faults, merged |\n|---|---|---|---|")
    for name, group in groups.items():
        pairs = list(pairs_of(group))
        one_fault = [(one, other) for one, other in pairs if one["golden"] == other["golden"]]
        two_faults = [(one, other) for one, other in pairs if one["golden"] != other["golden"]]
        for lines_apart in (0, 2):
            shares = [share_merged(each, lines_apart, options) for each in (one_fault, two_faults)]
            print(f"| {name} | {lines_apart} | {' | '.join(shares)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("comments", metavar="COMMENTS", type=Path)
    parser.add_argument("--title-only", action="store_true", help="give the whole comment as the title")
    parser.add_argument("--kind", default="", help="give every comment this kind, which is the worst case")
    main(parser.parse_args())
