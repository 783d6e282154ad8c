import dx_com
import pytest
from dx_com import ir


def names(module):
    return [op.name for op in module.walk()]


def test_ops_know_their_values_and_nodes(cnn):
    module = ir.import_model(cnn.graph.model())
    ops = list(module.walk())
    [pool] = [op for op in ops if op.name == "npu.pool"]
    assert pool.nodes[0].startswith("MaxPool")
    assert pool.results[0].type == "tensor<1x6x6x8xf32>"
    assert any(pool.operands[0] in op.results for op in ops)
    assert "2, 2" in pool.attributes["kernel"]
    assert str(pool) in str(module)
    assert len(str(module)) < 5000 < len(module.text())


@pytest.mark.parametrize("form", ["{}", "func.func({})", "builtin.module(func.func({}))"])
def test_a_pipeline_runs_by_name(cnn, form):
    module = ir.import_model(cnn.model)
    before = names(module).count("npu.transpose")
    assert names(module.run(form.format("npu-channels-last,cse"))).count("npu.transpose") < before


def test_text_and_bytecode_are_read_back(cnn, program):
    text = ir.import_model(cnn.model).text()
    assert ir.parse(text).text() == text
    integer = ir.parse(cnn.module.read_bytes())
    assert "npu.rescale" in names(integer)
    assert any(name.startswith("atom.") for name in names(integer.run("npu-to-atom{target=tiny}")))


@pytest.mark.parametrize(
    ("pipeline", "text"), [("npu-fuze", "npu-fuze"), ("npu-channels-last,npu-quantize", "no range")]
)
def test_a_failure_changes_nothing(cnn, pipeline, text):
    module = ir.import_model(cnn.model)
    before = module.text()
    with pytest.raises(dx_com.CompileError, match=text):
        module.run(pipeline)
    assert module.text() == before
