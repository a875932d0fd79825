"""Marks that run a test on other forges than the fake of GitHub, and what a reader of a comment sees."""

import re

import pytest


def on(*names):
    return pytest.mark.parametrize("forge", names, indirect=True)


everywhere = on("GitHub", "GitLab", "Gitea")
on_fakes = on("GitHub", "GitLab")


def summary_of(forge):
    (summary,) = forge.comments()
    return summary


def id_in(text):
    return re.search(r"\bid ([0-9a-f]{8})\b", text)[1]
