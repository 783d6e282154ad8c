"""Grows a random graph from a seed.

Each step adds a few nodes, which ONNX Runtime evaluates at once: on the samples, and on copies that
gain the noise of 8 bits at every step. A step is taken back if its result is too large, too small
or too sensitive to that noise, so that any difference from the compiler is the compiler's fault.
"""

from dataclasses import dataclass

import numpy as np
from harness import SAMPLES, Graph, floats, ints, is_real, names_read, sqnr
from onnx import TensorProto

OPSET = 23
SIZES = [1, 2, 3, 3, 4, 5, 6, 7, 9, 13, 18, 33]
ACTIVATIONS = (
    "Abs Asinh Atan Celu Cos Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mish Neg Relu Selu "
    "Sigmoid Sin Softplus Softsign Tanh"
)


@dataclass
class Tensor:
    name: str
    values: np.ndarray
    noisy: np.ndarray
    # False after an op with jumps, where a rounding can change a result by any amount.
    smooth: bool = True

    @property
    def shape(self):
        return list(self.values.shape[1:])

    @property
    def rank(self):
        return self.values.ndim - 1

    @property
    def peak(self):
        return np.abs(self.values).max()


class Unsuitable(Exception):
    """A step does not suit the tensor that it was given."""


def require(condition):
    if not condition:
        raise Unsuitable


def broadcasts(a, b):
    return all(1 in (m, n) or m == n for m, n in zip(a[::-1], b[::-1], strict=False))


