import pytest
import torch
from torch.nn import functional

from hero_v2x.detectors.sparse import Neighbours, Sites, SparseConvolution


def dense(features, sites, examples):
    volume = features.new_zeros(examples, *sites.shape, features.shape[1])
    return volume.index_put(tuple(sites.coordinates.T), features).permute(0, 4, 1, 2, 3)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("shape", [(6, 8, 4), (5, 7, 3), (1, 1, 1), (2, 9, 1)])
@pytest.mark.parametrize("density", [0.1, 0.5, 1.0])
def test_values_and_gradients_equal_dense_convolution(stride, shape, density):
    torch.manual_seed(0)
    occupied = torch.rand(3, *shape) < density
    occupied[0, 0, 0, 0] = occupied[-1, -1, -1, -1] = True
    inputs, _ = Sites.of(occupied.nonzero(), shape)
    outputs = inputs if stride == 1 else inputs.halved()
    convolution = SparseConvolution(3, 5).double()
    features = torch.randn(len(inputs), 3, dtype=torch.float64, requires_grad=True)

    sparse = convolution(features, Neighbours(inputs, outputs))
    kernel = convolution.weight.permute(0, 2, 1).reshape(5, 3, 3, 3, 3)
    whole = functional.conv3d(dense(features, inputs, 3), kernel, stride=stride, padding=1)
    expected = whole.permute(0, 2, 3, 4, 1)[tuple(outputs.coordinates.T)]

    torch.testing.assert_close(sparse, expected)
    if stride == 2:  # No non-zero output is left out.
        torch.testing.assert_close(dense(sparse, outputs, 3), whole)
    upstream = torch.randn_like(sparse)
    torch.testing.assert_close(
        *(
            torch.autograd.grad(result, (features, convolution.weight), upstream)
            for result in (sparse, expected)
        )
    )


def test_no_sites_give_no_rows_and_a_zero_gradient():
    sites, _ = Sites.of(torch.empty(0, 4, dtype=torch.int64), (4, 4, 4))
    convolution = SparseConvolution(3, 5)
    result = convolution(torch.empty(0, 3), Neighbours(sites, sites.halved()))
    result.sum().backward()
    assert result.shape == (0, 5)
    assert not convolution.weight.grad.any()
