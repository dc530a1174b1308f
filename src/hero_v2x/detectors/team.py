"""A detector for each agent of a data set, and the recording that they make together."""

from collections.abc import Sequence
from dataclasses import dataclass

from hero_v2x.arrays import Floats
from hero_v2x.datasets import Dataset, Sample
from hero_v2x.datasets.opv2v import MODALITIES
from hero_v2x.datasets.recording import to_recording
from hero_v2x.detectors.predictor import Predictor
from hero_v2x.detectors.readings import Scan, has_sensor, read, usable_samples
from hero_v2x.errors import InputError
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.recording import Recording


@dataclass
class Team:
    """Detectors dealt in turn to the agent types m1 to m4 or, on DAIR-V2X, to vehicle and roadside."""

    predictors: Sequence[Predictor]
    dropped_points: int = 0
    """So far, for not being finite."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.predictors) <= len(MODALITIES):
            raise InputError(f"give 1 to {len(MODALITIES)} detectors, not {len(self.predictors)}")

    def predictor_of(self, sample: Sample) -> Predictor:
        place = int(sample.roadside) if sample.modality is None else MODALITIES.index(sample.modality)
        return self.predictors[place % len(self.predictors)]

    def record(
        self,
        dataset: Dataset,
        link_range: float | None = None,
        report: Progress = unwatched,
    ) -> Recording:
        """Every agent's boxes with their evidence, beside the data set's poses and truth.

        An agent whose cloud or images are missing sends nothing. A warning counts those, and a
        detector that could never run is an error before any work is done.
        """
        for predictor in self.predictors:
            own = [sample for sample in dataset.samples() if self.predictor_of(sample) is predictor]
            if own:
                usable_samples(own, predictor.settings)
        return to_recording(
            dataset,
            self._detect,
            lambda sample: self.predictor_of(sample).settings.name,
            link_range=link_range,
            on_progress=report,
        )

    def _detect(self, sample: Sample) -> dict[str, Floats] | None:
        predictor = self.predictor_of(sample)
        if not has_sensor(sample, predictor.settings):
            return None
        reading = read(sample, predictor.settings)
        if isinstance(reading, Scan):
            self.dropped_points += reading.dropped
        return predictor(reading).columns()
