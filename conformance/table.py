"""Compares the two halves. `real` is None where there is no GPU."""

from typing import NamedTuple

TOLERANCE = 0.05  # of a peak: the margin that `fits` keeps


class Row(NamedTuple):
    name: str
    verdict: str
    real: str
    pretended: str


def _kind(outcome):
    """A GPU that is full or broken fails every program, and must not seem to agree."""
    return outcome.partition(": ")[0], "out of memory" in outcome, "CUDA error" in outcome


def program_rows(real, pretended):
    for name, values in pretended.items():
        expected, own = values["expected"], values["outcome"]
        other = expected if real is None else real[name]["outcome"]
        if own == other or (real is None and own.startswith(expected)):
            verdict = "same"
        elif real is not None and _kind(own) == _kind(other):
            verdict = "other words"  # both fail, with the same exception
        else:
            verdict = "DIFFERS"
        yield Row(name, verdict, other, own)


def peak_rows(real, pretended):
    def shown(values):
        return f"{values['peak'] >> 20:,} MiB" if is_measured(values) else values.get("outcome", "no figure")

    def is_measured(values):
        return values.get("peak") and values.get("outcome", "None") == "None"

    for name, own in pretended.items():
        other = own if real is None else real[name]
        if not (is_measured(own) and is_measured(other)):
            verdict = "DIFFERS"
        elif real is None:
            verdict = "measured"
        else:
            error = own["peak"] / other["peak"] - 1
            verdict = f"{'DIFFERS' if abs(error) > TOLERANCE else 'within'} {error:+.1%}"
        yield Row(name, verdict, "not run" if real is None else shown(other), shown(own))


def show(part, rows, has_gpu):
    """Prints a Markdown table of all rows but those that are the same, and returns how many differ."""
    wrong = sum(row.verdict.startswith("DIFFERS") for row in rows)
    print(f"\n{len(rows)} {part}, of which {wrong} differ")
    if listed := [row for row in rows if row.verdict != "same"]:
        heading = "Real" if has_gpu or part == "peaks" else "Expected"
        print(f"\n| Program | Result | {heading} | Pretended |\n|---|---|---|---|")
        for row in listed:
            print("|", " | ".join(cell.replace("|", "\\|")[:240] for cell in row), "|", flush=True)
    return wrong
