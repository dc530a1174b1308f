"""Examples from disk to the training step, in an order that depends only on the seed."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np
from torch.utils.data import DataLoader, Dataset

from hero_v2x.arrays import Ints
from hero_v2x.datasets import Sample
from hero_v2x.detectors.augmentation import augment
from hero_v2x.detectors.examples import Batch, Example, collate, read_example
from hero_v2x.detectors.settings import AugmentationSettings, DetectorSettings
from hero_v2x.errors import InputError

Item = TypeVar("Item")


class _Calls(Dataset[Item | InputError], Generic[Item]):
    def __init__(self, function: Callable[[int], Item]) -> None:
        self._function = function

    def __getitem__(self, key: int) -> Item | InputError:
        try:
            return self._function(key)
        except InputError as error:
            return error  # Raised in a worker, it would reach the user wrapped in a traceback.


def _unchanged(item: Item) -> Item:
    return item


def prefetch(function: Callable[[int], Item], keys: range, workers: int, pin: bool = False) -> Iterator[Item]:
    """`map(function, keys)`, worked out ahead by `workers` processes, if there are any."""
    loader = DataLoader(
        _Calls(function),
        batch_size=None,
        sampler=keys,
        num_workers=workers,
        collate_fn=_unchanged,
        pin_memory=pin,
    )
    for item in loader:
        if isinstance(item, InputError):
            raise item
        yield item


class Examples:
    """The examples of some samples. As many as fit in `cache_bytes` are decoded once, and kept.

    Parsing a cloud or four images costs many times what a GPU takes to learn from them. Workers
    are forked later, so they share the one copy.
    """

    def __init__(
        self, samples: Sequence[Sample], settings: DetectorSettings, cache_bytes: float, workers: int
    ) -> None:
        self._samples, self._settings = samples, settings
        self._cached: list[Example] = []
        for example in prefetch(self.__getitem__, range(len(samples) if cache_bytes else 0), workers):
            cache_bytes -= example.nbytes
            if cache_bytes < 0:
                break
            self._cached.append(example)

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Example:
        if index < len(self._cached):
            return self._cached[index]
        return read_example(self._samples[index], self._settings)


class Batches:
    """An endless numbered series of batches, drawn from `pool` in shuffled passes.

    A batch is a function of its number, so a resumed run sees what an unbroken one would have,
    however many workers either has.
    """

    def __init__(
        self, examples: Examples, pool: Ints, size: int, augmentation: AugmentationSettings, seed: int
    ) -> None:
        self._examples, self._pool, self._size = examples, pool, size
        self._augmentation, self._seed = augmentation, seed

    def __call__(self, number: int) -> Batch:
        drawn = []
        for draw in range(number * self._size, (number + 1) * self._size):
            epoch, place = divmod(draw, len(self._pool))
            example = self._examples[self._pool[_shuffled(len(self._pool), self._seed, epoch)[place]]]
            drawn.append(augment(example, self._augmentation, np.random.default_rng([self._seed, 1, draw])))
        return collate(drawn)


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: int, epoch: int) -> Ints:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)
