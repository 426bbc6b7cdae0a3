"""What `oars inspect` prints."""

from collections import Counter

from _oars.export.loading import lacking_operators
from _oars.formats.model_files import PathLike, locate, read_model


def _shown(name: str) -> str:
    """Names come from a file, so none may steer the terminal."""
    return name if name.isprintable() else ascii(name)


def _counted(counts: Counter[str]) -> list[str]:
    return [f"  {count:6}  {_shown(name)}" for name, count in counts.most_common()]


def describe(path: PathLike) -> tuple[str, bool]:
    """The text, and whether oars has all of the model's operators."""
    program, weights = locate(path)
    model = read_model(program, weights)
    lines = [f"{_shown(str(program))}: {'the legacy format' if model.is_legacy else 'PIR'}"]
    for title, ends in (("inputs", model.inputs.items()), ("outputs", model.outputs)):
        lines += [f"{title}:", *(f"  {_shown(x)}: {model.type_of(value)}" for x, value in ends)]
    arrays = model.weights.values()
    lines.append(
        f"size: {sum(each.size for each in arrays):,} weights in {len(arrays)} tensors, "
        f"{sum(each.nbytes for each in arrays) / 1e6:.1f} MB"
    )
    counts, lacking = Counter(each.name for each in model.body.walk()), lacking_operators(model)
    lines += [f"operators: {counts.total()}", *_counted(counts)]
    lines += [f"operators that oars lacks: {len(lacking) or 'none'}", *_counted(lacking)]
    return "\n".join(lines), not lacking
