"""Distributed checkpoints: a folder of data files, and an index of the blocks in them."""

from __future__ import annotations

import functools
import math
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from _oars.communication.collectives import all_gather_object, barrier
from _oars.communication.groups import Group, init_parallel_env, whole_job
from _oars.engine.core.tensor import Tensor
from _oars.formats.checkpoints import load, save
from _oars.formats.shard_index import LocalTensorIndex, LocalTensorMetadata, Metadata, write_index
from _oars.ops import zeros
from _oars.sharding.conversion import Deferred, converted, taken
from _oars.sharding.weights import ShardedWeight
from _oars.utils.files import replacing, together

_STATE_SUFFIX = re.compile(r"(.*?)(\.(?:w|moment[12](?:_max)?|beta[12]_pow_acc)_0|)$")


def _leaves(caller: str, tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple, Tensor]]:
    if isinstance(tree, Mapping):
        for key, value in tree.items():
            yield from _leaves(caller, value, (*path, key))
    elif path and isinstance(tree, Tensor | ShardedWeight):
        yield path, tree if isinstance(tree, Tensor) else tree.whole(caller)
    else:
        found = f"a {type(tree).__name__} at {'.'.join(path) or 'the top'}"
        raise ValueError(f"{caller}: expected dicts of tensors, got {found}")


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
    """Write nested dicts of tensors to the folder `path`, as version `unique_id` or the latest.

    Every rank of `process_group` calls it. Each writes the tensors that no earlier rank has, or
    all of its own with `save_replicas`. The files are whole when it returns.
    """
    init_parallel_env()
    group, folder = process_group or whole_job("save_state_dict"), Path(path)
    leaves = dict(_leaves("save_state_dict", state_dict))
    own = {keys: (x.dims, x.dtype.label) for keys, x in leaves.items()}
    version = _latest(folder) if unique_id is None else unique_id
    index, ending = Metadata({}, {}, {}), "safetensors" if safetensors else "distcp"
    files, mine = [f"{rank}_{version}.{ending}" for rank in group.ranks], dict[str, Tensor]()
    all_gather_object(everyones := list[Any](), own, group)
    copies: Counter[str] = Counter()
    for file, theirs in zip(files, everyones):
        for keys, (dims, dtype) in theirs.items():
            key, start = ".".join(keys), (0,) * len(dims)
            if save_replicas or not copies[key]:
                replica = copies[key] if save_replicas else None
                index.storage_metadata[LocalTensorIndex(key, start, False, None, replica, dims)] = (
                    file
                )
                index.state_dict_metadata[key] = [LocalTensorMetadata(start, dims, dtype, dims)]
                index.flat_mapping[key] = keys
                mine |= {key: leaves[keys]} if file == files[group.rank] else {}
            copies[key] += 1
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


def _sources(folder: Path, version: int, safetensors: bool) -> dict[str, Deferred]:
    index_file = folder / f"{version}.metadata"
    if safetensors and not index_file.exists() and (files := sorted(folder.glob("*.safetensors"))):
        # Each is let go once it is used, so that its converted copy takes its room.
        loaded = {key: x for file in files for key, x in load(file).items()}
        return {key: Deferred(functools.partial(loaded.pop, key)) for key in loaded}
    if not index_file.exists():
        raise FileNotFoundError(f"load_state_dict: there is no checkpoint in {folder}")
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


def _by_suffix(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The weights under "", and each kind of an optimizer's state under its own suffix."""
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in values.items():
        name, suffix = _STATE_SUFFIX.findall(key)[0]
        groups[suffix][name] = value
    return groups


def _fill(
    targets: Mapping[str, Tensor], values: dict[str, Deferred], config: Mapping[str, Any] | None
) -> None:
    if config is not None:
        sources = _by_suffix(values)
        for suffix, wanted in _by_suffix(targets).items():
            made = converted(sources[suffix], config, wanted, suffix)
            values |= {name + suffix: value for name, value in made.items()}
    if missing := [key for key in targets if key not in values]:
        problem = f"the checkpoint has nothing for {', '.join(missing)}"
        if config is not None:
            raise ValueError(problem)
        warnings.warn(f"load_state_dict: {problem}", stacklevel=3)
    for key, value in taken({key: values[key] for key in targets if key in values}):
        if value.dims != (target := targets[key]).dims:
            shapes = f"{list(target.dims)}, but the checkpoint gives {list(value.dims)}"
            raise ValueError(f"{key} has shape {shapes}")
        target.set_value(value.astype(target.dtype))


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
    """Fill the tensors of `state_dict` from the folder `path`, however its blocks were split.

    With `safetensors`, the folder may hold such files alone, as Hugging Face's do. `aoa_config`
    says how to make the tensors from those of the files. Without it, a tensor that the files lack
    is skipped with a warning. Each rank reads for itself, so the other options change nothing.
    """
    folder = Path(path)
    targets = {".".join(keys): x for keys, x in _leaves("load_state_dict", state_dict)}
    version = _latest(folder) if unique_id is None else unique_id
    try:
        _fill(targets, _sources(folder, version, safetensors), aoa_config)
    except ValueError as error:
        raise ValueError(f"load_state_dict: from {folder}: {error}") from error
