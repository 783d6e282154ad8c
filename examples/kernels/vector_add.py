"""Adds two vectors, a tile at a time on each core."""

import sys

import dx_com
import numpy as np
from dx_com import npu


@dx_com.kernel
def add(a: npu.Tensor, b: npu.Tensor, *, tile: int = 4096) -> None:
    c = npu.output(a.shape, np.int16)
    work = list(zip(a.tiles(tile), b.tiles(tile), c.tiles(tile), strict=True))
    for core in npu.cores():
        for x, y, z in core.share(work):
            total = npu.elementwise("add", core.load(x), core.load(y), core.like(z))
            npu.copy(total, z)


def main(target: str = "m1") -> None:
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 100_000), np.int8)
    run = add(a, b, target=target)
    np.testing.assert_array_equal(run.output, a.astype(np.int16) + b)
    print(f"{run.cycles:,} cycles on {target}")


if __name__ == "__main__":
    main(*sys.argv[1:])
