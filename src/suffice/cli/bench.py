"""`suffice bench`."""

import argparse
from pathlib import Path

import orjson

from suffice._files import replacing
from suffice.cli.display import say
from suffice.cli.recordings import add_source_options, make_folder, recordings_from
from suffice.cli.signals import interruptible
from suffice.errors import InputError, MissingExtra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", type=Path, metavar="FILE", help="the main plot: PNG, SVG or PDF")
    live = add_source_options(parser, samples=16, limit=None)
    live.add_argument(
        "--sweep",
        type=sizes,
        metavar="N,N",
        help="run debate, self_refine and tree_of_thoughts at each of these rounds or branches",
    )


def sizes(text: str) -> list[int]:
    return sorted({int(part) for part in text.split(",")})


async def run(args: argparse.Namespace) -> int:
    from suffice.bench.analysis import analyse
    from suffice.bench.scaling import swept
    from suffice.bench.terminal import print_analysis

    if args.plot:
        from suffice.bench.plots import save_main_plot

        if args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError("--plot takes a file that ends in .png, .svg or .pdf.")
        make_folder(args.plot.parent)
    if args.sweep:
        args.strategy = swept(args.strategy or [], args.sweep)
    recordings = await recordings_from(args, only_one=args.plot and "--plot")
    make_folder(args.out)
    with interruptible():
        analyses = []
        for recording in recordings:
            analyses.append(analyse(*recording))
            print_analysis(analyses[-1])
        written = [args.out / "report.json"]
        with replacing(written[0]) as draft:
            draft.write_bytes(orjson.dumps(analyses, option=orjson.OPT_INDENT_2))
        try:
            from suffice.bench.report import html_report
        except MissingExtra as error:
            say(f"No HTML report. {error}")
        else:
            written.append(args.out / "report.html")
            with replacing(written[-1]) as draft:
                draft.write_text(html_report(analyses), encoding="utf-8")
        if args.plot:
            with replacing(args.plot) as draft:
                save_main_plot(analyses[0], draft)
            written.append(args.plot)
    say(f"Wrote {', '.join(map(str, written))}.")
    return 0
