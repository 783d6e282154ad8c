"""Exports the large benchmark models from Hugging Face to ONNX.

Needs PyTorch with onnxscript, timm and transformers.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import timm
import torch
import transformers
from torch import nn


class Logits(nn.Module):
    """A transformers classifier that returns a plain tensor."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = transformers.AutoModelForImageClassification.from_pretrained(name)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(image).logits
        return logits


MODELS: dict[str, Callable[[], nn.Module]] = {
    "resnet18": lambda: timm.create_model("resnet18.a1_in1k", pretrained=True),
    "resnet50": lambda: timm.create_model("resnet50.a1_in1k", pretrained=True),
    "vit_b16": lambda: Logits("google/vit-base-patch16-224"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="folder for the ONNX files")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()

    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        torch.onnx.export(
            MODELS[name]().eval(),
            (torch.zeros(1, 3, 224, 224),),
            options.output / f"{name}.onnx",
            input_names=["input"],
            output_names=["output"],
            external_data=False,
        )


if __name__ == "__main__":
    main()
