"""Distributed checkpoints: a folder of data files, and an index of the blocks in them."""

from __future__ import annotations

import contextlib
import functools
import math
import re
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from _oars.communication.collectives import all_gather_object, barrier
from _oars.communication.groups import Group, init_parallel_env, whole_job
from _oars.communication.topology import model_group
from _oars.engine.core.tensor import Tensor
from _oars.formats.checkpoints import load, save
from _oars.formats.shard_index import LocalTensorIndex, LocalTensorMetadata, Metadata, write_index
from _oars.ops import zeros
from _oars.sharding.conversion import Deferred, converted, taken
from _oars.sharding.weights import ShardedWeight, make_replicated_sharded_weight
from _oars.utils.docstrings import arguments_of
from _oars.utils.files import replacing, together

_STATE_SUFFIX = re.compile(r"(.*?)(\.(?:w|moment[12](?:_max)?|beta[12]_pow_acc)_0|)$")


def _leaves(caller: str, tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple, Any]]:
    if isinstance(tree, Mapping):
        for key, value in tree.items():
            yield from _leaves(caller, value, (*path, key))
    elif path and isinstance(tree, Tensor | ShardedWeight):
        yield path, tree
    else:
        found = f"a {type(tree).__name__} at {'.'.join(path) or 'the top'}"
        raise ValueError(f"{caller}: expected dicts of tensors, got {found}")


def _as_block(x: Tensor | ShardedWeight) -> ShardedWeight:
    return make_replicated_sharded_weight("", x) if isinstance(x, Tensor) else x


def _described(x: ShardedWeight) -> LocalTensorMetadata:
    run, dtype = x.flattened_range, x.local_tensor.dtype.label
    start, shape, whole = tuple(x.global_offset), tuple(x.local_shape), tuple(x.global_shape)
    return LocalTensorMetadata(start, shape, dtype, whole, bool(run), run and (run.start, run.stop))


def _require_whole(leaves: Mapping[tuple, Any], group: Group) -> None:
    """A plain tensor is saved from one rank alone, which would lose a weight's other slices."""
    peers = model_group()
    if peers.channel is None or not set(peers.ranks) <= set(group.ranks):
        return
    plain = {keys: x for keys, x in leaves.items() if isinstance(x, Tensor)}
    sums = {keys: zlib.crc32(np.asarray(x.array).tobytes()) for keys, x in plain.items()}
    all_gather_object(everyones := list[Any](), sums, peers)
    seen: dict[tuple, int] = {}
    for keys, checksum in (each for theirs in everyones for each in theirs.items()):
        if seen.setdefault(keys, checksum) != checksum:
            raise ValueError(
                f"save_state_dict: {'.'.join(keys)} differs among the tensor-parallel ranks; save "
                "sharded_state_dict(), which says where each slice belongs"
            )


def _latest(folder: Path) -> int:
    numbers = [each.stem for each in folder.glob("*.metadata")]
    return max(map(int, filter(str.isdecimal, numbers)), default=0)


def save_state_dict(
    state_dict: Mapping[str, Any],
    path: str | PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    async_save: bool = False,
    safetensors: bool = False,
    save_replicas: bool = False,
) -> None:
    """Write `state_dict` to the folder `path`. The files are whole when it returns.

    Args:
        state_dict: Nested dicts of tensors or, for weights that are split, of `ShardedWeight`.
        process_group: The ranks that all call this; by default, the job's. Each writes the blocks
            that no earlier rank has.
        unique_id: The version's number; by default, that of the latest one there.
        safetensors: Whether the data files have that format.
        save_replicas: Whether each rank writes all of its blocks.
        coordinator_rank, async_save: These change nothing.
    """
    init_parallel_env()
    group, folder = process_group or whole_job("save_state_dict"), Path(path)
    _require_whole(leaves := dict(_leaves("save_state_dict", state_dict)), group)
    blocks = {keys: _as_block(x) for keys, x in leaves.items()}
    version = _latest(folder) if unique_id is None else unique_id
    index, ending = Metadata({}, {}, {}), "safetensors" if safetensors else "distcp"
    files, mine = [f"{rank}_{version}.{ending}" for rank in group.ranks], dict[str, Tensor]()
    all_gather_object(
        everyones := list[Any](), {k: _described(x) for k, x in blocks.items()}, group
    )
    copies: Counter[tuple] = Counter()
    for file, theirs in zip(files, everyones):
        for keys, block in theirs.items():
            key = ".".join(keys)
            place = key, block.global_offset, block.is_flattened, block.flattened_range
            if not copies[place]:
                index.state_dict_metadata.setdefault(key, []).append(block)
            if save_replicas or not copies[place]:
                replica = copies[place] if save_replicas else None
                index.storage_metadata[LocalTensorIndex(*place, replica, block.local_shape)] = file
                index.flat_mapping[key] = keys
                mine |= {key: blocks[keys].local_tensor} if file == files[group.rank] else {}
            copies[place] += 1
    with together():
        save(mine, folder / files[group.rank], safetensors=safetensors)
        with replacing(folder / f"{version}.metadata") as output:
            write_index(output, index)
    barrier(group)


def _assembled(dims: tuple[int, ...], blocks: list[tuple[LocalTensorIndex, Tensor]]) -> Tensor:
    if blocks[0][1].dims == dims:
        return blocks[0][1]
    whole = zeros(dims, blocks[0][1].dtype)
    for place, block in blocks:
        shape = place.local_shape or block.dims
        region = tuple(slice(at, at + size) for at, size in zip(place.global_offset, shape))
        if place.flattened_range:
            elements = whole[region].flatten().clone()
            elements[slice(*place.flattened_range)] = block
            block = elements.reshape(shape)
        whole[region] = block
    return whole


