import zipfile

import pytest
from oars.amp import debugging
from oars.amp.debugging import DebugMode, TensorCheckerConfig

import oars


@pytest.fixture(autouse=True)
def unchecked():
    yield
    debugging.disable_tensor_checker()


def test_a_report_is_paddles(capsys):
    x = oars.to_tensor([1, 0, -3, oars.inf, oars.nan])
    assert debugging.check_numerics(x, "op", "v", DebugMode.CHECK_NAN_INF)[0].tolist() == [1, 1, 1]
    assert capsys.readouterr().out == (
        "[PRECISION] [ERROR] in [device=cpu, op=op, tensor=v, dtype=fp32], numel=5, num_nan=1, "
        "num_inf=1, num_zero=1, max=inf, min=-3.000000e+00, mean=nan\n"
    )
    with pytest.raises(RuntimeError, match="op: found NaN"):
        debugging.check_numerics(x, "op", "v")


def test_the_checker_goes_by_steps_and_by_ops():
    x = oars.zeros([1], requires_grad=True)
    config = TensorCheckerConfig(True, skipped_op_list=["elementwise_div"], debug_step=[1, 2])
    debugging.enable_tensor_checker(config)
    assert x.log().isinf()
    debugging.enable_tensor_checker(config)
    assert (x / x).isnan()
    with pytest.raises(RuntimeError, match="sqrt_grad: found"):
        x.sqrt().backward()
    debugging.enable_tensor_checker(config)
    assert x.log().isinf()


def test_a_checked_layer_raises_in_both_passes_and_leaves_the_rest_unchecked():
    class Root(oars.nn.Layer):
        @debugging.check_layer_numerics
        def forward(self, x):
            return x.sqrt()

    with pytest.raises(RuntimeError, match=r"^sqrt: "):
        Root()(-oars.ones([1]))
    with pytest.raises(RuntimeError, match="the gradient of Root"):
        Root()(oars.zeros([1])).backward()
    assert oars.zeros([1]).log().isinf()


def test_operators_are_counted_by_dtype(capsys):
    conv, x = oars.nn.Conv2D(1, 1, 1), oars.zeros([1, 1, 2, 2])
    with debugging.collect_operator_stats():
        with oars.amp.auto_cast():
            conv(x)
        x.log()  # counting alone checks nothing
    expected = {"conv2d": "1,0,0,0", "elementwise_add": "0,0,1,0", "log": "0,0,1,0"}
    assert oars.base.core.get_low_precision_op_list() == expected
    assert "op count: 3" in capsys.readouterr().out


def test_two_runs_are_compared(tmp_path):
    for dtype in "float32", "float16":
        x = oars.full([1], 12, dtype)
        config = TensorCheckerConfig(True, DebugMode.CHECK_ALL, str(tmp_path / dtype))
        debugging.enable_tensor_checker(config)
        x.sqrt(), x.exp()
        debugging.disable_tensor_checker()
    debugging.compare_accuracy(tmp_path / "float32", tmp_path / "float16", tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        words = book.read("xl/sharedStrings.xml").decode()
    assert ">exp<" in words
    assert ">sqrt<" not in words
