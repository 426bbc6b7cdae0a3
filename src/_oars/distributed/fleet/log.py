"""The logger through which libraries report on fleet's behalf."""

import logging

logger = logging.getLogger("paddle.distributed.fleet")
