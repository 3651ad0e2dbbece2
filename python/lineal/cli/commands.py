"""The commands and their flags."""

import atexit
import functools
import gc
import sys
from collections.abc import Callable
from typing import Any

import click

from lineal import __version__
from lineal.cli.messages import reporting

MODELS = ("ols", "iv", "ridge", "lasso", "elastic_net", "sgd", "quantile", "huber")
_CSV_FLAGS = {
    "separator": ("CHAR", "The field separator, if it is misjudged. ' ' is any run of blanks."),
    "decimal": ("[.|,]", "The decimal mark, for numbers such as 1,234."),
    "encoding": ("NAME", "The text encoding, if not UTF-8, UTF-16, Windows-1252 or Windows-1251."),
    "date_format": ("FORMAT", "The form of dates, such as %d/%m/%Y."),
    "names": ("A,B,...", "Column names, for a file with no header or in place of its own."),
}
Command = Callable[..., None]


def _reads_file(command: Command) -> Command:
    """Adds the CSV flags, which the command gets as one dict, and reports its errors."""

    @functools.wraps(command)
    def run(**flags: Any) -> None:
        csv = {name: flags.pop(name) for name in (*_CSV_FLAGS, "na", "skip", "header", "rows")}
        csv |= {"na": csv["na"] or None, "names": csv["names"] and csv["names"].split(",")}
        with reporting():
            command(csv=csv, **flags)

    options = [
        click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        for name, (metavar, text) in _CSV_FLAGS.items()
    ]
    options += [
        click.option("--na", multiple=True, help="A further spelling of missing. Repeatable."),
        click.option("--skip", type=int, help="The number of lines above the header."),
        click.option("--header/--no-header", default=None, help="Whether the first row is one."),
        click.option("--rows", type=int, help="Read only so many rows."),
        click.option("--progress/--no-progress", default=None, help="A bar on standard error."),
    ]
    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), run)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="lineal")
def main() -> None:
    """Linear regression on CSV, TSV, gzip, zstd and Parquet files of any length.

    FILE may be a quoted pattern such as "data/*.csv", or - for standard input.

    \b
    Examples:
      lineal describe auto.csv
      lineal fit auto.csv "mpg ~ horsepower + C(origin)" --check --save model.json
      lineal predict model.json new.csv --keep name -o predictions.csv
    """
    # Searching newly loaded modules for garbage takes longer than a small fit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@main.command()
@click.argument("file")
@click.argument("formula")
@click.option(
    "--model",
    type=click.Choice([*MODELS, "elastic-net"]),
    metavar="NAME",
    help=f"One of {', '.join(MODELS)}. The default is ols, or iv if there are instruments.",
)
@click.option(
    "--missing",
    type=click.Choice(["raise", "drop"]),
    default="raise",
    help="Stop at a missing value, or drop its row.",
)
@click.option("--weights", metavar="COLUMN", help="Precision weights.")
@click.option("--counts", metavar="COLUMN", help="How many times each row occurs.")
@click.option("--cov", metavar="KIND", help="ols, iv: robust standard errors, such as HC3 or HAC.")
@click.option("--lags", type=int, help="ols, iv: the lags of --cov HAC.")
@click.option(
    "--cluster",
    metavar="COLUMNS",
    multiple=True,
    help="ols, iv: cluster the errors, as in firm or firm,year.",
)
@click.option(
    "--bounds",
    metavar="[NAME=]LOW:HIGH",
    multiple=True,
    help="ols and penalised models: a coefficient's range, or every slope's, as in price=:0.",
)
@click.option(
    "--constraints",
    metavar="TEXT",
    multiple=True,
    help='ols: equations to meet, as in "a + b = 1".',
)
@click.option("--alpha", type=float, help="The penalty. By default it is cross-validated.")
@click.option("--l1-ratio", type=float, help="elastic_net: the lasso's share of the penalty.")
@click.option("--q", type=float, help="quantile: which one. The default is 0.5.")
@click.option("--epochs", type=int, help="sgd: the number of passes.")
@click.option("--learning-rate", type=float, help="sgd: the step. By default it is automatic.")
@click.option("--tol", type=float, help="An iterative solver's tolerance.")
@click.option("--max-iter", type=int, help="An iterative solver's limit.")
@click.option("--check", is_flag=True, help="ols, iv: test the assumptions.")
@click.option("--cv", type=click.IntRange(2), metavar="K", help="Cross-validate in K folds.")
@click.option("--test-size", type=float, metavar="F", help="Hold out this share of the rows.")
@click.option("--seed", type=int, default=0, help="For the folds, the split and sgd.")
@click.option("--save", metavar="MODEL", help="Save the fit, for `lineal predict`.")
@click.option("--report", metavar="HTML", help="Write a report with plots.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--digits", type=click.IntRange(1, 17), help="Significant digits in the summary.")
@click.option("--threads", type=int, help="The number of threads for the fit.")
@_reads_file
def fit(**flags: Any) -> None:
    """Fit FORMULA to FILE and print a summary.

    \b
    Examples:
      lineal fit auto.csv "mpg ~ poly(horsepower, 2) + year" --cv 10 --report fit.html
      lineal fit auto.csv "mpg ~ . - name" --model lasso --test-size 0.2
      lineal fit panel.csv "wage ~ tenure | person + year" --cluster person
      gzip -dc big.csv.gz | lineal fit - "y ~ ." --missing drop --json
    """
    from lineal.cli.fitting import run_fit

    run_fit(**flags)


@main.command()
@click.argument("model")
@click.argument("file")
@click.option("-o", "--out", help="A CSV or Parquet file. The default is standard output.")
@click.option("--keep", metavar="COLUMNS", multiple=True, help="Columns to copy, as in id,name.")
@click.option(
    "--unseen",
    type=click.Choice(["raise", "nan", "mean"]),
    default="raise",
    help="Stop at a level that was not fitted, predict nothing, or use the average effect.",
)
@click.option("--interval", is_flag=True, help="Add confidence and prediction intervals.")
@click.option("--level", type=float, help="The intervals' level. The default is 0.95.")
@click.option("--original-scale", is_flag=True, help="Undo a log, sqrt or boxcox of the response.")
@_reads_file
def predict(
    model: str,
    file: str,
    out: str | None,
    keep: tuple[str, ...],
    interval: bool,
    level: float | None,
    csv: dict[str, Any],
    **options: Any,
) -> None:
    """Predict each row of FILE from a saved MODEL.

    \b
    Example:
      lineal predict model.json new.csv --keep id --interval -o predictions.csv
    """
    import lineal
    from lineal.sources import refuse_overwriting

    loaded = lineal.load(model)
    refuse_overwriting(lineal.csv(model), out, "--out")
    (loaded if isinstance(loaded, lineal.Fit) else loaded.fit()).predict_to(
        lineal.csv(file, **csv),
        sys.stdout.buffer if out in (None, "-") else out,
        [name.strip() for names in keep for name in names.split(",")],
        level=0.95 if interval and level is None else level,
        **options,
    )


@main.command()
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@_reads_file
def describe(file: str, as_json: bool, progress: bool | None, csv: dict[str, Any]) -> None:
    """Summarise each column of FILE.

    \b
    Example:
      lineal describe sales.csv --decimal ,
    """
    import lineal
    from lineal.cli.output import print_description

    print_description(lineal.describe(lineal.csv(file, **csv), progress=progress), as_json)