class Grower:
    """`g` is the graph. A step takes a tensor, and every result that it leaves unread is new."""

    def __init__(self, seed):
        self.g = Graph(OPSET, seed)
        self.tensors, self.jumps = {}, False
        # Some graphs have tensors that do not fit the smallest SRAM.
        self.largest = self.pick([2000] * 7 + [80000])
        for _ in range(self.pick([1, 1, 2, 3])):
            self.input(self.shape())
        wanted = len(self.tensors) + self.pick(range(4, 20))
        while len(self.tensors) < wanted:
            self.grow()
        inner = [name for name in self.tensors if name not in self.g.shapes]
        self.g.outputs = [name for name in inner[::-1] if self.chance(0.1)]
        self.g.types = {name: x.values.dtype for name, x in self.tensors.items()}

    def steady_outputs(self):
        """Those that rounding cannot ruin. A few values may cancel by chance, so there are many."""
        outputs = [self.tensors[name] for name in self.g.output_names()]
        steady = [y for y in outputs if y.smooth and y.values.size >= 16]
        return [y.name for y in steady if sqnr(y.noisy, y.values) > 28]

    def has_host_ops(self):
        return any(n.op_type in ("GridSample", "ScatterElements", "TopK") for n in self.g.nodes)

    # Choices

    def pick(self, choices):
        return choices[self.g.random.integers(len(choices))]

    def chance(self, probability=0.5):
        return self.g.random.random() < probability

    def op(self, names):
        return getattr(self.g, self.pick(names.split()))

    def axis(self, x):
        return self.pick(range(-x.rank, x.rank))

    def shape(self):
        shape = [self.pick(SIZES) for _ in range(self.pick([1, 2, 3, 3, 4, 4, 4, 5]))]
        if len(shape) > 2:
            shape[0] = self.pick([1, 1, 2])
        while np.prod(shape) > self.largest / 2:
            shape[np.argmax(shape)] //= 2
        while np.prod(shape) < self.largest / 8 and self.largest > 2000:
            shape[self.pick(range(len(shape)))] += self.pick(SIZES) ** 2 // 8
        return shape

    def reals(self):
        return [x for x in self.tensors.values() if is_real(x.values)]

    def input(self, shape):
        name = self.g.input(*shape, scale=self.pick([0.5, 1, 2]), mean=self.pick([0, 0, 1]))
        values = self.g.samples[name]
        self.tensors[name] = Tensor(name, values, self.add_noise(values))
        return self.tensors[name]

    def partner(self, x):
        """A tensor that broadcasts with x: an earlier one, or else a new input."""
        fits = [y for y in self.reals() if y is not x and broadcasts(x.shape, y.shape)]
        fits = [y for y in fits if np.prod(np.broadcast_shapes(x.shape, y.shape)) <= self.largest]
        return self.pick(fits) if fits and self.chance(0.9) else self.input(self.thinned(x))

    def thinned(self, x):
        return [self.pick([1, size, size]) for size in x.shape[self.pick(range(x.rank)) :]]

    def operand(self, x):
        return self.g.normal(*self.thinned(x)) if self.chance(0.3) else self.partner(x).name

    # Growth

    def grow(self):
        g = self.g
        before = (
            list(g.nodes),
            list(g.constants),
            dict(g.shapes),
            dict(g.samples),
            dict(self.tensors),
        )
        x = self.pick(self.reals()[-3:] if self.chance(0.8) else self.reals())
        self.jumps = False
        try:
            getattr(self, self.pick(STEPS))(x)
            self.evaluate(g.nodes[len(before[0]) :], g.constants[len(before[1]) :])
        except Unsuitable:
            g.nodes, g.constants, g.shapes, g.samples, self.tensors = before

    def evaluate(self, nodes, constants):
        part = Graph(OPSET)
        part.nodes, part.constants = nodes, constants
        read = names_read(nodes)
        operands = [x for x in self.tensors.values() if x.name in read]
        for x in operands:
            part.feed(x.values, x.name)
        reference = part.reference()
        clean = [reference({x.name: x.values[i] for x in operands}) for i in range(SAMPLES)]
        noisy = [reference({x.name: x.noisy[i] for x in operands}) for i in range(SAMPLES)]
        smooth = not self.jumps and all(x.smooth for x in operands)
        for name in part.output_names():
            values, disturbed = (np.stack([run[name] for run in runs]) for runs in (clean, noisy))
            self.accept(Tensor(name, values, values if self.jumps else disturbed, smooth))

    def accept(self, y):
        require(1 <= y.rank <= 5 and 0 < np.prod(y.shape) <= self.largest)
        if is_real(y.values):
            require(0.05 < y.peak < 200 and np.ptp(y.values) > y.peak / 10)
            require(np.abs(y.noisy - y.values).max() < y.peak / 4)
            y.noisy = self.add_noise(y.noisy)
        self.tensors[y.name] = y

    def add_noise(self, values):
        step = (values.max(initial=0) - values.min(initial=0)) / 255
        return floats(values + step * self.g.random.uniform(-0.5, 0.5, values.shape))

    def jump(self, distances, peak):
        """Two float implementations agree only if no value is right at a jump."""
        require(np.abs(distances).min(initial=np.inf) > 1e-4 * peak)
        self.jumps = True

    def rank_order(self, x, axis, count):
        """A jump wherever two of the largest `count` values, or the next one, swap places."""
        descending = -np.sort(-np.moveaxis(x.values, axis % x.rank + 1, -1))
        self.jump(np.diff(descending[..., : count + 1]), x.peak)

    # Steps that work element by element

    def activation(self, x):
        self.op(ACTIVATIONS)(x.name)

    def function_with_a_domain(self, x):
        g = self.g
        if self.chance():
            self.op("Log Reciprocal Sqrt Acosh")(g.Add(g.Abs(x.name), 1.5))
        else:
            self.op("Acos Asin Atanh Cosh Exp Sinh Tan")(g.Mul(g.Tanh(x.name), 0.8))

    def function_with_constants(self, x):
        g = self.g
        match self.pick(range(4)):
            case 0:
                g.Clip(x.name, self.pick([None, -0.5, 0.0]), self.pick([0.75, 6.0]))
            case 1:
                g.PRelu(x.name, g.normal(*self.thinned(x)))
            case 2:
                g.Pow(x.name, self.pick([2.0, 3.0]))
            case 3:
                g.Mul(x.name, self.op("Sigmoid HardSigmoid")(x.name))

    def arithmetic(self, x):
        operands = [x.name, self.operand(x)][:: self.pick([1, -1])]
        self.op("Add Add Sub Mul Mul Max Min Sum Mean")(*operands)

    def division(self, x):
        self.g.Div(x.name, self.g.Add(self.g.Abs(self.operand(x)), 1.0))

    def rounding(self, x):
        # Every jump of these lies at a multiple of a half.
        self.jump(x.values - np.round(2 * x.values) / 2, x.peak)
        self.op("Ceil Floor Round Sign Shrink ThresholdedRelu")(x.name)

    def comparison(self, x):
        y = self.partner(x)
        self.jump([a - b for a, b in zip(x.values, y.values, strict=True)], x.peak + y.peak)
        mask = self.op("Greater GreaterOrEqual Less LessOrEqual")(x.name, y.name)
        if self.chance(0.3):
            mask = self.op("And Or Xor")(self.g.Not(mask), self.g.normal(*self.thinned(x)) > 0)
        if self.chance(0.6):
            self.g.Where(mask, x.name, self.pick([y.name, 0.5]))
        elif self.chance():
            self.g.Cast(mask, to=TensorProto.FLOAT)

    # Steps with windows and weights

    def window(self, x, dilated=True):
        require(x.rank >= 3)
        sizes = x.shape[2:]
        kernel = [self.pick([k for k in (1, 2, 3, 3, 5) if k <= size]) for size in sizes]
        window = {
            "kernel_shape": kernel,
            "strides": [self.pick([1, 1, 2, 3]) for _ in sizes],
            "pads": [self.pick(range(k // 2 + 1)) for k in kernel * 2],
        }
        if dilated:
            fits = [2 * k - 1 <= size for k, size in zip(kernel, sizes, strict=True)]
            window["dilations"] = [self.pick([1, 1, 2]) if fit else 1 for fit in fits]
        return window

    def groups(self, x):
        return self.pick([1, *(n for n in (1, 2, 3, x.shape[1]) if x.shape[1] % n == 0)])

    def conv(self, x):
        window, group = self.window(x), self.groups(x)
        outputs = self.pick([x.shape[1], group * self.pick([1, 2, 5])])
        require(outputs * x.shape[1] // group <= 5000)
        shape = outputs, x.shape[1] // group, *window["kernel_shape"]
        self.g.conv(x.name, *shape, group=group, **window)

    def conv_transpose(self, x):
        window, group = self.window(x), self.groups(x)
        weights = self.g.weights(x.shape[1], self.pick([1, 2, 3]), *window["kernel_shape"])
        extra = [self.pick(range(stride)) for stride in window["strides"]]
        self.g.ConvTranspose(x.name, weights, group=group, output_padding=extra, **window)

    def pool(self, x):
        window = self.window(x, dilated=False)
        if self.chance(0.4):
            # ONNX Runtime 1.24 miscounts pads that are not all equal.
            count = self.pick([0, 1]) if len(set(window["pads"])) == 1 else 0
            self.g.AveragePool(x.name, count_include_pad=count, **window)
        else:
            self.op("MaxPool MaxPool LpPool")(x.name, **window)

    def global_pool(self, x):
        require(x.rank >= 3)
        self.op("GlobalAveragePool GlobalMaxPool")(x.name)

    def resize(self, x):
        require(x.rank == 4 and min(x.shape[2:]) > 1)
        mode = self.pick(["nearest", "linear", "cubic"])
        # Powers of two keep coordinates exact, and so the ties between two nearest pixels.
        scales = floats([1, 1, self.pick([0.5, 2, 4]), self.pick([0.5, 1, 2])])
        mapping = self.pick(["half_pixel", "asymmetric"] + ["align_corners"] * (mode != "nearest"))
        require(mapping != "align_corners" or min(scales) >= 1)
        require(all(scales * x.shape % 1 == 0))
        self.g.Resize(x.name, None, scales, mode=mode, coordinate_transformation_mode=mapping)

    def dense(self, x):
        g, outputs = self.g, self.pick(SIZES)
        weights = g.weights(outputs, x.shape[-1])
        if x.rank == 2 and self.chance():
            g.Gemm(x.name, weights, g.normal(outputs), transB=1, alpha=self.pick([1.0, 0.5]))
        else:
            g.MatMul(x.name, weights.T.copy())

    def product(self, x):
        require(x.rank >= 2 and np.prod(x.shape[:-1]) * x.shape[-2] <= self.largest)
        y = self.pick([y for y in self.reals() if y.shape == x.shape])
        if self.chance():
            self.g.Einsum(x.name, y.name, equation="...ik,...jk->...ij")
        else:
            order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
            self.g.MatMul(x.name, self.g.Transpose(y.name, perm=order))

    def attention(self, x):
        require(x.rank == 4 and x.shape[2] <= 64)
        keys, values = (self.pick([y for y in self.reals() if y.shape == x.shape]) for _ in "kv")
        self.g.Attention(x.name, keys.name, values.name, is_causal=self.pick([0, 1]))

    def recurrent(self, x):
        require(x.rank == 3 and x.shape[0] <= 5)
        op, gates = self.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        direction, count = self.pick([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
        hidden = self.pick([2, 5])
        weights = [self.g.weights(count, gates * hidden, size) for size in (x.shape[2], hidden)]
        getattr(self.g, op)(x.name, *weights, hidden_size=hidden, direction=direction)

    # Steps along axes

    def reduction(self, x):
        axes = sorted({self.pick(range(x.rank)) for _ in range(2)})
        reduce = self.op(
            "ReduceMax ReduceMin ReduceMean ReduceSum ReduceL1 ReduceL2 ReduceSumSquare "
            "ReduceLogSumExp"
        )
        reduce(x.name, axes, keepdims=self.pick([0, 1, 1]))

    def running_sum(self, x):
        axis = self.axis(x)
        require(x.shape[axis] <= 64)
        self.g.CumSum(x.name, axis, exclusive=self.pick([0, 1]), reverse=self.pick([0, 1]))

    def softmax(self, x):
        self.op("Softmax Softmax LogSoftmax")(x.name, axis=self.axis(x))

    def norm(self, x):
        # A large epsilon, since a row may be constant.
        g, axis = self.g, self.axis(x)
        scale = 1 + g.normal(*x.shape[axis:]) / 4
        if self.chance():
            g.LayerNormalization(x.name, scale, g.normal(*scale.shape), axis=axis, epsilon=0.01)
        else:
            g.RMSNormalization(x.name, scale, axis=axis, epsilon=0.01)

    def channel_norm(self, x):
        require(x.rank >= 3)
        g, channels = self.g, x.shape[1]
        operands = x.name, 1 + g.normal(channels) / 4, g.normal(channels)
        match self.pick(range(4)):
            case 0:
                g.BatchNormalization(*operands, g.normal(channels), 1 + g.normal(channels) ** 2)
            case 1:
                g.InstanceNormalization(*operands, epsilon=0.01)
            case 2:
                g.GroupNormalization(*operands, num_groups=self.groups(x), epsilon=0.01)
            case 3:
                require(x.rank == 4)
                g.LRN(x.name, size=3, alpha=0.5)

    def largest_element(self, x):
        axis = self.axis(x)
        self.rank_order(x, axis, 1)
        if self.chance(0.3):
            self.g.Hardmax(x.name, axis=axis)
            return
        indices = self.g.ArgMax(x.name, axis=axis)
        if self.chance(0.7):
            self.g.GatherElements(x.name, indices, axis=axis)

    # Steps that move values

    def concat(self, x):
        axis = self.axis(x) % x.rank

        def others(y):
            return y.rank, y.shape[:axis], y.shape[axis + 1 :]

        fits = [y.name for y in self.reals() if others(y) == others(x)]
        self.g.Concat(x.name, *(self.pick(fits) for _ in range(self.pick([1, 2]))), axis=axis)

    def split(self, x):
        axis = self.axis(x)
        require(x.shape[axis] > 1)
        first = self.pick(range(1, x.shape[axis]))
        self.g.Split(x.name, [first, x.shape[axis] - first], axis=axis, results=2)

    def slice(self, x):
        axis, step = self.axis(x), self.pick([1, 1, 2, 3, -1, -2])
        first = self.pick(range(x.shape[axis]))
        self.g.Slice(x.name, [first], [2**62 if step > 0 else -(2**62)], [axis], [step])

    def pad(self, x):
        axis, mode = self.axis(x), self.pick(["constant", "edge", "reflect", "wrap"])
        require(mode in ("constant", "edge") or x.shape[axis] > 2)
        pads = [self.pick([0, 1, 2]), self.pick([1, 2])]
        self.g.Pad(x.name, pads, self.pick([None, 0.5]), [axis], mode=mode)

    def transpose(self, x):
        self.g.Transpose(x.name, perm=self.g.random.permutation(x.rank).tolist())

    def reshape(self, x):
        shape, rest = [], int(np.prod(x.shape))
        for _ in range(self.pick(range(5))):
            shape.append(self.pick([n for n in range(1, 20) if rest % n == 0]))
            rest //= shape[-1]
        self.g.Reshape(x.name, [*shape, -1])

    def unit_axes(self, x):
        if 1 in x.shape and self.chance():
            self.g.Squeeze(x.name, [x.shape.index(1)])
        elif self.chance():
            self.g.Unsqueeze(x.name, [self.axis(x)])
        else:
            self.g.Flatten(x.name, axis=self.axis(x))

    def repeat(self, x):
        if 1 in x.shape:
            self.g.Expand(x.name, [self.pick([1, 3]) if size == 1 else 1 for size in x.shape])
        else:
            self.g.Tile(x.name, [self.pick([1, 1, 2]) for _ in x.shape])

    def blocks(self, x):
        require(x.rank == 4)
        if x.shape[1] % 4 == 0:
            self.g.DepthToSpace(x.name, blocksize=2, mode=self.pick(["DCR", "CRD"]))
        else:
            require(x.shape[2] % 2 == x.shape[3] % 2 == 0)
            self.g.SpaceToDepth(x.name, blocksize=2)

    def triangle(self, x):
        require(x.rank >= 2)
        self.g.Trilu(x.name, self.pick([-1, 0, 1]), upper=self.pick([0, 1]))

    def gather(self, x):
        axis = self.axis(x)
        size, shape = x.shape[axis], self.pick([(), (3,), (5,), (2, 2)])
        if shape and self.chance():
            indices = self.g.integers(*shape, low=-size, high=size)
            values = self.g.samples[indices]
            self.tensors[indices] = Tensor(indices, values, values)
        else:
            indices = self.g.random.integers(-size, size, shape)
        self.g.Gather(x.name, indices, axis=axis)

    def host_op(self, x):
        g, axis = self.g, self.axis(x)
        if x.rank == 4:
            g.GridSample(x.name, g.normal(x.shape[0], 3, 5, 2) / 2)
        elif self.chance():
            count = min(2, x.shape[axis])
            self.rank_order(x, axis, count)
            g.TopK(x.name, ints(count), axis=axis, results=2)
        else:
            indices = g.random.integers(x.shape[axis], size=x.shape)
            g.ScatterElements(x.name, indices, x.name, axis=axis, reduction="add")


# How often each step is tried. Those that suit few tensors are tried more.
WEIGHTS = {
    8: "arithmetic conv",
    4: "activation pool resize dense concat transpose reshape",
    2: "function_with_constants comparison conv_transpose product attention recurrent reduction "
    "softmax norm channel_norm split slice pad unit_axes blocks gather",
    1: "function_with_a_domain division rounding global_pool running_sum largest_element repeat "
    "triangle host_op",
}
STEPS = [step for weight, steps in WEIGHTS.items() for step in steps.split() * weight]
