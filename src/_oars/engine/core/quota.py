"""The processor time that Linux's control groups allow, which is how a container is limited."""

import math
from contextlib import suppress
from pathlib import Path, PurePosixPath


def cpu_quota(root: Path = Path("/")) -> int | None:
    """In cores, rounded up. A group is limited by all those above it too."""
    try:
        memberships = (root / "proc/self/cgroup").read_text("utf-8", "surrogateescape").splitlines()
    except OSError:
        return None
    quotas = []
    for _, controllers, group in (line.split(":", 2) for line in memberships):
        if not controllers:  # version 2
            names = ["cpu.max"]
        elif "cpu" in controllers.split(","):
            controllers, names = "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may see its own group at the top, while the path is the host's.
        path = PurePosixPath(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / x for x in (path, *path.parents)):
            with suppress(OSError, ValueError):  # no limit is "max", or -1
                text = " ".join((folder / name).read_text("ascii") for name in names)
                allowed, period = map(int, text.split())
                if allowed > 0:
                    quotas.append(math.ceil(allowed / period))
    return min(quotas, default=None)
