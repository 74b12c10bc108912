"""The commands that work on a crawl's stored runs."""

from typing import Annotated

import typer

from crawler.cli.crawling import Outputs
from crawler.cli.flags import Arguments, Json, Name, option_help, start_arguments, with_shared_flags
from crawler.cli.terminal import Interrupts, count, say, show
from crawler.cluster.settings import Settings, cpu_count
from crawler.errors import CrawleryError, UsageError
from crawler.options import checked

Keys = Annotated[
    list[str] | None,
    typer.Option("--key", metavar="FIELD", help="Match items by this field, not by page. May be repeated."),
]


@with_shared_flags
def reparse(
    settings: Settings,
    name: Name,
    spider: Annotated[
        str | None, typer.Argument(metavar="[SPIDER]", help="Default: the run's spider, as it is now.")
    ] = None,
    output: Outputs = None,
    run: Annotated[
        int | None, typer.Option(metavar="N", help="The run whose archive to read. Default: the latest.")
    ] = None,
    arg: Arguments = None,
    key: Keys = None,
    content: Annotated[str | None, typer.Option(metavar="FORM", help=option_help("content"))] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Processes. Default: one for each CPU")
    ] = None,
) -> None:
    """Run a new or edited spider over what --archive kept, with no request to the site, as a new run."""
    from crawler import export
    from crawler.cli import history_text
    from crawler.cli.running import say_written
    from crawler.cli.summary import exit_code
    from crawler.cluster import reparsing
    from crawler.cluster.cluster import Cluster
    from crawler.cluster.stored import find_stored
    from crawler.store.queries import snapshot

    flags, arguments = checked({"content": content} if content else {}), start_arguments(arg)
    for target in output or ():
        export.check_output(target)
    Interrupts()
    with Cluster(settings, create=bool(settings.store)) as cluster:
        source = find_stored(cluster, name, run)
        new = reparsing.reparse(
            cluster,
            name,
            source,
            spider_file=spider,
            arguments=arguments,
            flags=flags,
            processes=workers or cpu_count(),
            progress=history_text.progress_lines(),
        )
        status = cluster.status(new, hosts=0)
        history_text.say_reparsed(settings, source, new, status)
        with snapshot(source.store, new.id) as taken:
            for target in output or ():
                if status.succeeded or status.items:
                    say_written(*export.export_run(target, taken, new.config.options.content), target)
                else:
                    say(f"Did not write {target}, since no page succeeded.")
        try:
            history_text.say_differences(settings, source, new, key or ())
        except UsageError as error:
            # The run is made by now, and a mistyped key spoils only the report.
            say(f"warning: matching items by their page, since {error}")
            history_text.say_differences(settings, source, new, ())
        raise typer.Exit(exit_code(status, None, None))


@with_shared_flags
def changes(
    settings: Settings,
    name: Name,
    as_json: Json = False,
    key: Keys = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="A difference in this field is no change. May be repeated."),
    ] = None,
    older: Annotated[
        int | None, typer.Option("--from", metavar="N", help="The older run. Default: the one before --to.")
    ] = None,
    newer: Annotated[
        int | None, typer.Option("--to", metavar="N", help="The newer run. Default: the latest.")
    ] = None,
) -> None:
    """List the items that were added, changed or removed between two runs, a line each."""
    from collections import Counter

    from crawler.archive.changes import compared
    from crawler.cli import history_text
    from crawler.cluster.stored import stored_run, two_runs
    from crawler.store.queries import snapshot

    Interrupts()
    with stored_run(settings, name, newer) as stored:
        old, new = two_runs(stored, name, older)
        with (
            snapshot(stored.store, old.id) as before,
            snapshot(stored.store, new.id) as after,
            compared(
                before, after, new_is_complete=new.complete, keys=key or (), ignored=ignore or ()
            ) as found,
        ):
            if (crowded := found.crowded()) and not key:
                raise UsageError(
                    f"{crowded[0]} gives {crowded[1]:,} items, so items cannot be matched by their page; "
                    "name the field that tells them apart with --key FIELD"
                )
            if crowded:
                say(f"warning: {crowded[1]:,} items share a key, as on {crowded[0]}; add another --key")
            for field, hint in found.unknown.items():
                say(f'warning: --ignore is "{field}", but no item has that field{hint}')
            kinds: Counter[str] = Counter()
            for change in found.changes():
                kinds[change.change] += 1
                show(history_text.change_line(change, key or (), as_json))
            say(f"From run {old.number} to run {new.number}: {history_text.totals(kinds, found.unchecked)}")


@with_shared_flags
def runs(settings: Settings, name: Name, as_json: Json = False) -> None:
    """List a crawl's stored runs."""
    from crawler.cli import history_text
    from crawler.cluster.stored import stored_run

    with stored_run(settings, name) as stored:
        show(history_text.run_list(stored.store, name, as_json))


@with_shared_flags
def prune(
    settings: Settings,
    name: Name,
    keep: Annotated[int | None, typer.Option(metavar="N", min=1, help="Keep the N latest runs.")] = None,
    run: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Drop this run. May be repeated.")
    ] = None,
) -> None:
    """Drop old runs of a crawl, and the archived bodies and saved files that only they used."""
    from crawler.cluster.stored import run_numbered, stored_run

    if (keep is None) == (not run):
        raise UsageError("say which runs to drop, with either --keep N or --run N")
    with stored_run(settings, name) as stored:
        kept = stored.store.runs(name)
        doomed = kept[:-keep] if keep else [run_numbered(kept, name, n) for n in sorted(set(run or ()))]
        if not keep and any(one.id == stored.id for one in doomed):
            raise CrawleryError(
                f'run {stored.number} is the latest of "{name}"; '
                f"`{settings.command('delete', name)}` removes them all"
            )
        # A store can hold a later run than Redis knows of, and the one that Redis knows must stay.
        doomed = [one for one in doomed if one.id != stored.id]
        for one in doomed:
            stored.store.delete_run(one.id)
    say(f"Dropped {count(len(doomed), 'run')} of {name}, and kept {len(kept) - len(doomed):,}.")
