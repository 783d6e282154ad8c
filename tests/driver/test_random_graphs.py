"""Ops in orders that nobody thought of, so that rewrites and layouts meet each other."""

import pytest
from harness import Graph


class Grower:
    """Each step takes a tensor of four axes, and gives another with its shape."""

    def __init__(self, seed):
        self.g = Graph(seed=seed)
        shape = [self.pick([1, 1, 2]), *(self.pick([1, 3, 4, 6, 18]) for _ in range(3))]
        self.tensors = [(self.g.input(*shape), shape)]

    def pick(self, choices):
        return choices[self.g.random.integers(len(choices))]

    def grow(self):
        steps = [self.conv, self.conv, self.pool, self.activation, self.binary, self.binary]
        steps += [self.concat, self.slice, self.pad, self.transpose, self.reshape, self.reduce]
        x, shape = self.pick(self.tensors[-3:])
        self.tensors.append(self.pick(steps)(x, list(shape)))

    def conv(self, x, shape):
        n, c, h, w = shape
        group = self.pick([1, c])
        size, stride, outputs = self.pick([1, 3]), self.pick([1, 1, 2]), self.pick([c, 2 * group])
        window = {"strides": [stride] * 2, "pads": [size // 2] * 4}
        y = self.g.conv(x, outputs, c // group, size, size, group=group, **window)
        return y, [n, outputs, -(-h // stride), -(-w // stride)]

    def pool(self, x, shape):
        pool = self.pick([self.g.MaxPool, self.g.AveragePool])
        return pool(x, kernel_shape=[2, 3], pads=[0, 1, 1, 1]), shape

    def activation(self, x, shape):
        return getattr(self.g, self.pick(["Abs", "Elu", "LeakyRelu", "Neg", "Tanh"]))(x), shape

    def binary(self, x, shape):
        fits = [y for y, own in self.tensors if y != x and self.broadcasts(own, shape)]
        constant = self.g.normal(*(self.pick([1, size]) for size in shape))
        operands = [x, self.pick([*fits, constant])][:: self.pick([1, -1])]
        return getattr(self.g, self.pick(["Add", "Add", "Sub", "Mul", "Max"]))(*operands), shape

    @staticmethod
    def broadcasts(own, shape):
        return all(a in (1, b) for a, b in zip(own, shape, strict=True))

    def concat(self, x, shape):
        other = self.pick([y for y, own in self.tensors if own == shape])
        axis = self.pick(range(4))
        shape[axis] *= 2
        return self.g.Concat(x, other, axis=axis), shape

    def slice(self, x, shape):
        axis, step = self.pick(range(4)), self.pick([1, 2])
        first = self.pick(range((shape[axis] + 1) // 2))
        shape[axis] = len(range(first, shape[axis], step))
        return self.g.Slice(x, [first], [2**62], [axis], [step]), shape

    def pad(self, x, shape):
        axis = self.pick(range(1, 4))
        shape[axis] += 3
        pads = [0] * 8
        pads[axis::4] = 1, 2
        return self.g.Pad(x, pads, mode=self.pick(["constant", "edge"])), shape

    def transpose(self, x, shape):
        order = self.g.random.permutation(4).tolist()
        return self.g.Transpose(x, perm=order), [shape[axis] for axis in order]

    def reshape(self, x, shape):
        n, c, h, w = shape
        shape = self.pick([[n, c, h * w, 1], [n, c * h, 1, w], [n, w, c, h], [1, n * c, h, w]])
        return self.g.Reshape(x, shape), shape

    def reduce(self, x, shape):
        axis = self.pick(range(4))
        shape[axis] = 1
        return self.pick([self.g.ReduceMax, self.g.ReduceMean])(x, [axis]), shape


@pytest.mark.parametrize("seed", range(12))
def test_random_graph(seed, check):
    grower = Grower(seed)
    for _ in range(20):
        grower.grow()
    # Errors add up along a chain of twenty ops.
    check(grower.g, floor=20)
