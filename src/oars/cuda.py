"""Paddle's PyTorch-like spellings for a GPU: aliases only."""

from oars.device import is_compiled_with_cuda as is_available
from oars.device.cuda import (
    device_count,
    empty_cache,
    get_device_capability,
    get_device_name,
    get_device_properties,
    max_memory_allocated,
    memory_allocated,
    memory_reserved,
    synchronize,
)
from oars.device.cuda import reset_max_memory_allocated as reset_peak_memory_stats
from oars.tensor.random_state import manual_seed
from oars.tensor.random_state import manual_seed as manual_seed_all
