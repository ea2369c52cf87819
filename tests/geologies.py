"""Deposits of several styles whose rock is known everywhere, and drilling through them."""

import numpy as np


def ground(x, y):
    return 400 + 25 * np.sin(x / 170) + 20 * np.cos(y / 130)


def _rough(xyz, seed, size):
    """A smooth random field of about unit spread, which varies over `size` metres."""
    rng = np.random.default_rng(seed)
    return np.sin(xyz @ rng.normal(size=(3, 18)) / size + rng.uniform(0, 7, 18)).sum(axis=1) / 3


def _beds(height):
    tops = np.cumsum(np.random.default_rng(1).uniform(12, 55, 60)) - 900
    return np.searchsorted(tops, height) % 5


def dipping(xyz):
    return _beds(xyz @ [0.45, 0.3, 0.84] - 400 + 5 * _rough(xyz, 0, 90))


def folded(xyz):
    x, y, z = xyz.T
    return _beds(z + 70 * np.sin((0.8 * x + 0.6 * y) / 110) + 4 * _rough(xyz, 0, 90))


def porphyry(xyz):
    x, y, z = xyz.T
    radius = np.hypot(x - 300 - 0.2 * (z - 200), 1.4 * (y - 300)) + 28 * _rough(xyz * [1, 1, 0.3], 2, 45)
    return np.where(abs(0.8 * x - 0.6 * y + 0.2 * z - 60) < 14, 4, np.digitize(radius, [90, 170, 260]))


def veins(xyz):
    across = xyz @ [0.8, -0.5, 0.33] + 8 * _rough(xyz, 3, 80)
    return np.where(across % 130 < 28, 2, (xyz[:, 1] + 50 * _rough(xyz, 4, 120) > 300).astype(int))


STYLES = {style.__name__: style for style in (dipping, folded, porphyry, veins)}
COVER = 5


def drill(style, holes, step=4.0, mislogged=0.0, seed=0):
    """Samples' x, y, z and depth, their rocks and their holes. A mislogged hole confuses rocks 0 and 1."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 600, (2, holes))
    azimuth, dip = rng.uniform(0, 2 * np.pi, holes), np.radians(rng.choice([60, 70, 90], holes))
    heading = np.column_stack([np.cos(dip) * np.sin(azimuth), np.cos(dip) * np.cos(azimuth), -np.sin(dip)])
    down = np.arange(step / 2, 320, step)
    xyz = (np.column_stack([x, y, ground(x, y)])[:, None] + down[:, None] * heading[:, None]).reshape(-1, 3)
    hole, depth = np.repeat(np.arange(holes), len(down)), ground(*xyz.T[:2]) - xyz[:, 2]
    rock = np.where(depth < 16, COVER, STYLES[style](xyz))
    rock = np.where((rng.random(holes) < mislogged)[hole] & (rock < 2), 1 - rock, rock)
    return np.column_stack([xyz, depth]), rock, hole


# Ore deposits: each gives the rock and the per cent of metal at any x, y and z. Rock 0 is the host.


def lens(xyz):
    """Massive sulphide, up to 20 m thick and dipping at 27°, in barren rock."""
    x, y, z = (xyz - [300, 300, 230]).T
    inside = abs(z + 0.5 * x + 3 * _rough(xyz, 5, 90)) < 10 * np.sqrt((1 - (x / 210) ** 2 - (y / 230) ** 2).clip(0))
    return inside.astype(int), np.where(inside, 8, 0.15) * np.exp(0.3 * _rough(xyz, 6, 60))


def shell(xyz):
    """A porphyry whose grade takes no notice of contacts, except those of a barren dyke."""
    x, y, _ = xyz.T
    rock = np.array([1, 1, 0, 0, 2])[porphyry(xyz)]
    grade = 0.05 + 0.9 * np.exp(-(((np.hypot(x - 300, 1.2 * (y - 300)) - 130) / 80) ** 2))
    return rock, np.where(rock == 2, 0.02, grade) * np.exp(0.35 * _rough(xyz, 7, 35))


def lodes(xyz):
    """Steep lodes with shoots in them."""
    inside = veins(xyz) == 2
    return inside.astype(int), np.where(inside, 2, 0.05) * np.exp(0.6 * _rough(xyz * [1, 1, 0.4], 8, 50))


def stratiform(xyz):
    """One folded bed in five is rich, and the next is weakly mineralised."""
    rock = folded(xyz)
    return rock, np.array([0.05, 0.1, 2.5, 0.4, 0.05])[rock] * np.exp(0.4 * _rough(xyz, 9, 110))


ORES = {style.__name__: style for style in (lens, shell, lodes, stratiform)}


def assayed(style, holes, step=2.0, seed=0, nugget=0.4):
    """Samples' x, y, z and depth, their rocks, their holes and their assays in per cent, which are unbiased."""
    points, _, hole = drill("veins", holes, step, seed=seed)
    rock, grade = ORES[style](points[:, :3])
    return points, rock, hole, grade * np.random.default_rng(seed).lognormal(-(nugget**2) / 2, nugget, len(grade))
