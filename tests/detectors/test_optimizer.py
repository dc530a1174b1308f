import pytest
import torch

from hero_v2x.detectors.optimizer import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_singular_values_go_to_about_one_and_vectors_stay(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(0, -2, 32) @ right
    values = left.T @ orthogonalise(matrix[None])[0] @ right.T
    assert ((values.diag() - 1).abs() < 0.35).all()
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-3, rtol=0)


def test_wide_layers_move_as_under_torchs_muon_and_others_as_under_adamw():
    torch.manual_seed(0)
    ours = [torch.randn(shape, requires_grad=True) for shape in [(32, 64), (32, 64), (4, 64)]]
    theirs = [weight.detach().clone().requires_grad_() for weight in ours]
    optimizers = [
        Muon([(ours, 0.1)], 0.01, torch.bfloat16),
        torch.optim.Muon(theirs[:2], 0.1, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(theirs[2:], 0.1, betas=(0.9, 0.99), weight_decay=0.01),
    ]
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    # Three steps move a weight by about 0.05.
    torch.testing.assert_close(ours, theirs, atol=5e-3, rtol=0)
