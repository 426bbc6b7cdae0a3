"""Paddle's questions about which kind of static graph is in use."""


def use_pir_api() -> bool:
    """True: static mode is that of Paddle 3, and never the older one."""
    return True
