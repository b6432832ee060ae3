"""Each guide is followed as it is written, in an empty folder.

A block of YAML that starts with a file's name is saved. Commands and Python are run. A block of
text is part of what the block before it printed.
"""

import re
import shlex
import shutil

import pytest

from support import ROOT, open_data, practica_here

pytestmark = pytest.mark.slow
GUIDES = {
    "guide/tutorial": "nhefs/nhefs.csv",
    "guide/a-against-b": "actg175/ACTG175.csv",
    "guide/when-to-start": "haartdat/haartdat.csv.gz",
    "guide/finding-a-rule": None,
    "guide/monitoring": None,
    "reference/python": None,
}
DECIMAL = r"\d+\.\d+"


def assert_printed(expected, printed):
    """Estimates may differ a little between machines. Words and counts may not."""
    pieces = re.split(f"({DECIMAL})", " ".join(expected.split()))
    pattern = f"({DECIMAL})".join(map(re.escape, pieces[::2]))
    found = re.search(pattern, " ".join(printed.split()))
    assert found, printed
    assert list(map(float, found.groups())) == pytest.approx(
        list(map(float, pieces[1::2])), rel=0.1
    )


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_gives_what_it_says(guide, tmp_path, capsys):
    if GUIDES[guide]:
        shutil.copy(open_data(GUIDES[guide]), tmp_path)
    page, printed = (ROOT / "docs" / f"{guide}.md").read_text(encoding="utf-8"), ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.S):
        if language == "yaml":
            (tmp_path / re.match(r"# (\S+)\n", block)[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(block, {})
            printed = capsys.readouterr().out
        elif language == "sh":
            for _, *arguments in map(shlex.split, block.splitlines()):
                result = practica_here(*arguments, cwd=tmp_path)
                assert result.returncode == 0, result.stderr
                printed = result.stdout
        else:
            assert_printed(block, printed)
    assert printed
