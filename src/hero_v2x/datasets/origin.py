"""What a data set is, as far as its files prove it. A layout proves nothing: the simulator writes OPV2V-H's."""

from collections import Counter
from pathlib import Path

from hero_v2x.datasets.base import Dataset
from hero_v2x.datasets.dair import DairSample
from hero_v2x.datasets.opv2v import Opv2vSample
from hero_v2x.recordings.origin import TEST_FRAMES, Origin

PROTOCOL = "data_protocol.yaml"

# OPV2V-H's test split has six scenes of two agents, eight of three, one of four and one of five.
_OPV2V_SCENES = {2: 6, 3: 8, 4: 1, 5: 1}


def origin_of(dataset: Dataset) -> Origin:
    """One simulated scene makes the whole simulated, and one missing file makes it unverified."""
    egos = {frame.ego.sequence: frame.ego for frame in dataset}.values()
    whole = not dataset.missing
    if all(isinstance(ego, DairSample) for ego in egos):
        return "dair-v2x-c" if whole and len(dataset) == TEST_FRAMES["dair-v2x-c"] else "unverified"
    if any(isinstance(ego, Opv2vSample) and is_simulated(ego.index.folder.parent) for ego in egos):
        return "simulated"
    agents = {(sample.sequence, sample.agent) for sample in dataset.samples()}
    scenes = Counter(Counter(sequence for sequence, _ in agents).values())
    # Plain OPV2V has the same scenes, without the sparser clouds.
    whole &= len(dataset) == TEST_FRAMES["opv2v-h"] and scenes == _OPV2V_SCENES
    return "opv2v-h" if whole and all(ego.has_cloud(32) for ego in egos) else "unverified"


def is_simulated(scenario: Path) -> bool:
    """Whether `hero simulate` wrote this scenario's folder."""
    protocol = scenario / PROTOCOL
    return protocol.is_file() and b"simulator: hero-v2x" in protocol.read_bytes()
