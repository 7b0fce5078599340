"""One tree's predictions from each form of input. It runs on release 0.1 too.

python -m asv_benchmarks.predict_speed
"""

from contextlib import suppress
from functools import partial

from asv_benchmarks.benchmarks.prediction import FORMS, fitted
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown


def main() -> None:
    print_versions("pandas", "pyarrow")
    print_head("rows", "time")
    for form in FORMS:
        with suppress(FileNotFoundError):
            model, rows = fitted(form)
            print_row(form, shown(best_seconds(partial(model.predict, rows), 1)))


if __name__ == "__main__":
    main()
