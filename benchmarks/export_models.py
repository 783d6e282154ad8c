"""Exports the large benchmark models from Hugging Face to ONNX.

Needs PyTorch with onnxscript, timm and transformers.
"""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path

import huggingface_hub
import timm
import torch
import transformers
from torch import nn

IMAGE = (1, 3, 224, 224)


class Fields(nn.Module):
    """A transformers model that returns some fields of its result as plain tensors."""

    def __init__(self, model: nn.Module, *fields: str) -> None:
        super().__init__()
        self.model, self.fields = model, fields

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(x)
        return tuple(result[field] for field in self.fields)


def export(
    model: nn.Module,
    path: Path,
    shape: tuple[int, ...] = IMAGE,
    input_name: str = "input",
    output_names: tuple[str, ...] = ("output",),
) -> None:
    torch.onnx.export(
        model.eval(),
        (torch.zeros(shape),),
        path,
        input_names=[input_name],
        output_names=list(output_names),
        external_data=False,
    )


def resnet18(path: Path) -> None:
    export(timm.create_model("resnet18.a1_in1k", pretrained=True), path)


def resnet50(path: Path) -> None:
    export(timm.create_model("resnet50.a1_in1k", pretrained=True), path)


def vit_b16(path: Path) -> None:
    name = "google/vit-base-patch16-224"
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    export(Fields(model, "logits"), path)


def minilm(path: Path) -> None:
    """The published file as it is, with its open dimensions."""
    published = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(published, path)


def dinov2_small(path: Path) -> None:
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    outputs = "last_hidden_state", "pooler_output"
    export(Fields(model, *outputs), path, IMAGE, "pixel_values", outputs)


def detr_resnet50(path: Path) -> None:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    outputs = "logits", "pred_boxes"
    export(Fields(model, *outputs), path, (1, 3, 480, 480), "pixel_values", outputs)


def whisper_tiny_encoder(path: Path) -> None:
    model = transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder
    outputs = ("last_hidden_state",)
    export(Fields(model, *outputs), path, (1, 80, 3000), "input_features", outputs)


MODELS: dict[str, Callable[[Path], None]] = {
    write.__name__: write
    for write in (
        resnet18,
        resnet50,
        vit_b16,
        minilm,
        dinov2_small,
        detr_resnet50,
        whisper_tiny_encoder,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="folder for the ONNX files")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()

    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        MODELS[name](options.output / f"{name}.onnx")


if __name__ == "__main__":
    main()
