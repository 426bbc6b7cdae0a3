"""Runs before a frozen program. A child of that program is the same executable, started again."""


def _start_child() -> None:
    import os
    import sys
    from types import FrameType

    import _oars_alias

    if os.environ.get(_oars_alias.MARKER) == sys.prefix:  # a frozen program reads no .pth file
        _oars_alias.install()

    def work_instead(frame: FrameType, event: str, _: object) -> None:
        """PyInstaller's other hooks may follow this one, so it waits for the program's start."""
        is_script = frame.f_globals is globals() and frame.f_code.co_name == "<module>"
        if event == "call" and is_script and "pyi_rth_" not in frame.f_code.co_filename:
            sys.setprofile(None)
            import oars  # noqa: F401
            from _oars.data import spawning

            spawning.main()
            sys.exit()

    if sys.argv[1:2] == ["--oars-worker"]:
        sys.setprofile(work_instead)


_start_child()
del _start_child  # the program shares this namespace
