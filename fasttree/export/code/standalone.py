"""The code that `export_python` copies below that of data/spelled.py. It may use only that, and these imports."""

import datetime
import math
from typing import Any

from fasttree.data.spelled import LevelPlaces, microseconds, places_by_value, read_temporal, spelled_value, zone_of


def _is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def _from_numpy(value: Any) -> Any:
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    if kind in ("M", "m"):
        value = value.astype(f"{kind}8[us]")
    return value if kind is None else value.item()


def _level(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, datetime.datetime) and value.tzinfo is None and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, (str, int)):
        return value
    return float(value) if hasattr(value, "__float__") else str(value)


def _check_zone(name: str, zone: Any, has_zone: bool) -> None:
    if has_zone and zone is None:
        raise ValueError(f"Column {name!r} has a time zone now, and had none in training. Give the local time alone.")
    if zone is not None and not has_zone:
        raise ValueError(f"Column {name!r} had the time zone {zone} in training, and has none now. Give it its zone.")


def _as_number(name: str, kind: str, zone: Any, value: Any) -> float:
    expected = {"date": datetime.date, "datetime": datetime.date, "time": datetime.time, "duration": datetime.timedelta}
    plain = _from_numpy(getattr(value, "start_time", value))  # a period stands for its start
    if kind in expected and isinstance(plain, str):
        try:
            number, has_zone = read_temporal(kind, plain)
        except ValueError:
            pass
        else:
            _check_zone(name, zone, has_zone)
            return number
    if not (isinstance(plain, expected[kind]) if kind in expected else hasattr(plain, "__float__")):
        raise ValueError(f"Column {name!r} needs a {kind}, not {value!r}.")
    if kind in ("date", "datetime"):
        _check_zone(name, zone, getattr(plain, "tzinfo", None) is not None)
    number = microseconds(plain) if kind in expected else float(plain)
    if str(getattr(value, "dtype", "")).endswith("[ns]"):
        number += int(value.astype("int64")) % 1000 / 1000
    if math.isinf(number):
        raise ValueError(f"Column {name!r} contains infinity. Use None for a missing value.")
    return number


def _derived(operation: str, zone: Any, first: Any, second: Any = 0) -> Any:
    """A number, the position of a weekday or a month, or None for a gap."""
    if first is None or second is None or (operation == "ratio" and second == 0):
        return None
    if operation in ("greater", "difference", "ratio"):
        first, second = float(first), float(second)
        value = first > second if operation == "greater" else first / second if operation == "ratio" else first - second
        return None if math.isinf(value) else value
    moment = datetime.datetime(1970, 1, 1, tzinfo=zone_of("UTC")) + datetime.timedelta(microseconds=math.floor(first))
    moment = moment.astimezone(zone_of(zone or "UTC"))
    return {"hour": moment.hour, "weekday": moment.weekday(), "day": moment.day, "month": moment.month - 1}[operation]


