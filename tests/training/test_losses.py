from math import log

import pytest
import torch

from fashion_browser.jobs.job import LOSSES
from fashion_browser.training.tags import sigmoid_loss, softmax_loss

# Two labels, both with p = 0.8. The first is true and occurs in 10% of photos; the second is false and
# occurs in 30%. So p_y is 0.1 and 0.7, and |y − p| is 0.2 and 0.8.
SIGMOID_WEIGHTS = {
    "bce": (1, 1),
    "weighted": (1 / 0.2, 1 / 1.4),
    "focal": (0.9 * 0.2**2, 0.3 * 0.8**2),
    "w1": (0.9, 0.3),
    "w2": (0.2, 0.8),
    "cost-sensitive": (1.1, 1.1),
}
# Three classes with p = 0.5, 0.3 and 0.2. The second is true, and is that of 25% of photos.
SOFTMAX_WEIGHTS = {
    "bce": 1,
    "weighted": 1 / 0.75,
    "focal": 0.75 * 0.7**2,
    "w1": 0.75,
    "w2": 0.7,
    "cost-sensitive": 1.45,
}


def value_and_gradient(loss, name, logits, targets, frequencies):
    logits = torch.tensor(logits, dtype=torch.float64, requires_grad=True)
    value = loss(name, logits, torch.tensor(targets), torch.tensor(frequencies, dtype=torch.float64))
    value.backward()
    return value.item(), logits.grad.tolist()


@pytest.mark.parametrize("name", LOSSES)
def test_sigmoid_form_with_an_unknown_label_masked(name):
    value, (gradient,) = value_and_gradient(
        sigmoid_loss, name, [[log(4), log(4), 5]], [[1, 0, -1]], [0.1, 0.3, 0.5]
    )
    true, false = SIGMOID_WEIGHTS[name]
    assert value == pytest.approx((-true * log(0.8) - false * log(0.2)) / 2)
    expected = [true * -0.2, false * 0.8]
    if name == "focal":  # Only its weight passes a gradient: 2·α·|y − p| times dp/dz = 0.16.
        expected[0] -= 2 * 0.9 * 0.2 * 0.16 * -log(0.8)
        expected[1] += 2 * 0.3 * 0.8 * 0.16 * -log(0.2)
    assert gradient == pytest.approx([expected[0] / 2, expected[1] / 2, 0])


@pytest.mark.parametrize("name", LOSSES)
def test_softmax_form_with_an_unknown_label_masked(name):
    logits = [[log(5), log(3), log(2)], [9, 0, 0]]
    value, gradient = value_and_gradient(softmax_loss, name, logits, [1, -1], [0.7, 0.25, 0.05])
    weight = SOFTMAX_WEIGHTS[name]
    assert value == pytest.approx(-weight * log(0.3))
    if name == "focal":
        weight += 2 * 0.75 * 0.7 * 0.3 * -log(0.3)
    assert gradient[0] == pytest.approx([weight * 0.5, weight * -0.7, weight * 0.2])
    assert gradient[1] == [0, 0, 0]


@pytest.mark.parametrize("name", LOSSES)
def test_no_known_label_costs_nothing_and_extremes_stay_finite(name):
    assert value_and_gradient(sigmoid_loss, name, [[1.0]], [[-1]], [0.0]) == (0, [[0]])
    assert value_and_gradient(softmax_loss, name, [[1.0, 2.0]], [-1], [0.0, 0.0]) == (0, [[0, 0]])
    value, gradient = value_and_gradient(sigmoid_loss, name, [[-900.0, 900.0]], [[1, 0]], [0.0, 1.0])
    assert torch.tensor([value, *gradient[0]]).isfinite().all()
