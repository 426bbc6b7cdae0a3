from tests.distributed.jobs import mpiexec_command, succeed

PROGRAM = """
import os, paddle
seen = []
class Numbers(paddle.io.Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, index):
        seen.append(index)
        return paddle.ones([1]), paddle.ones([1])
model = paddle.Model(paddle.nn.Linear(1, 1))
model.prepare(paddle.optimizer.SGD(parameters=model.parameters()), paddle.nn.MSELoss())
model.fit(Numbers(), verbose=0)
os.write(1, "".join(f"{index} " for index in seen).encode())
"""


def test_fit_under_mpiexec_shares_out_the_samples_by_itself(tmp_path):
    (script := tmp_path / "fit.py").write_text(PROGRAM)
    assert sorted(succeed(mpiexec_command(2, script), tmp_path).split()) == list("0123")
