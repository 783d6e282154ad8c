"""Takes a data loader's batches apart, and spools their samples to disk."""

import itertools
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dx_com._arrays import Array, as_array, as_input
from dx_com._flags import Shapes
from dx_com.errors import InputError, _message

LABEL_KEYS = ("label", "labels", "target", "targets")


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Array]
    # None if it has none.
    labels: Any


def _fail(cause: str, fix: str) -> InputError:
    return InputError(_message("the dataloader does not fit the model", cause, fix))


def _from_mapping(item: Mapping[str, Any], names: Sequence[str]) -> tuple[list[Any], Any]:
    labels = next((item[key] for key in LABEL_KEYS if key in item and key not in names), None)
    if all(name in item for name in names):
        return [item[name] for name in names], labels
    others = [key for key in item if key not in LABEL_KEYS]
    if len(names) == len(others) == 1:
        return [item[others[0]]], labels
    raise _fail(f"it gives the keys {list(item)}", f"give a key for each input: {list(names)}")


def _from_group(group: Any, names: Sequence[str]) -> list[Any]:
    """The first of a pair, which holds only inputs."""
    if isinstance(group, Mapping):
        return _from_mapping(group, names)[0]
    if len(group) == len(names):
        return list(group)
    # Detectors' loaders keep a batch's images apart.
    arrays = list(map(as_array, group))
    if len(names) == 1 and len({array.shape for array in arrays}) == 1:
        return [np.stack(arrays)]
    cause = f"it gives arrays of {[it.shape for it in arrays]} for the inputs {list(names)}"
    raise _fail(cause, "give one for each input, or images of one size")


def _from_item(item: Any, names: Sequence[str]) -> tuple[list[Any], Any]:
    if isinstance(item, Mapping):
        return _from_mapping(item, names)
    if not isinstance(item, tuple | list):
        item = [item]
    if item and isinstance(item[0], Mapping | tuple | list):
        return _from_group(item[0], names), item[1] if len(item) > 1 else None
    if len(item) < len(names):
        cause = f"it gives {len(item)} arrays at a time, and the model takes {len(names)}"
        raise _fail(cause, f"give a tuple or a dict with {list(names)}")
    return list(item[: len(names)]), item[len(names)] if len(item) > len(names) else None


def batch_of(item: Any, names: Sequence[str]) -> Batch:
    """What follows the model's inputs is taken for labels."""
    values, labels = _from_item(item, names)
    return Batch({n: as_input(it, n) for n, it in zip(names, values, strict=True)}, labels)


class Loader:
    """An iterable that is read only once, and whose first item can be looked at before."""

    def __init__(self, items: Iterable[Any]) -> None:
        if isinstance(items, Mapping | str):
            raise _fail(f"it is a {type(items).__name__}", "give a list of batches")
        self.source = items
        self._rest = iter(items)
        try:
            self.first = next(self._rest)
        except StopIteration:
            raise _fail("it gives nothing", "check that it has not been read already") from None

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return (batch_of(item, names) for item in itertools.chain([self.first], self._rest))

    def shapes_for(self, declared: Mapping[str, Sequence[int] | None]) -> dict[str, Sequence[int]]:
        """Fills the open sizes, which are 0, from the first batch. An open first one is 1."""
        shapes: dict[str, Sequence[int]] = {}
        for name, array in batch_of(self.first, list(declared)).inputs.items():
            sizes = declared[name]
            sizes = [0] * array.ndim if sizes is None else sizes
            seen = [1] * len(sizes) + list(array.shape)
            found = [1, *seen[len(seen) - len(sizes) + 1 :]]
            shapes[name] = [size or own for size, own in zip(sizes, found, strict=False)]
        return shapes


def _rows(array: Array, name: str, shape: Sequence[int]) -> Array:
    """With a first axis whose entries, `shape[0]` at a time, are a sample."""
    row = tuple(shape[1:])
    for count in (0, 1, 2):
        # With no batch axis, with one, or with a batch of whole samples.
        fits = array.shape[count:] == row and (count < 2 or array.shape[1:] == tuple(shape))
        if fits and array.ndim >= count:
            return array.reshape(-1, *row)
    cause = f"it gives {array.shape} for '{name}', and the model takes {tuple(shape)}"
    raise _fail(cause, "give arrays of that shape, with any number of samples on the first axis")


def _samples(batches: Iterable[Batch], shapes: Shapes, labels: list[Any]) -> Iterator[list[Array]]:
    """A model with a fixed batch takes rows from one batch after another."""
    steps = [shape[0] if len(shape) else 1 for shape in shapes.values()]
    left: list[Array] = []
    for batch in batches:
        rows = [_rows(batch.inputs[name], name, shape) for name, shape in shapes.items()]
        if any(map(len, left)):
            rows = [np.concatenate(pair) for pair in zip(left, rows, strict=True)]
        counts = {len(array) // step for array, step in zip(rows, steps, strict=True)}
        if len(counts) > 1:
            cause = (
                f"one batch has {min(counts)} samples for one input and {max(counts)} for another"
            )
            raise _fail(cause, "give every input the same number")
        # The loader may fill the same memory again.
        is_array = hasattr(batch.labels, "shape")
        labels.append(as_array(batch.labels).copy() if is_array else deepcopy(batch.labels))
        for _ in range(counts.pop()):
            yield [array[:step] for array, step in zip(rows, steps, strict=True)]
            rows = [array[step:] for array, step in zip(rows, steps, strict=True)]
        left = [array.copy() for array in rows]


def spool(loader: Loader, shapes: Shapes, folder: Path, most: int | None = None) -> list[Any]:
    """Writes a file for each sample, and reads no further than it must. Gives labels by batch."""
    labels: list[Any] = []
    folder.mkdir(parents=True)
    samples = _samples(loader.batches(list(shapes)), shapes, labels)
    for index, sample in enumerate(itertools.islice(samples, most)):
        arrays: dict[str, Any] = {
            name: it.reshape(shape)
            for (name, shape), it in zip(shapes.items(), sample, strict=True)
        }
        if len(arrays) == 1:
            np.save(folder / f"{index:09}.npy", *arrays.values())
        else:
            _save_named(folder / f"{index:09}.npz", arrays)
    if not any(folder.iterdir()):
        raise _fail("it gives too little for one sample", "give at least the model's batch")
    return labels


def _save_named(path: Path, arrays: Mapping[str, Array]) -> None:
    """np.savez would take an input named `file` for its own parameter."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def joined(labels: Sequence[Any]) -> Any:
    """One array if the batches' labels are alike and numbers, else a list. None without labels."""
    if any(batch is None for batch in labels):
        return None
    with suppress(ValueError, TypeError):
        array = np.concatenate([np.atleast_1d(as_array(batch)) for batch in labels])
        if array.dtype.kind in "fiub":
            return array
    return [
        it for batch in labels for it in (batch if isinstance(batch, list | tuple) else [batch])
    ]
