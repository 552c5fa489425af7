"""Markdown tables, with each figure beside its target."""

RUN_COLUMNS = ("Pages", "Wall s", "CPU s", "Peak MB", "Pages/s")


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 or isinstance(value, int) else f"{value:#.3g}"


def figure(value, unit="", *, least=None, most=None):
    """Such as `84.0 MB (≤ 200 MB)`. With the unit %, 1 is 100%."""
    scale = 100 if unit == "%" else 1
    text = f"{number(value * scale)}{unit}"
    if least is None and most is None:
        return text
    sign, target, is_met = ("≥", least, value >= least) if least else ("≤", most, value <= most)
    return f"{text} ({sign} {target * scale:g}{unit}{'' if is_met else ', **missed**'})"


def run_cells(run, most_megabytes=None):
    return len(run.pages), run.wall, run.cpu, figure(run.megabytes, most=most_megabytes), run.rate


class Table:
    """Prints each row as it comes, so a later failure loses none."""

    def __init__(self, caption, *columns):
        self._width = len(columns)
        print(f"\n{caption}\n")
        self.row(*columns)
        print("|---" * len(columns) + "|")

    def row(self, *cells):
        texts = [cell if isinstance(cell, str) else number(cell) for cell in cells]
        print("|", " | ".join(texts + [""] * (self._width - len(texts))), "|", flush=True)
