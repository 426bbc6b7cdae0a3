import subprocess
import sys
from pathlib import Path


def test_it_reads_held_out_digits():
    example = Path(__file__).parents[1] / "examples" / "digits_cnn.py"
    run = subprocess.run(
        [sys.executable, "-m", "oars", example], capture_output=True, text=True, check=True
    )
    assert float(run.stdout.split()[-1]) >= 0.97
