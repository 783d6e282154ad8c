"""Attention whose scores never leave SRAM, as a custom op of an ONNX model."""

import sys
import tempfile

import dx_com
import numpy as np
import onnx.parser
import softmax
from dx_com import npu
from numpy.typing import NDArray

Floats = NDArray[np.floating]
HEADS, TOKENS, DEPTH = 3, 64, 32
MODEL = """
<ir_version: 10, opset_import: ["" : 19, "com.example" : 1]>
block (float[1, 64, 96] x) => (float[1, 64, 96] y)
<int64[3] apart = {64, 9, 32}, int64[3] together = {1, 64, 96}> {
    projected = MatMul(x, w_in)
    split = Reshape(projected, apart)
    heads = Transpose<perm = [1, 0, 2]>(split)
    q, k, v = Split<axis = 0, num_outputs = 3>(heads)
    attended = com.example.Attention<scale = 0.177>(q, k, v)
    tokens = Transpose<perm = [1, 0, 2]>(attended)
    joined = Reshape(tokens, together)
    mixed = MatMul(joined, w_out)
    y = Add(mixed, x)
}
"""


@dx_com.kernel
def attention(q: npu.Tensor, k: npu.Tensor, v: npu.Tensor, *, scale: float, rows: int = 32) -> None:
    y = npu.output(q.shape, v.encoding)
    logits = npu.Encoding.covering(-64, 64)
    for core in npu.cores():
        for head in core.share(range(len(q))):
            keys, values = core.load(k[head]), core.load(v[head])
            for queries, result in zip(q[head].tiles(rows), y[head].tiles(rows), strict=True):
                shape = (len(queries), len(keys))
                scores = npu.matmul(
                    core.load(queries), keys.T, core.sram(shape, logits), scale=scale
                )
                shares = softmax.softmax_rows(core, scores, core.sram(shape, softmax.SHARES))
                npu.copy(npu.matmul(shares, values, core.like(result)), result)


def reference(q: Floats, k: Floats, v: Floats, scale: float) -> Floats:
    return softmax.reference(q @ k.transpose(0, 2, 1) * scale) @ v


def main(target: str = "m1") -> None:
    random, width = np.random.default_rng(0), HEADS * DEPTH
    model = onnx.parser.parse_model(MODEL)
    w_in, w_out = (random.normal(0, width**-0.5, (width, n * width)).astype("f4") for n in (3, 1))
    for name, weights in [("w_in", w_in), ("w_out", w_out)]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    x = random.normal(0, 1, (17, TOKENS, width)).astype("f4")
    op = attention.as_op("com.example.Attention", reference)
    with tempfile.TemporaryDirectory() as folder:
        program = dx_com.compile(model, folder, dataloader=[x[1:]], target=target, kernels=[op])
        report = program.validate([x[:1]])
    assert report.bit_exact and report.host_ops == 0

    q, k, v = (x[0] @ w_in).reshape(TOKENS, 3, HEADS, DEPTH).transpose(1, 2, 0, 3)
    expected = reference(q, k, v, 0.177).transpose(1, 0, 2).reshape(TOKENS, width) @ w_out + x[0]
    np.testing.assert_allclose(program.run(x[:1])["y"][0], expected, atol=0.08)
    print(f"{report.cycles:,} cycles on {target}, SQNR {report.outputs[0]['sqnr_db']:.1f} dB")


if __name__ == "__main__":
    main(*sys.argv[1:])
