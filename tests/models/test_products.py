import pytest
import torch
from torch.nn import functional as F

from recbole_poi.models.layers import products
from recbole_poi.models.layers.products import linear, weight_gradient

LAYOUTS = {
    "by rows": lambda matrix: matrix,
    "by columns": lambda matrix: matrix.mT.contiguous().mT,
    "with gaps": lambda matrix: matrix.repeat_interleave(2, dim=-1)[..., ::2],
    "a tail": lambda matrix: torch.cat([matrix[:1], matrix])[1:],
}


@pytest.fixture(autouse=True)
def onednn_on_any_cpu(monkeypatch):
    """A CPU without AVX-512 gets torch's own product, which these tests would then compare with itself."""
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch lacks oneDNN")
    monkeypatch.setattr(products, "_HAS_WIDE_KERNELS", True)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("with_bias", [True, False])
@pytest.mark.parametrize(
    ("shape", "outputs"),
    [((701, 67), 333), ((701, 333), 67), ((9, 80, 130), 129), ((1, 3200), 3201), ((80_000, 130), 1), ((0, 4), 3)],
)
def test_outputs_and_gradients_are_those_of_torchs_linear(shape, outputs, with_bias, layout):
    torch.manual_seed(0)
    given = [torch.randn(shape), torch.randn(outputs, shape[-1]), torch.randn(outputs)][: 2 + with_bias]
    of_output = torch.randn(*shape[:-1], outputs)
    results = []
    for function in (linear, F.linear):
        leaves = [each.clone().requires_grad_() for each in given]
        output = function(layout(leaves[0]), layout(leaves[1]), *leaves[2:])
        results.append([output, *torch.autograd.grad(output, leaves, layout(of_output))])
    torch.testing.assert_close(*results, atol=5e-3, rtol=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(("inputs", "outputs"), [(67, 333), (333, 67), (4, 3)])
def test_a_weights_gradient_is_the_sum_of_outer_products(inputs, outputs, layout):
    torch.manual_seed(0)
    values, of_output = torch.randn(701, inputs), torch.randn(701, outputs)
    found = weight_gradient(layout(of_output), layout(values))
    torch.testing.assert_close(found, of_output.T @ values, atol=5e-3, rtol=1e-4)


def test_mixed_precision_and_float64_are_left_to_torch():
    values, weight = torch.randn(300, 300), torch.randn(300, 300)
    assert linear(values.double(), weight.double()).dtype == torch.float64
    with torch.autocast("cpu", torch.bfloat16):
        assert linear(values, weight).dtype == torch.bfloat16
