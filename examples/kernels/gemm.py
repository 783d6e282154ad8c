"""relu((a @ b) * scale + bias), in int8 from DRAM to DRAM, with double buffers."""

import sys
from itertools import pairwise

import dx_com
import numpy as np
from dx_com import npu


@dx_com.kernel
def gemm(
    a: npu.Tensor, b: npu.Tensor, bias: npu.Tensor, *, scale: float, rows: int, columns: int
) -> None:
    (m, k), n, cores = a.shape, b.shape[1], npu.cores()
    c = npu.output((m, n), np.int8)
    # A core keeps as many tiles of a as fill a third of its SRAM, while all of b passes by.
    held = max(npu.target().sram_bytes // 3 // (rows * k), 1) * len(cores)
    tiles = list(zip(a.tiles(rows), c.tiles(rows), strict=True))
    # The first panel of b is wider, so that its products last while the tiles of a arrive.
    widths = [min(n, len(cores) * columns), columns]
    edges = [0, *range(widths[0], n, columns), n]
    slots = [[core.sram((k, width), b.encoding) for core in cores] for width in widths]
    results = [[core.sram((rows, widths[0]), c.encoding) for core in cores] for _ in range(2)]
    for first in range(0, len(tiles), held):
        kept: dict[int, npu.Tensor] = {}
        for step, (left, right) in enumerate(pairwise(edges)):
            # One read of DRAM fills a slot in every core, while the other slot is in use.
            panels = [slot.crop((k, right - left)) for slot in slots[step % 2]]
            npu.copy(b[:, left:right], *panels, by=cores[0])
            biases = [core.load(bias[left:right], by=cores[0]) for core in cores]
            for index, (x, y) in enumerate(tiles[first : first + held]):
                turn, own = divmod(index, len(cores))
                if step == 0:
                    kept[index] = cores[own].load(x, by=cores[0])
                out = results[(step + turn) % 2][own].crop((len(x), right - left))
                npu.matmul(
                    kept[index], panels[own], out,
                    scale=scale, add=biases[own], activation=lambda x: x.max(0),
                )  # fmt: skip
                npu.copy(out, y[:, left:right])


def main(target: str = "m1", size: str = "1024") -> None:
    random, n = np.random.default_rng(0), int(size)
    a, b = random.integers(-128, 128, (2, n, n), np.int8)
    bias, scale = random.integers(-20, 20, n, np.int8), 1 / (100 * n**0.5)
    over = {"rows": [16, 69, 114], "columns": [16, 128, 192]}
    run = gemm.tune(a, b, bias, scale=scale, target=target, over=over)
    expected = np.clip(a.astype(np.float32) @ b * scale + bias, 0, 127)
    np.testing.assert_allclose(run.output, expected, atol=0.55)
    peak = run.program.performance.mac_utilization
    print(f"{run.cycles:,} cycles on {target}, {peak:.1%} of its MAC rate, with {run.options}")


if __name__ == "__main__":
    main(*sys.argv[1:])
