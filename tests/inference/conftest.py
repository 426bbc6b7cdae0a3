import pytest

import oars
from oars import inference


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Its outputs are `x * y`, and `x` itself."""
    prefix = tmp_path_factory.mktemp("model") / "product"
    specs = [oars.static.InputSpec([None, 3], name="x"), oars.static.InputSpec([1], name="y")]
    oars.jit.save(lambda x, y: (x * y, x), prefix, specs)
    return prefix


@pytest.fixture
def predictor(saved):
    return inference.create_predictor(inference.Config(saved))
