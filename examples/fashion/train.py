"""Trains the example CNN on Fashion-MNIST and writes the model and its samples.

Needs PyTorch with onnxscript, and the data set from Debian's dataset-fashion-mnist.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

CALIBRATION_SAMPLES = 100
TEST_SAMPLES = 400
BATCH = 128


def layer(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


class FashionNet(nn.Module):
    """Small, but with what real classifiers have: a residual, a depthwise layer and pools."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(layer(1, 16, 3), nn.MaxPool2d(2), layer(16, 32, 3))
        self.block = nn.Sequential(layer(32, 32, 3, groups=32), layer(32, 32, 1))
        self.head = nn.Sequential(
            layer(32, 64, 3, stride=2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)
        )

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features = self.stem(image)
        scores: torch.Tensor = self.head(features + self.block(features))
        return scores


def read_split(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    def read(kind: str, header: int) -> np.ndarray:
        data = gzip.decompress((folder / f"{split}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 1, 28, 28), read("labels-idx1", 8)


def train(images: np.ndarray, labels: np.ndarray, epochs: int) -> nn.Module:
    torch.manual_seed(0)
    model = FashionNet()
    pixels, classes = torch.tensor(images), torch.tensor(labels).long()
    optimizer = torch.optim.AdamW(model.parameters())
    steps = epochs * (len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(images), (BATCH,))
        loss = nn.functional.cross_entropy(model(pixels[batch].float()), classes[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return model.eval()


def export(model: nn.Module, path: Path) -> None:
    example = (torch.zeros(1, 1, 28, 28),)
    torch.onnx.export(
        model, example, path, input_names=["image"], output_names=["scores"], external_data=False
    )
    # The exporter records stack traces, with this machine's paths in them.
    exported = onnx.load(path)
    for node in exported.graph.node:
        node.ClearField("metadata_props")
    onnx.save(exported, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()

    images, labels = read_split(options.data, "train")
    test_images, test_labels = read_split(options.data, "t10k")
    export(train(images, labels, options.epochs), options.output / "fashion.onnx")
    np.save(options.output / "calibration.npy", images[:CALIBRATION_SAMPLES])
    np.save(options.output / "test.npy", test_images[:TEST_SAMPLES])
    np.save(options.output / "labels.npy", test_labels[:TEST_SAMPLES])


if __name__ == "__main__":
    main()
