"""Every language has every phrase, and a Chinese reader meets no English."""

import re
from string import Formatter

import numpy as np
import pandas as pd
import pytest
from datasets import public_table

import fasttree
from fasttree.export.text.languages import LANGUAGES, phrases_of


def fields(phrase):
    forms = [phrase] if isinstance(phrase, str) else phrase
    return {name for form in forms for _, name, _, _ in Formatter().parse(form) if name}


def test_the_tables_have_the_same_phrases_and_fields():
    english, *others = (
        {key: fields(text) for key, text in phrases_of(code).items() if key != "terms"} for code in LANGUAGES
    )
    assert others == [english] * len(others) != []


@pytest.mark.parametrize("style", ["standard", "plain"])
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "C45Classifier", "DecisionTreeRegressor"])
def test_chinese_has_no_english_word(name, style):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"甲": rng.random(300), "乙": rng.choice(list("子丑寅卯辰巳午未申酉戌亥"), 300)})
    X["丙"] = pd.to_timedelta(rng.integers(1, 9, 300), unit="D")
    y = (X["甲"] > 0.5) * 1 + X["乙"].isin(["子", "丑"]) + (X["丙"].dt.days > 4)
    X = X.mask(rng.random(X.shape) < 0.1)
    model, words = getattr(fasttree, name)().fit(X, y), {"language": "zh", "style": style, "max_levels": 3}
    rules = fasttree.export_rules(model, X=X, y=y, max_depth=4, **words)
    texts = [fasttree.export_text(model, max_depth=3, show_weights=True, **words), rules, rules.to_sheet().column_names]
    texts += fasttree.explain(model, X.replace("子", "新"), **words)
    texts += re.findall(r'label="(.*?)"', fasttree.export_graphviz(model, max_depth=2, node_ids=True, **words))
    texts += re.findall(
        r">([^<]+)<", fasttree.export_html(model, **words).partition("<body>")[2].partition("<script")[0]
    )
    assert set(re.findall("[A-Za-z]{2,}", " ".join(map(str, texts)).replace("\\n", " "))) <= {"JavaScript"}


def test_the_watermelon_tree_in_the_fields_own_terms():
    model = fasttree.ID3Classifier().fit(*public_table("watermelon2"))
    assert "若 纹理 = 模糊，则 否（3 行中 3 行，100%" in str(fasttree.export_rules(model, language="zh"))
    assert "信息熵 = 0.9975" in fasttree.export_graphviz(model, language="zh")
    with pytest.raises(ValueError, match="language must be one of 'en', 'zh', not 'cn'"):
        fasttree.export_text(model, language="cn")