def _sources(caller: str, folder: Path, version: int, safetensors: bool) -> dict[str, Deferred]:
    index_file = folder / f"{version}.metadata"
    if safetensors and not index_file.exists() and (files := sorted(folder.glob("*.safetensors"))):
        # Each is let go once it is used, so that its converted copy takes its room.
        loaded = {key: x for file in files for key, x in load(file).items()}
        return {key: Deferred(functools.partial(loaded.pop, key)) for key in loaded}
    if not index_file.exists():
        raise FileNotFoundError(f"{caller}: there is no checkpoint in {folder}")
    index, read, blocks = load(index_file), functools.cache(load), defaultdict(list)
    for place, name in index.storage_metadata.items():
        if not place.replica_id:
            blocks[place.tensor_key].append(
                (place, read(folder / Path(name).name)[place.tensor_key])
            )
    sources = {}
    for key, found in blocks.items():
        described = index.state_dict_metadata[key]
        ends = [map(sum, zip(each.global_offset, each.local_shape)) for each in described]
        dims = tuple(described[0].global_shape or map(max, zip(*ends)))  # older files omit it
        if (count := sum(math.prod(block.dims) for _, block in found)) < math.prod(dims):
            raise ValueError(f"the files hold {count} of the {math.prod(dims)} elements of {key}")
        assemble = functools.partial(_assembled, dims, found)
        sources[key] = Deferred(assemble, shards=len({each.global_offset for each in described}))
    return sources


@contextlib.contextmanager
def _reading(
    caller: str, path: str | PathLike[str], unique_id: int | None, safetensors: bool
) -> Iterator[dict[str, Deferred]]:
    folder = Path(path)
    version = _latest(folder) if unique_id is None else unique_id
    try:
        yield _sources(caller, folder, version, safetensors)
    except ValueError as error:
        raise ValueError(f"{caller}: from {folder}: {error}") from error


def _by_suffix(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The weights under "", and each kind of an optimizer's state under its own suffix."""
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in values.items():
        name, suffix = _STATE_SUFFIX.findall(key)[0]
        groups[suffix][name] = value
    return groups


def _convert(
    values: dict[str, Deferred], shards: Mapping[str, int], config: Mapping[str, Any] | None
) -> None:
    if config is None:
        return
    sources = _by_suffix(values)
    for suffix, wanted in _by_suffix(shards).items():
        made = converted(sources[suffix], config, wanted, suffix)
        values |= {name + suffix: value for name, value in made.items()}


def _fill(
    targets: Mapping[str, ShardedWeight],
    values: dict[str, Deferred],
    config: Mapping[str, Any] | None,
) -> None:
    _convert(values, {key: x.shards for key, x in targets.items()}, config)
    if missing := [key for key in targets if key not in values]:
        problem = f"the checkpoint has nothing for {', '.join(missing)}"
        if config is not None:
            raise ValueError(problem)
        warnings.warn(f"load_state_dict: {problem}", stacklevel=3)
    for key, value in taken({key: values[key] for key in targets if key in values}):
        if value.dims != tuple((target := targets[key]).global_shape):
            shapes = f"{list(target.global_shape)}, but the checkpoint gives {list(value.dims)}"
            raise ValueError(f"{key} has shape {shapes}")
        target.local_tensor.set_value(target.block_of(value).astype(target.local_tensor.dtype))


def load_state_dict(
    state_dict: Mapping[str, Any],
    path: str | PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    offload: bool = False,
    mw_name_compatibility: bool = True,
    aoa_config: Mapping[str, Any] | None = None,
    safetensors: bool = False,
    worker_groups: list[Group] | None = None,
    comm_method: str = "broadcast",
) -> None:
    """Fill the tensors of `state_dict` from the folder `path`, however either is split.

    Args:
        unique_id: The version's number; by default, that of the latest one.
        aoa_config: Statements that make the tensors from those of the files. Without any, a tensor
            that the files lack is skipped with a warning.
        safetensors: Whether the folder may hold such files alone, as Hugging Face's do.
        process_group, coordinator_rank, worker_groups, comm_method: These change nothing, since
            each rank reads for itself.
        offload, mw_name_compatibility: These change nothing either.
    """
    targets = {".".join(keys): _as_block(x) for keys, x in _leaves("load_state_dict", state_dict)}
    with _reading("load_state_dict", path, unique_id, safetensors) as values:
        _fill(targets, values, aoa_config)


@arguments_of(load_state_dict)
def load_merged_state_dict(
    path: str | PathLike[str],
    prefix: str | None = None,
    unique_id: int | None = None,
    offload: bool = False,
    aoa_config: Mapping[str, Any] | None = None,
    safetensors: bool = False,
) -> dict[str, Tensor]:
    """The whole tensors of the checkpoint in the folder `path`, by their keys.

    Args:
        prefix: Gives only the keys that start with it, less that and the dot after it.
        offload: Whether they stay on the host, whatever the current device.
        aoa_config: Statements that change the tensors, under their own keys.
    """
    start = len(prefix) + 1 if prefix else 0
    with _reading("load_merged_state_dict", path, unique_id, safetensors) as values:
        wanted = {key: 1 for key in values if key.startswith(prefix or "")}
        _convert(values, wanted, aoa_config)
        found = taken({key: values[key] for key in wanted})
        return {key[start:]: x.cpu() if offload else x for key, x in found}
