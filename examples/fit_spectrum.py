"""Fits a power law to the flux that a telescope collected in eight bands.

An ordinary Paddle program: run it with `python -m oars examples/fit_spectrum.py`.
"""

import paddle

BANDS, SAMPLES = 8, 8192

edges = paddle.linspace(0.5, 2.5, BANDS + 1)
fraction = paddle.linspace(0, 1, SAMPLES)
energy = edges[:-1, None] + (edges[1:] - edges[:-1])[:, None] * fraction


def band_flux(amplitude, slope):
    return paddle.trapezoid(amplitude * paddle.pow(energy, -slope), energy)


observed = band_flux(3.0, 1.7)

amplitude = paddle.to_tensor(1.0, stop_gradient=False)
slope = paddle.to_tensor(0.5, stop_gradient=False)
for step in range(301):
    loss = ((band_flux(amplitude, slope) / observed).log() ** 2).mean()
    loss.backward()
    with paddle.no_grad():
        for parameter in (amplitude, slope):
            parameter.subtract_(0.6 * parameter.grad)
            parameter.clear_gradient()
    if step % 50 == 0:
        print(f"step {step:3}  loss {loss:.2e}  amplitude {amplitude:.4f}  slope {slope:.4f}")
