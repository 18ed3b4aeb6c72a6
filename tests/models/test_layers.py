import torch

from ugl.models.layers import EmbeddingSum, PiecewiseLinear


def assert_same(found, expected, weight):
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(each.square().sum(), weight) for each in (found, expected))
    torch.testing.assert_close(*gradients)


def test_bags_and_scales_equal_their_definitions():
    torch.manual_seed(0)
    table, codes = EmbeddingSum(7, 10, gain=4), torch.randint(7, (5, 6, 3))
    assert_same(table(codes), 4 * table.weight[codes].sum(2), table.weight)
    scales, numbers = PiecewiseLinear(4, 10, bins=2), torch.tensor([[0, 0.75, 1, 1.3]])
    filled = torch.tensor([[0, 0, 1, 0.5, 1, 1, 1, 1]])
    assert_same(scales(numbers), scales.linear(filled), scales.linear.weight)
