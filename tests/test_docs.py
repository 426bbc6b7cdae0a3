"""Each page's Python runs from top to bottom, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
PROGRAMS = {
    page.stem: "\n".join(blocks)
    for page, text in sorted(PAGES.items())
    if (blocks := re.findall(r"```python\n(.*?)```", text, re.DOTALL))
}
ENDINGS = {
    "testing": "import unittest; unittest.main()",
    "devices": "assert np.asarray(Npu('npu', 0).upload(np.arange(3))).tolist() == [0, 1, 2]",
    "contributing": "from tests.ops import test_table as t; t.test_compiled(*CASES)",
}


@pytest.mark.parametrize("page", PROGRAMS)
def test_snippets_run(page, tmp_path):
    (tmp_path / "my_model").mkdir()
    for suffix in (".json", ".pdiparams"):
        shutil.copy(ROOT / f"tests/export/fixtures/images{suffix}", tmp_path / "my_model")
    (tmp_path / "page.py").write_text(PROGRAMS[page] + ENDINGS.get(page, ""), "utf-8")
    command, settings = [sys.executable, "-m", "oars", "page.py"], {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
