"""The kinds of estimator that make models. A model file can name these, and no others."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Kind:
    name: str  # of the public class
    family: Literal["tree", "forest", "boosting"]
    classifies: bool
    algorithm: Literal["cart", "id3", "c45"] = "cart"
    member: str | None = None  # in an ensemble, the name of the kind of each tree

    @property
    def chooses(self) -> bool:
        """Whether it chooses its own settings, by rows that it holds out."""
        return self.name.startswith("Auto")


KINDS = {
    kind.name: kind
    for kind in (
        Kind("DecisionTreeClassifier", "tree", classifies=True),
        Kind("DecisionTreeRegressor", "tree", classifies=False),
        Kind("ExtraTreeClassifier", "tree", classifies=True),
        Kind("ExtraTreeRegressor", "tree", classifies=False),
        Kind("AutoTreeClassifier", "tree", classifies=True),
        Kind("AutoTreeRegressor", "tree", classifies=False),
        Kind("ID3Classifier", "tree", classifies=True, algorithm="id3"),
        Kind("C45Classifier", "tree", classifies=True, algorithm="c45"),
        Kind("RandomForestClassifier", "forest", classifies=True, member="DecisionTreeClassifier"),
        Kind("RandomForestRegressor", "forest", classifies=False, member="DecisionTreeRegressor"),
        Kind("ExtraTreesClassifier", "forest", classifies=True, member="ExtraTreeClassifier"),
        Kind("ExtraTreesRegressor", "forest", classifies=False, member="ExtraTreeRegressor"),
        Kind("AutoBoostingClassifier", "boosting", classifies=True, member="DecisionTreeRegressor"),
        Kind("AutoBoostingRegressor", "boosting", classifies=False, member="DecisionTreeRegressor"),
        Kind("HistGradientBoostingClassifier", "boosting", classifies=True, member="DecisionTreeRegressor"),
        Kind("HistGradientBoostingRegressor", "boosting", classifies=False, member="DecisionTreeRegressor"),
    )
}
