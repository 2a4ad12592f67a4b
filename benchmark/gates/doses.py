"""How much of each damage a gate is taught to let through, and how much it must notice.

The limits are set from the share of referred images that each dose clears with no gate, which the gates' card gives.
Nothing is taught between the two, so the gate's own limit falls there.
"""

from dataclasses import dataclass
from functools import partial

from benchmark.gates import damage
from screening.core.records import Kind


@dataclass(frozen=True)
class Doses:
    title: str
    change: damage.Change
    fault: str  # the output that should notice it
    harmless: float  # up to this dose
    harmful: tuple[float, float]
    weight: float = 1  # how often it is drawn in training


DOSES: dict[Kind, tuple[Doses, ...]] = {
    "chest": (
        Doses("Apices cut off", damage.cut_top, "cut_off", 0.01, (0.1, 0.4), 3),
        Doses("Bases cut off", damage.cut_bottom, "cut_off", 0.07, (0.22, 0.55), 2),
        Doses("One side cut off", damage.cut_side, "cut_off", 0.01, (0.09, 0.45), 2),
        Doses("End never written", damage.blank_end, "covered", 0, (0.13, 0.6), 3),
        Doses("Part covered", damage.covered, "covered", 0, (0.025, 0.4), 4),
        Doses("Window blacks out the lungs", damage.blacked_out, "tone", 0.05, (0.25, 0.9), 1.5),
        Doses("Window whites out the lungs", damage.whited_out, "tone", 0.05, (0.3, 0.8)),
        Doses("Raw detector values (attenuation)", damage.raw_values, "tone", 0.7, (2.6, 5), 1.5),
        Doses("Dark", damage.dark, "tone", 0.45, (0.8, 0.97), 0.5),
        Doses("Washed out", damage.washed_out, "tone", 0.4, (0.75, 0.95), 0.5),
        Doses("Few grey levels (their step)", damage.few_levels, "tone", 5, (20, 64), 0.4),
        Doses("Blurred (% of the width)", damage.blurred, "unclear", 0.25, (0.7, 4), 1.5),
    ),
    "fundus": (
        Doses("One edge cut off", damage.cut, "covered", 0.03, (0.13, 0.55), 3),
        Doses("Cut all round", damage.cut_all_round, "covered", 0.04, (0.17, 0.35), 0.6),
        Doses("End never written", damage.blank_end, "covered", 0, (0.1, 0.6), 3),
        Doses("Part covered", damage.covered, "covered", 0, (0.015, 0.4), 4),
        Doses("Blacked out", damage.blacked_out, "tone", 0, (0.35, 0.8), 0.4),
        Doses("Whited out", damage.whited_out, "tone", 0, (0.3, 0.8), 0.6),
        Doses("Few levels (their step)", damage.few_levels, "tone", 4, (16, 48), 0.3),
        Doses("Dark", damage.dark, "unclear", 0.35, (0.8, 0.96), 1.2),
        Doses("Washed out", damage.washed_out, "unclear", 0.25, (0.7, 0.93), 0.5),
        Doses("Hazy", damage.hazy, "unclear", 0.25, (0.65, 0.93), 1.5),
        Doses("Shadow or glare", damage.shadowed, "unclear", 0.06, (0.3, 0.8), 1.5),
        Doses("Blurred (% of the width)", damage.blurred, "unclear", 0.2, (0.6, 3), 1.8),
    ),
}


@dataclass(frozen=True)
class Copies:
    """Each is the last harmless value and the first harmful one."""

    width: tuple[int, int]  # of the film or the field, before it was enlarged again
    quality: tuple[int, int]  # of JPEG
    grain: tuple[float, float]  # the noise's standard deviation, in grey levels


COPIES: dict[Kind, Copies] = {
    "chest": Copies(width=(200, 140), quality=(60, 35), grain=(4, 11)),
    "fundus": Copies(width=(320, 260), quality=(70, 40), grain=(1.5, 3.8)),
}


_SMALL, _ENLARGED = partial(damage.copied, quality=60), partial(damage.copied, quality=75, enlarged=True)
# For the card alone: the detail learns these from `COPIES`, and the rest are measured without a network.
OF_COPIES: dict[Kind, tuple[Doses, ...]] = {
    "chest": (
        Doses("White border", damage.white_border, "", 0.02, (0.06, 0.2)),
        Doses("Black border", damage.black_border, "", 0.125, (0.8, 1)),
        Doses("Small copy (pixels)", _SMALL, "", 224, (190, 130)),
        Doses("Small copy, enlarged again (pixels)", _ENLARGED, "", 224, (140, 60)),
        Doses("Compressed (JPEG quality)", damage.compressed, "", 60, (35, 5)),
        Doses("Grainy (grey levels)", damage.grainy, "", 4, (12, 30)),
    ),
    "fundus": (
        Doses("White border", damage.white_border, "", 0.02, (0.06, 0.2)),
        Doses("Small copy (pixels)", _SMALL, "", 400, (320, 192)),
        Doses("Small copy, enlarged again (pixels)", _ENLARGED, "", 400, (260, 100)),
        Doses("Compressed (JPEG quality)", damage.compressed, "", 70, (30, 5)),
        Doses("Grainy (grey levels)", damage.grainy, "", 2, (7, 20)),
    ),
}
