import pytest

STEPS, BATCH, WIDTH, HIDDEN = 5, 2, 6, 8
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
# Each step rounds the state again.
FLOOR = 25


def layer(g, op, x, *rest, direction="forward", bias=True, width=WIDTH, **attributes):
    """Gives the sequence of hidden states, and then the last of each state."""
    count, rows = 2 if direction == "bidirectional" else 1, GATES[op] * HIDDEN
    weights = [g.normal(count, rows, size) / size**0.5 / 1.5 for size in (width, HIDDEN)]
    biases = g.normal(count, 2 * rows) / 4 if bias else None
    attributes |= {"hidden_size": HIDDEN, "direction": direction, "results": 2 + (op == "LSTM")}
    return getattr(g, op)(x, *weights, biases, *rest, **attributes)


@pytest.mark.parametrize("op", GATES)
def test_directions_and_initial_states(op, g, check):
    x = g.input(STEPS, BATCH, WIDTH)
    layer(g, op, x, bias=False)
    layer(g, op, x, direction="reverse")
    states = [g.input(2, BATCH, HIDDEN, scale=0.5) for _ in range(1 + (op == "LSTM"))]
    layer(g, op, x, None, *states, direction="bidirectional")
    check(g, floor=FLOOR)


def test_options(g, check):
    x = g.input(STEPS, BATCH, WIDTH)
    layer(g, "RNN", x, activations=["Relu"])
    layer(g, "GRU", x, linear_before_reset=1)
    layer(g, "LSTM", x, clip=0.5)
    peepholes = g.normal(1, 3 * HIDDEN) / 2
    layer(g, "LSTM", x, None, None, None, peepholes)
    check(g, floor=FLOOR)


def test_stacked_layers_as_pytorch_exports_them(g, check):
    x = g.Transpose(g.input(1, 12, WIDTH), perm=[1, 0, 2])
    states = layer(g, "LSTM", x, direction="bidirectional")[0]
    x = g.Reshape(g.Transpose(states, perm=[0, 2, 1, 3]), [0, 0, -1])
    states = layer(g, "GRU", x, width=2 * HIDDEN, linear_before_reset=1)[0]
    g.MatMul(g.Squeeze(states, [1]), g.weights(HIDDEN, 10))
    check(g, floor=FLOOR)
