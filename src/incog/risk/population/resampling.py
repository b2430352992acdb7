"""Bandara's resampling estimator."""

import numpy as np

from incog.arrays import Ints

SAMPLES, SAMPLE_ROWS = 10, 1000


def resampled_sizes(
    larger: Ints,
    random: np.random.Generator,
    samples: int = SAMPLES,
    rows: int = SAMPLE_ROWS,
    skip_absent: bool = False,
) -> Ints:
    """For each class of a larger data set, its mean count in random samples of that set, rounded.

    A class whose estimate is 1 is predicted to be unique. The paper does not say whether samples that lack the class
    count towards the mean. They do, unless `skip_absent`.
    """
    classes = int(larger.max()) + 1
    counts = np.array(
        [
            np.bincount(random.choice(larger, min(rows, len(larger)), replace=False), minlength=classes)
            for _ in range(samples)
        ]
    )
    counted = np.maximum((counts > 0).sum(axis=0), 1) if skip_absent else samples
    estimates: Ints = np.floor(counts.sum(axis=0) / counted + 0.5).astype(np.int64)
    return estimates
