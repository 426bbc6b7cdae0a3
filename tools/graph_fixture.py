"""Exports a model of the graph operators with real Paddle, beside its inputs and results.

    PEERS_PYTHON tools/graph_fixture.py

`graph_khop_sampler` is left out, since Paddle's kernel corrupts the heap.
"""

from pathlib import Path

import numpy as np
import paddle
from paddle import geometric

PREFIX = Path(__file__).parents[1] / "tests" / "export" / "fixtures" / "graphs"


def model(x, row, colptr, nodes):
    found, counts = geometric.sample_neighbors(row, colptr, nodes, 5)
    src, dst, kept = geometric.reindex_graph(nodes, found, counts)
    x = paddle.gather(x, kept)
    edges = geometric.send_uv(x, x, src, dst, "mul")
    return (
        geometric.send_u_recv(x, src, dst, "max"),
        geometric.send_u_recv(x, src, dst, out_size=5),
        geometric.send_ue_recv(x, edges, src, dst, "sub", "mean", paddle.shape(x)[0] + 1),
        geometric.segment_min(edges, dst),
        *geometric.weighted_sample_neighbors(row, colptr, row.astype("float32") + 1, nodes, 5),
    )


def main():
    values = [[1.0, 2], [1, -5], [-3, 7]], [1, 2, 0, 1], [0, 2, 3, 4], [2, 0]
    inputs = list(map(paddle.to_tensor, values))
    specs = [paddle.static.InputSpec([None, *x.shape[1:]], x.dtype) for x in inputs]
    np.savez(PREFIX, *[x.numpy() for x in (*inputs, *model(*inputs))])
    paddle.jit.save(paddle.jit.to_static(model, input_spec=specs, full_graph=True), str(PREFIX))


if __name__ == "__main__":
    main()
