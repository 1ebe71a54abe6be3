"""An mlxp network in PyTorch, with the same weights, set up as fast as eager PyTorch runs."""

import numpy as np
import torch
from torch import nn as tn

from mlxp import nn


class Apply(tn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.inner = function, tn.ModuleList(modules)

    def forward(self, x):
        return self.function(x, *self.inner)


def _module(layer):
    w = {name: torch.tensor(array) for name, array in layer.weights.items()}
    match layer:
        case nn.Sequential():
            return tn.Sequential(*map(_module, layer))
        case nn.Residual():
            branches = (_module(nn.Sequential(branch)) for branch in layer.branches())
            return Apply(lambda x, main, shortcut: main(x) + shortcut(x), *branches)
        case nn.Conv2D():
            size, _, channels, filters = w["kernel"].shape
            padding = {"same": size // 2, "valid": 0}.get(layer.padding, layer.padding)
            module = tn.Conv2d(channels, filters, size, layer.strides, padding, bias=layer.use_bias)
            state = {"weight": w.pop("kernel").permute(3, 2, 0, 1), **w}
        case nn.Dense():
            module, state = tn.Linear(*w["kernel"].shape), {"weight": w.pop("kernel").T, **w}
        case nn.BatchNorm():
            module = tn.BatchNorm2d(len(w["beta"]))
            names = "weight", "bias", "running_mean", "running_var"
            state = {**module.state_dict(), **dict(zip(names, w.values(), strict=True))}
        case nn.ReLU():
            return tn.ReLU(inplace=True)
        case nn.MaxPool2D():
            return tn.MaxPool2d(layer.pool_size, layer.strides)
        case nn.GlobalAvgPool2D():
            return Apply(lambda x: x.mean((2, 3)))
        case nn.Flatten():  # In this order it is a view of a channels-last tensor.
            return Apply(lambda x: x.permute(0, 2, 3, 1).flatten(1))
    module.load_state_dict(state)
    return module


class TorchClassifier:
    """The part of `NetClassifier` that the benchmarks use."""

    def __init__(self, net, epochs, batch_size, device):
        self.net, self.epochs, self.batch_size, self.device = net, epochs, batch_size, device
        torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True

    def _tensor(self, X):
        X = torch.from_numpy(X).to(self.device)
        return X.permute(0, 3, 1, 2) if X.ndim == 4 else X

    def fit(self, X, y):
        torch.manual_seed(0)
        self.module = _module(self.net).to(self.device, memory_format=torch.channels_last)
        optimizer = torch.optim.Adam(self.module.parameters(), fused=True)
        X, y = self._tensor(X), torch.from_numpy(y.astype(np.int64)).to(self.device)
        for _ in range(self.epochs):
            for rows in torch.randperm(len(X), device=self.device).split(self.batch_size):
                optimizer.zero_grad()
                loss = tn.functional.cross_entropy(self.module(X[rows]), y[rows])
                loss.backward()
                optimizer.step()
        if self.device == "cuda":
            torch.cuda.synchronize()
        self.module.eval()
        return self

    def decision_function(self, X):
        with torch.inference_mode():
            return self.module(self._tensor(X)).cpu().numpy()

    def predict(self, X):
        return self.decision_function(X).argmax(axis=1)
