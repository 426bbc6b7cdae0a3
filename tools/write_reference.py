"""Writes the API reference into a folder: a page for each module, from what `help` shows."""

import inspect
import re
import sys
from pathlib import Path

import oars
from _oars.compat import modules, table
from _oars.utils.docstrings import sections

_CODE = re.compile(r"(`[^`]*`)")


def as_text(prose):
    """Outside of backquotes, nothing is Markdown's or HTML's."""
    parts = _CODE.split(prose)
    parts[::2] = [re.sub(r"([\\<>*_\[\]|#])", r"\\\1", part) for part in parts[::2]]
    return "".join(parts)


def heading(name, thing):
    """The call, without its annotations."""
    try:
        signature = inspect.signature(thing)
    except (TypeError, ValueError):  # a property, or an exception's class
        return name
    listed = [x.replace(annotation=x.empty) for x in signature.parameters.values()]
    listed = [x for x in listed if x.name != "self"]
    text = str(signature.replace(parameters=listed, return_annotation=signature.empty))
    return name + re.sub(r" at 0x\w+", "", text)


def entry(name, thing, level="##"):
    prose, entries, examples = sections(inspect.getdoc(thing) or "")
    sharing = {}
    for parameter, text in entries.items():
        sharing.setdefault(" ".join(text.split()), []).append(f"`{parameter}`")
    items = "\n".join(f"- {', '.join(names)}: {as_text(text)}" for text, names in sharing.items())
    parts = [f"{level} {as_text(name)}", f"```text\n{heading(name, thing)}\n```", as_text(prose)]
    return [*parts, items, examples and f"```pycon\n{examples.rstrip()}\n```"]


def members(holder):
    """Those of its own that have a docstring."""
    found = {name: x for name, x in sorted(vars(holder).items()) if name[0] != "_"}
    return {name: x for name, x in found.items() if is_documented(x) and name != "forward"}


def is_documented(thing):
    return (callable(thing) or isinstance(thing, property)) and bool(thing.__doc__)


def page(module):
    parts = [f"# {as_text(module)}"]
    for name in sorted(set(table.star_names(module)) & table.names(module).keys()):
        source, thing = table.names(module)[name], modules.resolve(module, name)
        if isinstance(source, table.Refusal):
            parts += [f"## {as_text(name)}", f"Refused: {as_text(source.reason)}."]
        elif is_documented(thing):
            parts += entry(name, thing)
            for member, value in members(thing).items() if inspect.isclass(thing) else ():
                parts += entry(f"{name}.{member}", value, "###")
    return parts


def tensor_page():
    found = {name: getattr(oars.Tensor, name, None) for name in dir(oars.Tensor) if name[0] != "_"}
    entries = [entry(name, thing) for name, thing in found.items() if is_documented(thing)]
    return ["# paddle.Tensor", *(part for each in entries for part in each)]


def write(folder):
    pages = {name: page(name) for name in table.public_names() if name in table.modules()}
    pages["paddle.Tensor"] = tensor_page()
    links = "\n".join(f"- [{as_text(name)}]({name}.md)" for name in sorted(pages))
    pages["README"] = ["# API reference", links]
    folder.mkdir(parents=True, exist_ok=True)
    for name, parts in pages.items():
        (folder / f"{name}.md").write_text("\n\n".join(filter(None, parts)) + "\n", "utf-8")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
