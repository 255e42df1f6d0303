"""Prints a diagnosis in the format that was asked for."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ftlog.base.seal import Syntax
from ftlog.cli.options import PATH, as_json, ignore_option, rules_option, show
from ftlog.diagnosis.findings import Report
from ftlog.diagnosis.rules.library import built_in
from ftlog.report.outputs import write_output
from ftlog.report.text import render_report

FORMATS: dict[str, Syntax] = {
    "text": "hash",
    "json": "json",
    "markdown": "xml",
    "html": "xml",
    "github": "hash",
    "junit": "xml",
}


def report_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--output", type=PATH, metavar="FILE", help="Write the report there, and print the text one."),
        click.option("--format", "output_format", type=click.Choice(list(FORMATS)), default="text"),
        ignore_option,
        rules_option,
        click.option(
            "--case", type=PATH, metavar="OUT.yaml", help="Write the run's settings as a case for `ftlog repro`."
        ),
    ):
        command = option(command)
    return command


def deliver(
    report: Report,
    output_format: str,
    output: Path | None,
    case: Path | None,
    test_command: str = "",
    after_job: bool = False,
    show: Callable[[str], None] = show,
) -> None:
    text = render_report(report, test_command) if output_format == "text" else _rendered(report, output_format)
    try:
        show(("\n" if after_job else "") + (render_report(report, test_command) if output else text))
    finally:  # the files may be on a disk that is not full
        _write_files(report, text, output_format, output, case)


def _write_files(report: Report, text: str, output_format: str, output: Path | None, case: Path | None) -> None:
    if output:
        write_output(output, click.unstyle(text) + "\n", FORMATS[output_format])
    if output_format == "github" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        try:
            with open(summary, "a", encoding="utf-8") as file:
                file.write(_rendered(report, "markdown") + "\n")
        except OSError as error:
            click.echo(f"ftlog: cannot write the job summary: {error.strerror}", err=True)
    if case:
        from ftlog.run.case import dump_case

        write_output(case, dump_case(report.settings))


def _rendered(report: Report, output_format: str) -> str:
    if output_format == "json":
        return as_json(report.to_dict())
    if output_format == "html":
        from ftlog.report.html.document import render_document
        from ftlog.report.html.view import report_view

        return render_document(report, report_view(report, built_in()), built_in())
    from ftlog.report import github, junit, markdown

    renderers = {"markdown": markdown.render, "github": github.render, "junit": junit.render}
    return renderers[output_format](report)
