"""Runs before a frozen program. A child of that program is the same executable, started again."""


def _start_child() -> None:
    import os
    import sys

    import _oars_alias

    if os.environ.get(_oars_alias.MARKER) == sys.prefix:  # a frozen program reads no .pth file
        _oars_alias.install()
    if sys.argv[1:2] == ["--oars-worker"]:
        import oars  # noqa: F401
        from _oars.data import spawning

        spawning.main()
        sys.exit()


_start_child()
del _start_child  # the program shares this namespace
