"""Run the benchmarks, print their figures, and write them with a chart under build/bench."""

import argparse
import json
from functools import partial
from pathlib import Path

from benchmarks import (
    baseline,
    brokers,
    ceiling,
    console,
    costs,
    measure,
    mend_speed,
    pacing,
    saved_pages,
    scale,
    server,
    several_machines,
    spilling,
    table_output,
    troubles,
    webhook,
)
from benchmarks.chart import draw
from benchmarks.compare import WHOLE_SITE, WORKLOADS, compare

OTHERS = {
    "c": pacing.many_hosts,
    "one-host": pacing.one_host,
    "second-worker": pacing.second_worker,
    "seeds": scale.seeds,
    "bloom": scale.bloom,
    "own-hosts": scale.seeds_on_own_hosts,
    "links": scale.waiting_links,
    "growth": scale.growth,
    "broker": troubles.broker,
    "hanging": troubles.hanging_hosts,
    "crash": troubles.crashing_page,
    "large": troubles.large_pages,
    "mend": mend_speed.mend,
    "table": table_output.table_output,
    "webhook": webhook.item_delay,
    "scrape": server.scrape_delay,
    "clients": server.many_clients,
    "render-auto": server.render_auto,
    "console": console.screens,
    "many-seeds": spilling.many_seeds,
    "outgrow": spilling.ten_times_memory,
    "machines": several_machines.several_machines,
}
# These compare two things in short rounds. Each takes the baseline commit, the rounds and the size.
COSTS = {
    **{f"cost-{workload}": partial(costs.against_baseline, workload) for workload in "abdeh"},
    "queries": lambda _commit, rounds, size: costs.with_queries(rounds, size),
    "idle-crawls": lambda _commit, rounds, size: costs.beside_idle_crawls(rounds, size),
    "spilling": lambda _commit, rounds, size: spilling.rate_while_spilling(rounds, size),
    "dead-receiver": lambda _commit, rounds, size: webhook.dead_receiver(rounds, size),
    "start-up": costs.start_up,
    "ceiling": ceiling.ceiling,
}


def _rate(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def comparison_table(figures):
    ours = figures.get("Crawlery")
    yield "| | Pages a second | Pages a CPU-second | Peak memory | Our lead | Runs, in s |"
    yield "|---|--:|--:|--:|--:|--:|"
    for name, own in figures.items():
        lead = (
            f"{ours['pages_per_second'] / own['pages_per_second']:.2f}×" if ours and own is not ours else ""
        )
        runs = ", ".join(f"{seconds:.1f}" for seconds in own["seconds"])
        yield (
            f"| {name} | {_rate(own['pages_per_second'])} | {_rate(own['pages_per_cpu_second'])} "
            f"| {own['peak_mb']:,.0f} MB | {lead} | {runs} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = [*WORKLOADS, *COSTS, "cost-saved", *OTHERS]
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(parts)}")
    parser.add_argument("--only", action="append", choices=WHOLE_SITE, help="a contestant; may be repeated")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--slow-rounds", type=int, default=1, help="at most this many for the slowest")
    parser.add_argument(
        "--cost-rounds", type=int, default=8, help="the rounds of the parts that measure costs"
    )
    parser.add_argument(
        "--baseline", default=baseline.RELEASED, help='the commit that costs are compared with, or "same"'
    )
    parser.add_argument(
        "--size", type=float, default=1, help="scales the workloads, as in 0.1 for a quick look"
    )
    parser.add_argument("--saved-pages", type=Path, metavar="FOLDER", help="real pages, for cost-saved")
    parser.add_argument("--broker", help=brokers.HELP)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}; there are {', '.join(parts)}")
    with brokers.broker_variables(arguments.broker) as variables:
        measure.BROKER.update(variables)
        run_parts(arguments.parts or parts, arguments)


def run_parts(parts, arguments):
    folder, results = Path("build/bench"), {}
    folder.mkdir(parents=True, exist_ok=True)
    for part in parts:
        results[part], lines = run_part(part, arguments)
        print(f"\n## {part}\n", *lines, sep="\n", flush=True)
        (folder / "results.json").write_text(json.dumps(results, indent=2))
    if results.keys() & WORKLOADS.keys():
        draw(results, folder / "comparison.png")


def run_part(part, arguments):
    """The part's figures, and the lines that show them."""
    size = arguments.size
    if part in WORKLOADS:
        figures = compare(part, arguments.only or WHOLE_SITE, arguments.rounds, arguments.slow_rounds, size)
        return figures, comparison_table(figures)
    if part in COSTS:
        figures = COSTS[part](arguments.baseline, arguments.cost_rounds, size)
        return figures, costs.table(figures)
    if part == "cost-saved":
        if not arguments.saved_pages:
            return {}, ["This part needs --saved-pages."]
        figures = saved_pages.against_baseline(
            arguments.saved_pages, arguments.baseline, arguments.cost_rounds, size
        )
        return figures, costs.table(figures)
    figures = OTHERS[part](size)
    return figures, [
        json.dumps(json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 2)))
    ]


main()
