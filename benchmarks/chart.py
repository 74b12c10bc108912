"""The comparison as a picture."""

from matplotlib.figure import Figure

from benchmarks.compare import WORKLOADS

_COLOURS = {"Crawlery": "#1a7f64", "Bare asyncio": "#d5d9de", "wget2": "#d5d9de"}


def draw(results, path):
    """The workloads with many crawlers come in one row, and those with two in a lower one."""
    workloads = [workload for workload in WORKLOADS if workload in results]
    wide = [workload for workload in workloads if len(results[workload]) > 2]
    rows = [row for row in (wide, [workload for workload in workloads if workload not in wide]) if row]
    heights = [2.9 if row is wide else 1.3 for row in rows]
    figure = Figure(figsize=(13, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(rows), 1, squeeze=False, height_ratios=heights)[:, 0]
    for part, row in zip(parts, rows, strict=True):
        for axes, workload in zip(part.subplots(1, len(row), squeeze=False)[0], row, strict=True):
            _draw_bars(axes, workload, results[workload])
    figure.savefig(path, dpi=110)


def _draw_bars(axes, workload, figures):
    rates = {name: own["pages_per_second"] for name, own in figures.items()}
    names = sorted(rates, key=rates.get)
    colours = [_COLOURS.get(name, "#8c96a3") for name in names]
    axes.bar_label(
        axes.barh(names, [rates[name] for name in names], color=colours),
        fmt="%.1f" if max(rates.values()) < 10 else "%.0f",
        padding=3,
    )
    axes.set_title(f"({workload}) {WORKLOADS[workload].title}", fontsize=10, loc="left")
    axes.set(xlabel="pages a second, whole command", xticks=[], xlim=(0, 1.15 * max(rates.values())))
    axes.spines[["top", "right", "bottom"]].set_visible(False)
