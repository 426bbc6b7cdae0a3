"""Paddle's fleet, for plain data parallelism."""

from oars.distributed.fleet import utils
from oars.distributed.fleet.base import Fleet, HybridCommunicateGroup, PaddleCloudRoleMaker
from oars.distributed.fleet.strategy import DistributedStrategy

fleet = Fleet()
globals().update({name: getattr(fleet, name) for name in vars(Fleet) if not name.startswith("_")})
