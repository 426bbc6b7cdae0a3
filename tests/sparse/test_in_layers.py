import oars


def diagonal():
    return oars.to_tensor([[1.0, 0.0], [0.0, 2.0]]).to_sparse_coo(2)


def test_a_py_layer_takes_and_gives_sparse_tensors():
    class Square(oars.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return oars.sparse.square(x)

        @staticmethod
        def backward(ctx, grad):
            assert grad.is_sparse()
            return grad * ctx.saved_tensor()[0] * 10.0

    x = diagonal()
    x.stop_gradient = False
    y = Square.apply(x)
    (y.to_dense() * 3).sum().backward()
    assert y.values().tolist() == [1, 4]
    assert x.grad.to_dense().tolist() == [[30, 0], [0, 60]]


def test_a_layer_converts_its_sparse_buffer():
    layer = oars.nn.Layer()
    layer.register_buffer("adjacency", held := diagonal())
    assert layer.to(dtype="float64").adjacency is held
    assert held.dtype == held.values().dtype == oars.float64
    assert held.to_dense().tolist() == [[1, 0], [0, 2]]
