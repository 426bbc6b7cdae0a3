import pytest

import oars
from oars import profiler


@pytest.fixture
def recorded(tmp_path):
    square = oars.jit.to_static(lambda x: x * x)
    with (
        oars.testing.jit("1"),
        profiler.Profiler(on_trace_ready=profiler.export_protobuf(tmp_path)) as recorded,
        profiler.RecordEvent("step"),
    ):
        square(oars.ones([8])).numpy()
    return recorded


def test_a_protobuf_trace_is_read_back_as_a_tree(recorded, tmp_path):
    loaded = profiler.load_profiler_result(next(tmp_path.glob("*.pb")))
    assert {x[:5] for x in loaded.events} == {x[:5] for x in recorded.events}
    [root] = loaded.get_data().values()
    [step] = root.children_node
    assert (step.name, step.children_node[-1].name) == ("step", "multiply [8]")


def test_another_file_is_no_trace(recorded, tmp_path):
    recorded.export(tmp_path / "trace.json")
    with pytest.raises(ValueError, match="is no trace"):
        profiler.load_profiler_result(tmp_path / "trace.json")


def test_a_view_chooses_the_rows(recorded, capsys):
    recorded.summary(profiler.SortedKeys.GPUTotal, views=profiler.SummaryView.UDFView)
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()[1:]] == ["step"]


def test_the_api_tracer_logs_the_calls_that_are_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(oars, "sum", oars.sum)  # so that it is put back
    (tmp_path / "apis.yaml").write_text("apis:\n  - paddle.sum\n")
    oars.api_tracer.start_api_tracer(tmp_path / "apis.yaml", log := tmp_path / "calls.txt")
    assert oars.sum(oars.ones([2, 3]), [0], dtype="float64").tolist() == [2, 2, 2]
    expected = 'paddle.sum(Tensor(paddle.Size([2, 3]),"float32"), list[0,], dtype="float64", )\n'
    assert log.read_text() == expected
