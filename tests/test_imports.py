import graphlib

import grimp


def test_no_modules_import_each_other():
    """import-linter holds the packages in layers. This holds each module, with its late imports."""
    graph = grimp.build_graph("_oars", exclude_type_checking_imports=True, cache_dir=None)
    imported = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # `from package import module` needs only the module, though it names the package.
    needs = {
        name: {each for each in found if not name.startswith(f"{each}.")}
        for name, found in imported.items()
    }
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(needs)
