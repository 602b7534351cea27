"""Compression by principal components, which no label shapes."""

import torch
from torch import Tensor, nn


def principal_axes(samples: Tensor, size: int, whitening: float = 0) -> Tensor:
    """(inputs, size), for centred samples. `whitening` runs from 0, none, to 1, equal variances."""
    inputs = samples.shape[1]
    if len(samples) < inputs:
        _, singular, rows = torch.linalg.svd(samples, full_matrices=False)
        variances, axes = singular**2, rows.T
    else:
        variances, axes = (values.flip(-1) for values in torch.linalg.eigh(samples.T @ samples))
    variances, axes = variances[:size].clamp(min=0), axes[:, :size]
    axes = axes * (variances / variances.mean().clamp(min=1e-12) + 0.05) ** (-whitening / 2)
    # Too few samples for so many axes: random ones keep what the samples didn't show.
    extra = torch.randn(inputs, size - axes.shape[1], generator=torch.Generator().manual_seed(0))
    return torch.cat([axes, extra.to(axes) / inputs**0.5], dim=1)


class Projection(nn.Module):
    mean: Tensor

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("mean", torch.zeros(inputs))
        self.axes = nn.Parameter(torch.zeros(inputs, size))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) @ self.axes

    @torch.no_grad()
    def fit(self, samples: Tensor) -> None:
        self.mean.copy_(samples.mean(0))
        self.axes.copy_(principal_axes(samples - self.mean, self.size))
