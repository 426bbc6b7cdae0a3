"""Small helpers that Paddle programs expect."""

from oars.utils import dlpack, unique_name
from oars.utils.checks import deprecated, require_version, run_check, try_import

__all__ = ["deprecated", "require_version", "run_check", "try_import"]
