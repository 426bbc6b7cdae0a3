"""rapidocr-paddle, unchanged, with the PP-OCR models that it carries."""

import importlib.util
import subprocess
import sys

import pytest
from PIL import Image, ImageDraw, ImageFont

SCRIPT = """
import sys, rapidocr_paddle
print(*(text.replace(" ", "") for _, text, _ in rapidocr_paddle.RapidOCR()(sys.argv[1])[0]))
"""


@pytest.mark.skipif(not importlib.util.find_spec("rapidocr_paddle"), reason="needs Python < 3.13")
def test_it_reads_a_page(tmp_path):
    page, font = Image.new("RGB", (640, 200), "white"), ImageFont.load_default(36)
    for top, line in ((30, "Parcel 7305"), (120, "leaves on Monday")):
        ImageDraw.Draw(page).text((20, top), line, "black", font)
    page.save(tmp_path / "page.png")
    command = [sys.executable, "-m", "oars", "-c", SCRIPT, tmp_path / "page.png"]
    assert subprocess.check_output(command, text=True).split() == ["Parcel7305", "leavesonMonday"]
