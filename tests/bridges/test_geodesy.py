import math

import numpy as np
import pymap3d.vincenty
import pytest

from hero_v2x.bridges.geodesy import Fix, World
from hero_v2x.errors import MessageError
from hero_v2x.geometry.poses import Pose, relative_matrix

TURIN = Fix(45.0, 7.5)
PLACES = {
    "the origin": (45.0, 7.5),
    "a UTM zone's edge": (48.0, 11.9995),
    "the antimeridian": (-16.8, 179.9995),
    "Svalbard": (78.2, 15.6),
    "the antipode": (-45.0, -172.5),
}


def seen_from(ego, other):
    return Pose.from_matrix(relative_matrix(np.array(ego), np.array(other)))


def test_x_is_east_y_is_north_and_headings_run_clockwise():
    world = World(Fix(0, 0))
    # At the equator a degree is 111,319.49 m of longitude and 110,574.28 m of latitude.
    assert world.pose(Fix(0.001, 0.002, 3, heading=30))[:3] == pytest.approx((222.639, 110.574, 3), abs=0.006)
    assert world.pose(Fix(0, 0, heading=30)).yaw == pytest.approx(math.radians(60))
    nose_down = world.pose(Fix(0, 0, pitch=10, roll=5))
    assert nose_down[3:5] == pytest.approx((math.radians(5), math.radians(10)))


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_neighbour_along_a_geodesic_is_straight_ahead_whatever_the_origin(place):
    latitude, longitude = pymap3d.vincenty.vreckon(*place, 200, 70)
    _, back = pymap3d.vincenty.vdist(latitude, longitude, *place)
    world = World(TURIN)
    ego, other = world.pose(Fix(*place, heading=70)), world.pose(Fix(latitude, longitude, heading=back))
    seen = seen_from(ego, other)
    assert seen[:3] == pytest.approx((200, 0, 0), abs=0.004)
    assert abs(seen.yaw) == pytest.approx(math.pi, abs=2e-6)


def test_north_converges():
    yaw = World(Fix(60, 10)).pose(Fix(60, 11)).yaw
    assert math.degrees(yaw) == pytest.approx(math.sin(math.radians(60)), abs=1e-3)


@pytest.mark.parametrize("place", [*PLACES.values(), (89.999, 40.0), (0.0, 0.0)])
def test_a_fix_comes_back(place):
    world, fix = World(TURIN), Fix(*place, 1234.5, 301.0, -4.0, 2.0)
    back = world.fix(world.pose(fix))
    assert back[:2] == pytest.approx(fix[:2], abs=2e-8)
    assert back[2:] == pytest.approx(fix[2:], abs=1e-3)


@pytest.mark.parametrize("latitude", [90, -90])
def test_a_pose_at_a_pole_comes_back(latitude):
    world = World(Fix(latitude, 0, 2835))
    assert world.pose(world.fix(Pose(yaw=1))) == pytest.approx(Pose(yaw=1), abs=0.002)


def test_worlds_with_different_origins_agree_through_the_earth():
    ours, theirs, fix = World(TURIN), World(Fix(-33.9, 151.2, 40)), Fix(45.001, 7.502, 250, 123, 1, -2)
    assert ours.from_earth(theirs.to_earth(theirs.pose(fix))) == pytest.approx(ours.pose(fix), abs=1e-6)


@pytest.mark.parametrize(
    ("fix", "cause"),
    [(Fix(91, 0), "latitude"), (Fix(0, math.nan), "longitude"), (Fix(0, 0, 0, 9000), "heading")],
)
def test_an_impossible_fix_is_named(fix, cause):
    with pytest.raises(MessageError, match=cause):
        World(TURIN).pose(fix)
