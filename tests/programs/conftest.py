import pytest

import oars
from oars import static


@pytest.fixture
def program():
    oars.enable_static()
    with static.program_guard(main := static.Program(), static.Program()):
        yield main
