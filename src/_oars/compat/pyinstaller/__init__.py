"""Tells PyInstaller what the surface imports by name, which it cannot see for itself."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]
