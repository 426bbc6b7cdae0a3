import oars
from oars import amp, nn


def test_a_scaled_step_in_half_precision(place):
    layer = nn.Linear(2, 2, nn.initializer.Constant(1.0))
    optimizer = oars.optimizer.SGD(1, layer.parameters())
    amp.decorate(layer, optimizer, "O2", master_grad=True)
    scaler = amp.GradScaler()
    for _ in range(2):  # the first overflows
        with amp.auto_cast(level="O2"):
            y = layer(oars.full([1, 2], 0.25))
        scaler.scale(y.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
    assert (y.dtype, y.place, layer.weight.place) == (oars.float16, place, place)
    assert layer.weight.tolist() == [[0.75, 0.75]] * 2
