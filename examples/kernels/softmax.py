"""Softmax along the rows of a matrix."""

import sys

import dx_com
import numpy as np
from dx_com import npu
from numpy.typing import NDArray

SHARES = npu.Encoding(np.int16, 2**-15)


def softmax_rows(core: npu.Core, x: npu.Tensor, out: npu.Tensor) -> npu.Tensor:
    """From SRAM to SRAM."""
    column, n = (len(x), 1), x.shape[1]
    peak = npu.reduce("max", x, core.sram(column, x.encoding))
    powers = core.sram(x.shape, SHARES)
    npu.elementwise("sub", x, peak, powers, activation=lambda d: d.min(0).exp())
    total = npu.reduce("add", powers, core.sram(column, npu.Encoding(np.int32, SHARES.scale)))
    # A table of 1 / sum is coarse near 1, so a step of Newton's method follows: r * (2 - sum * r).
    guess, error, inverse = (core.sram(column, SHARES) for _ in range(3))
    npu.convert(total, guess, activation=lambda s: 1 / s, within=(1, n + 1))
    npu.elementwise("mul", total, guess, error, scale=-1, bias=1)
    npu.elementwise("mul", error, guess, inverse, add=guess)
    return npu.elementwise("mul", powers, inverse, out)


@dx_com.kernel
def softmax(x: npu.Tensor, *, rows: int = 16, axis: int = -1) -> None:
    assert axis in (-1, len(x.shape) - 1), "only along the last axis"
    y = npu.output(x.shape, npu.Encoding(np.uint8, 1 / 255))
    sources, results = (it.reshape(-1, x.shape[-1]).tiles(rows) for it in (x, y))
    for core in npu.cores():
        for source, result in core.share(list(zip(sources, results, strict=True))):
            npu.copy(softmax_rows(core, core.load(source), core.like(result)), result)


def reference(x: NDArray[np.floating], axis: int = -1) -> NDArray[np.floating]:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis, keepdims=True))


def main(target: str = "m1") -> None:
    x = npu.Quantized.of(np.random.default_rng(0).normal(0, 4, (200, 256)))
    run = softmax(x, target=target)
    np.testing.assert_allclose(run.result.real, reference(x.real), atol=1 / 255)
    print(f"{run.cycles:,} cycles on {target}")


if __name__ == "__main__":
    main(*sys.argv[1:])
