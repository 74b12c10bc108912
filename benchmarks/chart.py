"""The comparison as a picture."""

from matplotlib.figure import Figure

from benchmarks.compare import WORKLOADS

_COLOURS = {"Crawlery": "#1a7f64", "Bare asyncio": "#d5d9de", "wget2": "#d5d9de"}


def draw(results, path):
    workloads = [workload for workload in WORKLOADS if workload in results]
    figure = Figure(figsize=(4 * len(workloads), 2.9), layout="constrained")
    for axes, workload in zip(figure.subplots(1, len(workloads), squeeze=False)[0], workloads, strict=True):
        rates = {name: figures["pages_per_second"] for name, figures in results[workload].items()}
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
    figure.savefig(path, dpi=110)
