"""The command line. Each command imports what it needs when it runs, so that --help is instant."""

import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from bayesdecide import __version__
from bayesdecide.cli.compare import compare
from bayesdecide.cli.console import explain, say, show_warning, use_utf8
from bayesdecide.cli.decide import decide
from bayesdecide.cli.demo import demo
from bayesdecide.cli.fit import fit
from bayesdecide.cli.options import expand_groups
from bayesdecide.cli.panel import panel
from bayesdecide.cli.study import study
from bayesdecide.cli.update import update
from bayesdecide.cli.validate import validate
from bayesdecide.messages import on_command_line

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (demo, fit, decide, validate, update, panel, compare, study):
    app.command()(expand_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bayesdecide {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Classify cases when data are few and errors cost different amounts.

    \b
    bayesdecide fit train.xlsx --target diagnosis --cost ill=10 --cost well=1 --out model.nc
    bayesdecide decide model.nc new.csv --out decisions.xlsx
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends in one message and exit status 1; bad usage in status 2."""
    use_utf8()
    before = on_command_line.set(True)
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        try:
            app(arguments, prog_name="bayesdecide")
        except (ValueError, OSError, MemoryError) as error:
            say(f"Error: {explain(error)}")
            sys.exit(1)
        finally:
            on_command_line.reset(before)
