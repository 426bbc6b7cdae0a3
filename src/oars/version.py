"""oars is numbered after the Paddle API that it implements, since libraries check the version."""

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
