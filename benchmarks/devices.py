"""Every network trained on the GPU, twice, and on the CPU: does it repeat, does it agree, and how long does it take?

It needs only `gossan.models`, so it runs on a bare GPU host.
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from gossan.models import MODELS, patches_at
from gossan.models.blocks.model import RockPerceptron
from gossan.models.devices import usable_gpu
from gossan.models.grades.network import GradeNetwork
from gossan.models.prospectivity.composition import make_model

SIDE = 200
LAYERS = 24
Scores = tuple[np.ndarray, np.ndarray]  # of held-out rows, and their labels


class Trial(NamedTuple):
    scores: np.ndarray
    auc: float
    seconds: float


def _ground(seed: int, reach: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Layers that follow four factors, except round deposits, where one rises and another falls."""
    rng = np.random.default_rng(seed)
    side = SIDE + 2 * reach
    fields = gaussian_filter(rng.normal(size=(LAYERS + 4, side, side)), 1.2, axes=(1, 2))
    fields /= fields.std()
    tile = fields[np.arange(LAYERS) % 4] + 0.3 * fields[4:]
    rows, columns = np.divmod(rng.permutation(SIDE**2)[:1600], SIDE)
    deposit = np.arange(len(rows)) < 100
    sites = np.zeros((side, side))
    sites[rows[deposit] + reach, columns[deposit] + reach] = 1
    tile[:2] += gaussian_filter(sites, 1.5) * np.array([20, -20])[:, None, None]
    return patches_at(tile.astype("f4"), rows, columns, reach), deposit, rows // 40 * 5 + columns // 40


def prospectivity(name: str) -> Scores:
    model = make_model(name)
    X, deposit, blocks = _ground(0, model.reach)
    elsewhere, found, _ = _ground(1, model.reach)
    return model.fit(X, deposit, groups=blocks).scorer_.score(elsewhere), found


def grades() -> Scores:
    rng = np.random.default_rng(0)
    X = rng.dirichlet(np.ones(40), (40_000, 5)).astype("f4")
    ppm = np.exp(30 * X[:, 2, :1] + rng.normal(0, 0.5, (len(X), 1)))
    cutoffs = [np.quantile(ppm, [0.9])]
    network = GradeNetwork.fit(X[:30_000], ppm[:30_000], cutoffs, seed=0)
    return network.scores(X[30_000:], np.ones(1, bool))[:, 0], ppm[30_000:, 0] > cutoffs[0]


def rocks() -> Scores:
    rng = np.random.default_rng(0)
    X = rng.uniform(-500, 500, (40_000, 4))
    intrusion = np.hypot(X[:, 0], X[:, 1] + X[:, 2] / 3) + rng.normal(0, 40, len(X)) < 300
    model = RockPerceptron().fit(X[:30_000], intrusion[:30_000], np.arange(30_000) // 300)
    return model.predict_proba(X[30_000:])[:, 1], intrusion[30_000:]


def _timed(work: Callable[[], Scores]) -> Trial:
    start = time.perf_counter()
    scores, labels = work()
    return Trial(scores, roc_auc_score(labels, scores), time.perf_counter() - start)


def _hide_gpu() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def main() -> None:
    if not (card := usable_gpu()):
        print("There is no GPU to compare with the CPU.")
        return
    networks = [name for name in MODELS if name != "fuzzy" and make_model(name).uses_gpu]
    works = {name: partial(prospectivity, name) for name in networks} | {"core grades": grades, "rock types": rocks}
    print(f"{card}\n| Network | GPU, s | One core, s | AUC on the GPU | On the CPU | Rank correlation | Repeats |")
    with ProcessPoolExecutor(1, get_context("spawn"), _hide_gpu) as processor:
        processor.submit(_timed, rocks).result()  # loads torch
        on_cpu = {name: processor.submit(_timed, work) for name, work in works.items()}
        for name, work in works.items():
            first = _timed(work)
            gpu = _timed(work)
            cpu = on_cpu[name].result()
            agreement = spearmanr(gpu.scores, cpu.scores).statistic
            repeats = "exactly" if np.array_equal(first.scores, gpu.scores) else "NO"
            figures = f"{gpu.seconds:.1f} | {cpu.seconds:.1f} | {gpu.auc:.3f} | {cpu.auc:.3f} | {agreement:.2f}"
            print(f"| `{name}` | {figures} | {repeats} |", flush=True)


if __name__ == "__main__":
    main()
