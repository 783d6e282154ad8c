"""RMSNorm along the rows of a matrix."""

import sys

import dx_com
import numpy as np
from dx_com import npu


def normalize(core: npu.Core, x: npu.Tensor, out: npu.Tensor, epsilon: float) -> npu.Tensor:
    """`x / sqrt(mean(x * x) + epsilon)`, for rows whose root is over a 32nd of the range of x."""
    column, n, span = (len(x), 1), x.shape[1], x.encoding.span
    squares = npu.elementwise(
        "mul", x, x, core.sram(x.shape, npu.Encoding(np.int32, span**2 / 2**20))
    )
    # One table would be too coarse for 1 / sqrt, so the root and its inverse get one each.
    root = core.sram(column, npu.Encoding.covering(0, span / 2))
    npu.reduce(
        "add", squares, root,
        scale=1 / n, bias=epsilon, activation=lambda v: v.sqrt(), within=(0, n * span**2 / 4),
    )  # fmt: skip
    inverse = core.sram(column, npu.Encoding.covering(0, 32 / span))
    npu.convert(root, inverse, activation=lambda r: 1 / r.max(span / 32))
    return npu.elementwise("mul", x, inverse, out)


@dx_com.kernel
def rms_norm(x: npu.Tensor, gain: npu.Tensor, *, rows: int = 16, epsilon: float = 1e-5) -> None:
    y = npu.output(x.shape, npu.Encoding.covering(-8, 8, np.uint8))
    for core in npu.cores():
        gains = core.load(gain)
        for source, result in core.share(list(zip(x.tiles(rows), y.tiles(rows), strict=True))):
            unit = core.sram(source.shape, npu.Encoding.covering(-16, 16))
            normalize(core, core.load(source), unit, epsilon)
            npu.copy(npu.elementwise("mul", unit, gains, core.like(result)), result)


def main(target: str = "m1") -> None:
    random = np.random.default_rng(0)
    x = npu.Quantized.of(random.normal(0, random.uniform(0.5, 1, (200, 1)), (200, 256)))
    gain = npu.Quantized.of(random.uniform(0.5, 1.5, 256), bits=16)
    run = rms_norm(x, gain, target=target)
    expected = x.real / np.sqrt(np.mean(x.real**2, 1, keepdims=True) + 1e-5) * gain.real
    np.testing.assert_allclose(run.result.real, expected, atol=run.result.scale)
    print(f"{run.cycles:,} cycles on {target}")


if __name__ == "__main__":
    main(*sys.argv[1:])
