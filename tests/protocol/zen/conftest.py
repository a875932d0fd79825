import pytest


@pytest.fixture
def code(repo):
    """A committed file with an uncommitted edit, so that every tool has something to look at."""
    repo.write("add.py", "def add(a, b):\n    return a + b\n")
    repo.commit()
    return repo.write("add.py", "def add(a, b):\n    return a - b\n")


@pytest.fixture
def step(code):
    """The arguments of one of Zen's steps."""

    def arguments(number=1, more=False, **others):
        zen = {"step": f"Step text {number}", "step_number": number, "total_steps": 2, "next_step_required": more}
        return zen | {"findings": f"Note {number}", "relevant_files": [code]} | others

    return arguments
