"""Draws docs/benchmarks.svg from the table in docs/benchmarks.md."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
SHOWN = [
    ("`ols`, 2,000,000 × 10", "`lstsq`"),
    ("`ols`, 500,000 × 50", "`lstsq`"),
    ("`ols`, 20,000 × 1,000", "`lstsq`"),
    ("CSV, 5M × 11, four decimals, 423 MB", "polars-ds"),
    ("HC3 errors, 1M × 20", "statsmodels"),
    ("10-fold cross-validation, 1M × 20", "scikit-learn"),
    ("lasso, 10-fold, 200,000 × 100", "scikit-learn"),
    ("lasso path, 500 × 20,000", "celer"),
    ("rolling window of 250 over 1M × 5", "polars-ds"),
]

rows = [line.strip("| ").split(" | ") for line in (DOCS / "benchmarks.md").read_text().splitlines()]
found = {(row[0], row[2]): row[4] for row in rows if len(row) > 4}
ratios = [float(found[key].rstrip("×")) for key in SHOWN]

plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "lineal"}
figure, axes = plt.subplots(figsize=(8, 3.4), layout="constrained")
labels = [f"{work} (against {peer})".replace("`", "") for work, peer in SHOWN]
axes.bar_label(axes.barh(labels, ratios, color="#2b6cb0"), [f"{r:.3g}×" for r in ratios], padding=3)
axes.set(xlabel="Times faster, on two cores", xlim=(0, 1.15 * max(ratios)))
axes.invert_yaxis()
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "benchmarks.svg", metadata={"Date": None, "Creator": None})
