import numpy as np
import pytest
from oars.inference import PlaceType, PrecisionType

import oars
from oars import inference, nn

X = np.linspace(-1, 1, 64, dtype="float32").reshape(2, 2, 4, 4)


@pytest.fixture
def net():
    with oars.testing.jit("0"):
        yield nn.Sequential(
            nn.Conv2D(2, 8, 3), nn.BatchNorm2D(8), nn.Flatten(), nn.Linear(32, 4)
        ).eval()


def converted(net, folder, precision=PrecisionType.Half, **options):
    oars.jit.save(net, folder / "a", [oars.static.InputSpec([None, 2, 4, 4], name="image")])
    files = [folder / f"{name}.{kind}" for name in "ab" for kind in ("json", "pdiparams")]
    inference.convert_to_mixed_precision(*files, precision, PlaceType.CPU, **options)
    return oars.jit.load(folder / "b")


def narrow_shapes(layer):
    return sorted(x.shape for x in layer.parameters() if x.dtype != oars.float32)


@pytest.mark.parametrize("precision", [PrecisionType.Half, PrecisionType.Bfloat16])
def test_products_take_half_weights_and_give_nearly_the_same(net, tmp_path, precision):
    mixed = converted(net, tmp_path, precision)
    assert narrow_shapes(mixed) == [[8, 2, 3, 3], [32, 4]]
    assert mixed(X).dtype == oars.float32
    np.testing.assert_allclose(mixed(X), net(oars.to_tensor(X)), atol=0.03)


def test_inputs_and_outputs_may_be_narrow_and_an_operator_wide(net, tmp_path):
    mixed = converted(net, tmp_path, keep_io_types=False, black_list={"conv2d"})
    assert narrow_shapes(mixed) == [[32, 4]]
    result = mixed(X.astype("float16"))
    assert result.dtype == oars.float16
    np.testing.assert_allclose(result, net(oars.to_tensor(X)), atol=0.01)


def test_a_weight_that_float16_cannot_hold_stays_as_it_is(net, tmp_path):
    net[3].weight.set_value(net[3].weight * 1e7)
    assert narrow_shapes(converted(net, tmp_path)) == [[8, 2, 3, 3]]
