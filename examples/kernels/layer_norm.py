"""LayerNorm along the rows of a matrix: RMSNorm of the rows less their means."""

import sys

import dx_com
import numpy as np
from dx_com import npu
from rms_norm import normalize


@dx_com.kernel
def layer_norm(
    x: npu.Tensor, gain: npu.Tensor, bias: npu.Tensor, *, rows: int = 16, epsilon: float = 1e-5
) -> None:
    y = npu.output(x.shape, npu.Encoding.covering(-8, 8, np.uint8))
    wide = npu.Encoding.covering(-x.encoding.span * 0.7, x.encoding.span * 0.7)
    for core in npu.cores():
        gains, biases = core.load(gain), core.load(bias)
        for source, result in core.share(list(zip(x.tiles(rows), y.tiles(rows), strict=True))):
            own, less = core.load(source), core.sram((len(source), 1), wide)
            npu.reduce("add", own, less, scale=-1 / x.shape[1])
            centred = npu.convert(own, core.sram(source.shape, wide), add=less)
            unit = core.sram(source.shape, npu.Encoding.covering(-16, 16))
            normalize(core, centred, unit, epsilon)
            npu.copy(npu.elementwise("mul", unit, gains, core.like(result), add=biases), result)


def main(target: str = "m1") -> None:
    random = np.random.default_rng(0)
    x = npu.Quantized.of(random.normal(random.uniform(-1, 1, (200, 1)), 1, (200, 256)))
    gain, bias = (npu.Quantized.of(random.uniform(low, 1.5, 256), bits=16) for low in (0.5, -1))
    run = layer_norm(x, gain, bias, target=target)
    centred = x.real - x.real.mean(1, keepdims=True)
    expected = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * gain.real + bias.real
    np.testing.assert_allclose(run.result.real, expected, atol=run.result.scale)
    print(f"{run.cycles:,} cycles on {target}")


if __name__ == "__main__":
    main(*sys.argv[1:])
