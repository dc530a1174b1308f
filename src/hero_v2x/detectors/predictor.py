"""A detector made ready to run fast, one reading at a time."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.hardware import Machine
from hero_v2x.detectors.lift_splat import Views
from hero_v2x.detectors.model import Detector
from hero_v2x.detectors.proposals import Detections, propose
from hero_v2x.detectors.readings import Reading, Scan, stack
from hero_v2x.detectors.settings import MIN_PROBABILITY, Hardware
from hero_v2x.detectors.trunk import Normed
from hero_v2x.errors import InputError


class Predictor:
    """`Predictor(load_detector(path))(Scan.of(points))` gives the boxes in a cloud.

    It works on its own copy of the detector, with the normalisations folded away. One thread at a
    time may call it.
    """

    def __init__(
        self,
        detector: Detector,
        machine: Machine | None = None,
        min_probability: float = MIN_PROBABILITY,
        reach: tuple[float, float] | None = None,
    ) -> None:
        """`reach` replaces the window that the detector was trained for."""
        self.settings, self.min_probability = detector.settings, min_probability
        self.machine = machine or Machine.of(Hardware())
        reach = reach or self.settings.reach
        try:
            self.settings.check_reach(reach)
        except ValueError as error:
            raise InputError(f"{self.settings.name}: {error}") from error
        self.grid = Grid.around(reach, self.settings.cell)
        self._detector = deepcopy(detector).to(self.machine.device).eval()
        for module in list(self._detector.modules()):
            if isinstance(module, Normed):
                module.fold()
        self._detector.requires_grad_(False)
        trunk = self._detector.trunk.to(dtype=self.machine.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._trunk = _Replayed(trunk) if self.machine.device.type == "cuda" else trunk

    @torch.no_grad()
    def __call__(self, reading: Reading) -> Detections:
        inputs = stack([reading], [self.grid], self.machine.device)
        if isinstance(inputs, Views) != (self.settings.encoder.kind == "lift-splat"):
            raise InputError(f"{self.settings.name} cannot read {type(reading).__name__}")
        if isinstance(reading, Scan) and not len(reading.points):
            return Detections.none()
        with self.machine.autocast():
            ground, _ = self._detector.encode(inputs)
            features = self._trunk(ground.to(self.machine.dtype))
            return propose(self._detector.head, features, self.grid, self.min_probability)[0]


class _Replayed:
    """A module as a CUDA graph. On one example, launching its kernels takes longer than running them."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, features: Tensor) -> Tensor:
        if self._graph is None:
            self._input = features.clone()
            self._module(self._input)  # cuDNN chooses its algorithms, which cannot be captured.
            self._graph = torch.cuda.CUDAGraph()
            # A loader's thread may be pinning memory meanwhile.
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._output: Tensor = self._module(self._input)
        self._input.copy_(features)
        self._graph.replay()
        return self._output
