"""What Windows does differently. Elsewhere these show that the same calls still work."""

import subprocess
import sys

import pytest

from checks.portable import make_link, shell_command


@pytest.mark.parametrize("system", sorted({"win32", sys.platform}))
def test_a_command_keeps_its_quotes_its_exit_code_and_a_folder_with_spaces(tmp_path, system):
    reports = tmp_path / "Jane Doe" / "reports"
    command = f'"{sys.executable}" -c "import sys; print(sys.argv[1]); sys.exit(3)" {{reports}}'
    done = subprocess.run(shell_command(command, reports, system), capture_output=True, text=True, check=False)
    assert (done.stdout.strip(), done.returncode) == (str(reports), 3)


def test_a_package_and_a_file_can_be_reached_through_their_links(tmp_path):
    (tmp_path / "pad").mkdir()
    (tmp_path / "pad" / "index.js").write_text("padded", encoding="utf-8")
    make_link(tmp_path / "folder", "pad", is_folder=True)
    make_link(tmp_path / "file", "pad/index.js", is_folder=False)
    assert [(tmp_path / name).read_text(encoding="utf-8") for name in ("folder/index.js", "file")] == ["padded"] * 2