class _Model:
    """`columns` maps each name to (kind, whether training saw gaps, levels, time zone).
    `derived` maps those that the model works out to (operation, time zone, source columns). A tree is a list of nodes:

    - ("leaf", values): the class shares or the predicted numbers.
    - ("<=", column, threshold, first child, gap): the first child takes `x <= threshold`; the next, the rest.
      In an "ordered" column, x is the position of the level.
    - ("in", column, levels, first child, gap): these levels take the child that a gap does not.
    - ("each", column, None, first child, gap): a child for each level of the column.

    `gap` is the branch, 0 or 1, for a missing value or an unseen level; or the part of the row for each.

    `combination` is (start, offset, link, largest exponent). Without a start, the raw scores are the trees' mean. With
    one, they are a sum, to whose scores the leaves' values add in turn, and last the column `offset` if there is one.
    The link turns them into predictions.
    """

    def __init__(
        self,
        columns: Any,
        derived: Any,
        trees: Any,
        combination: Any,
        classes: Any,
        costs: Any,
        ties: Any,
        strict: bool,
    ) -> None:
        self.start, self.offset, self.link, self.largest_exponent = combination
        self.columns, self.derived, self.trees, self.classes, self.costs = columns, derived, trees, classes, costs
        (self.class_tie, self.cost_tie), self.strict = ties, strict
        self.places = {name: LevelPlaces(column[2]) for name, column in columns.items()}
        self.places_by_value = {name: places_by_value(column[2]) for name, column in columns.items()}

    def _place(self, name: str, level: Any) -> Any:
        """A level's position, or None if it is unseen. A number may have been text in training, or the reverse."""
        if (place := self.places[name].get(level)) is not None:
            return place
        found = self.places_by_value[name].get((not isinstance(level, str), spelled_value(level)), [None])
        if len(found) > 1:
            raise ValueError(f"Column {name!r} holds {level!r}, which could be several of its levels. Give it as text.")
        return found[0]

    def _read(self, row: Any) -> Any:
        """Each column's number or level, or None; and what is wrong with those that training never saw."""
        cells: Any = dict.fromkeys(self.columns)
        unknown = {}
        for name, (kind, had_gaps, levels, zone) in self.columns.items():
            if name in self.derived:
                operation, source_zone, *sources = self.derived[name]
                value = _derived(operation, source_zone, *(cells[source] for source in sources))
                kind, value = ("category", levels[value]) if levels and value is not None else ("number", value)
            else:
                try:
                    value = row[name]
                except (KeyError, IndexError):
                    raise ValueError(f"The row lacks the column {name!r}. Give None for a missing value.") from None
            if _is_gap(value):
                if not had_gaps:
                    unknown[name] = f"a gap in column {name!r}, which had none in training"
            elif kind not in ("category", "ordered"):
                cells[name] = _as_number(name, kind, zone, value)
            elif (place := self._place(name, level := _level(_from_numpy(value)))) is not None:
                cells[name] = place if kind == "ordered" else levels[place]
            else:
                unknown[name] = f"the level {level!r} in column {name!r}, which training did not see"
        return cells, unknown if self.strict else {}

    def _leaves(self, tree: Any, cells: Any, unknown: Any) -> Any:
        """(node, part of the row) for each leaf that the row reaches."""
        parts, done = [(0, 1.0)], 0
        while done < len(parts):
            node, part = parts[done]
            if tree[node][0] == "leaf":
                done += 1
                continue
            test, name, operand, first, gap = tree[node]
            cell = cells[name]
            if name in unknown:
                raise ValueError(f"The row has {unknown[name]}, and its prediction depends on it.")
            if cell is None and isinstance(gap, tuple):
                parts[done] = parts[-1]
                parts[-1:] = [(first + branch, part * share) for branch, share in enumerate(gap) if share > 0]
                continue
            if cell is None:
                branch = gap
            elif test == "<=":
                branch = 0 if cell <= operand else 1
            elif test == "in":
                branch = 1 - gap if cell in operand else gap
            else:
                branch = self.places[name].get(cell)
            parts[done] = (first + branch, part)
        return parts

    def _raw_scores(self, row: Any) -> Any:
        cells, unknown = self._read(row)
        totals = list(self.start)
        for t, tree in enumerate(self.trees):
            for node, part in self._leaves(tree, cells, unknown):
                values = tree[node][1]
                totals = totals or [0.0] * len(values)
                for k, value in enumerate(values, t * len(values) % len(totals) if self.start else 0):
                    totals[k] += part * value
        if self.offset is not None:
            if cells[self.offset] is None:
                raise ValueError(f"Column {self.offset!r} is the offset, and is missing. Fill it in.")
            totals[0] += cells[self.offset]
        return totals if self.start else [total / len(self.trees) for total in totals]

    def _exp(self, score: float) -> float:
        return math.exp(min(max(score, -self.largest_exponent), self.largest_exponent))

    def _predictions(self, row: Any) -> Any:
        scores = self._raw_scores(row)
        if self.link in ("identity", "exp"):
            return scores if self.link == "identity" else list(map(self._exp, scores))
        scores = [0.0, *scores] if self.link == "logistic" else scores
        highest = max(scores)
        odds = [self._exp(score - highest) for score in scores]
        total = sum(odds)
        return [each / total for each in odds]

    def _shares(self, row: Any) -> Any:
        """For each output, the class shares, with those that tie for the highest made equal."""
        predictions, outputs = self._predictions(row), []
        width = len(predictions) // len(self.classes)
        for output, classes in enumerate(self.classes):
            shares = predictions[output * width : output * width + len(classes)]
            least = max(shares) - self.class_tie
            tied = [share for share in shares if share >= least] if self.class_tie else []
            outputs.append([sum(tied) / len(tied) if tied and share >= least else share for share in shares])
        return outputs

    def _decide(self, shares: Any) -> int:
        if self.costs is None:
            return int(shares.index(max(shares)))
        expected = [0.0] * len(shares)
        for actual, costs in enumerate(self.costs):
            for predicted, cost in enumerate(costs):
                expected[predicted] += shares[actual] * cost
        most = min(expected) + self.cost_tie
        return next(predicted for predicted, cost in enumerate(expected) if cost <= most)

    def predict(self, row: Any) -> Any:
        if self.classes:
            outputs = [self.classes[k][self._decide(shares)] for k, shares in enumerate(self._shares(row))]
        else:
            outputs = self._predictions(row)
        return outputs if len(outputs) > 1 else outputs[0]

    def predict_proba(self, row: Any) -> Any:
        outputs = self._shares(row)
        return outputs if len(outputs) > 1 else outputs[0]
