import re

import dx_com
import numpy as np
import pytest
import torch
import torchvision
from harness import ROOT, sqnr
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(6, 4)

    def forward(self, first, unused=None, second=None, labels=None):
        return self.dense(first) - 3 * self.dense(second)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_computes(program, model, **inputs):
    [actual] = program.run(inputs).values()
    assert sqnr(actual, model(**inputs).detach().numpy()) > 30


def test_a_module_in_training_is_compiled_for_inference_and_left_as_it_was(tmp_path):
    norms = [nn.BatchNorm2d(4), nn.BatchNorm2d(4).eval()]
    model = nn.Sequential(nn.Conv2d(3, 4, 3), *norms, nn.Dropout(), nn.Flatten(), nn.Linear(144, 5))
    x = torch.randn(70, 3, 8, 8)
    loader = DataLoader(TensorDataset(x, torch.arange(70) % 5), batch_size=64)
    program = dx_com.compile(model, tmp_path, dataloader=loader)
    assert [model.training, *(norm.training for norm in norms)] == [True, True, False]
    assert norms[0].num_batches_tracked == 0
    assert program.report.samples == program.validate(loader).samples == 70
    assert_computes(program, model.eval(), input=x.requires_grad_())


def test_a_dict_feeds_parameters_by_name(tmp_path):
    model, inputs = Pair(), {"second": torch.randn(9, 6), "first": torch.randn(9, 6)}
    program = dx_com.compile(model, tmp_path, dataloader=iter([inputs | {"labels": [0] * 9}]))
    assert_computes(program, model, **inputs)


def test_an_exported_program(tmp_path):
    model, x = nn.Linear(6, 4).eval(), torch.randn(9, 6)
    program = dx_com.compile(torch.export.export(model, (x[:1],)), tmp_path, dataloader=[x])
    assert_computes(program, model, input=x)


def test_a_module_without_a_loader_needs_shapes(tmp_path):
    model = nn.Linear(6, 4)
    with pytest.raises(dx_com.UsageError, match="input_shape"):
        dx_com.compile(model, tmp_path, random_calibration=True)
    program = dx_com.compile(model, tmp_path, input_shape={"x": (2, 6)}, random_calibration=True)
    assert [(port.name, port.shape) for port in program.inputs] == [("x", (2, 6))]


def test_a_failed_export_restores_the_mode(tmp_path):
    model = nn.Linear(6, 4)
    with pytest.raises(dx_com.CompileError, match=r"cannot run on .*\(1, 7\)"):
        dx_com.compile(model, tmp_path, dataloader=[torch.zeros(2, 7)])
    assert model.training


def test_the_readmes_ten_lines(tmp_path, monkeypatch, capsys):
    [lines] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(lines.splitlines()) <= 10
    # Tests download nothing, so the network keeps its random weights.
    monkeypatch.setattr(torchvision.models.ResNet, "load_state_dict", lambda *_, **__: None)
    monkeypatch.setattr(torchvision.models.WeightsEnum, "get_state_dict", lambda *_, **__: {})
    monkeypatch.chdir(tmp_path)
    for index, photo in enumerate(np.load(ROOT / "examples/fashion/test.npy")[:8]):
        folder = tmp_path / ("train" if index < 4 else "val") / str(index % 2)
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(photo).squeeze()).save(folder / f"{index}.png")
    exec(lines, {})
    said = capsys.readouterr().out
    assert "bit-exact with the integer module on 4 samples" in said and "top-1" in said
    assert float(re.search(r"SQNR (\S+) dB", said)[1]) > 25


class Masked(nn.Module):
    def forward(self, x, mask=None, targets=None):
        y = x if mask is None else x * mask
        return {"kept": y + 1, "negated": -y} if targets is None else (y - targets).sum()


@pytest.mark.parametrize(
    ("item", "shapes"),
    [
        (lambda x, mask: ((x, mask), x), None),
        (lambda x, mask: {"x": x, "mask": mask, "targets": x}, {"x": (1, 6)}),
    ],
)
def test_optional_inputs_are_fed_and_labels_are_not(tmp_path, item, shapes):
    loader = [item(torch.randn(9, 6), torch.rand(9, 6))]
    program = dx_com.compile(Masked(), tmp_path, dataloader=loader, input_shape=shapes)
    assert [port.name for port in program.inputs + program.outputs] == [
        *("x", "mask", "kept", "negated")
    ]
    assert program.validate(loader, model=Masked()).outputs[0]["sqnr_db"] > 30


def test_an_unclear_tuple_is_refused(tmp_path):
    with pytest.raises(dx_com.InputError, match="'mask' is optional"):
        dx_com.compile(Masked(), tmp_path, dataloader=[[torch.ones(9, 6)] * 3])


def test_a_dataset_of_tokens_for_a_module_of_bfloat16(tmp_path):
    model = nn.Sequential(nn.Embedding(10, 8), nn.Linear(8, 3)).bfloat16()
    tokens = TensorDataset(torch.randint(10, (8, 16)))
    program = dx_com.compile(model, tmp_path, dataloader=tokens)
    assert (program.inputs[0].shape, program.validate(tokens).samples) == ((1, 16), 8)
    assert model[1].weight.dtype == torch.bfloat16
