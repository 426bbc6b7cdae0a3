"""A small network, and data for it that needs no random numbers."""

import numpy as np

import oars
from oars import nn


def wave(*shape, pace=1.0):
    return oars.to_tensor(np.sin(np.arange(np.prod(shape)) ** 2 * pace).reshape(shape), "float32")


def network():
    model = nn.Sequential(nn.Conv2D(1, 2, 2), nn.ReLU(), nn.Flatten(), nn.Linear(8, 2))
    for each in model.parameters():
        each.set_value(wave(*each.shape, pace=0.7))
    return model


def losses(model):
    optimizer, found = oars.optimizer.SGD(0.01, model.parameters()), []
    for step in range(3):
        loss = model(wave(4, 1, 3, 3, pace=step + 1)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        found.append(loss.item())
    return found


def predicted(save, model, folder, x):
    save(model, f"{folder}/model", [oars.static.InputSpec([None, *x.shape[1:]])])
    config = oars.inference.Config(f"{folder}/model.json", f"{folder}/model.pdiparams")
    return oars.inference.create_predictor(config).run([x])[0]
