"""Comparing a library function with an independent implementation, in float64."""

import torch


def inputs(*shapes, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes]


def assert_same_values_and_gradients(ours, oracle, arguments):
    results = []
    for function in (ours, oracle):
        leaves = [argument.clone().requires_grad_() for argument in arguments]
        output = function(*leaves)
        (probe,) = inputs(output.shape, seed=1)
        results.append((output, torch.autograd.grad(output, leaves, probe)))
    torch.testing.assert_close(*results)
