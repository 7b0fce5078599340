import runpy

from datasets import ROOT, flights, titanic


def test_titanic_has_the_published_totals():
    X, y = titanic()
    assert (len(y), (y == "Yes").sum()) == (2201, 711)
    assert X["Class"].value_counts().to_dict() == {"1st": 325, "2nd": 285, "3rd": 706, "Crew": 885}
    assert ((X["Sex"] == "Female").sum(), (X["Age"] == "Child").sum()) == (470, 109)


def test_the_flights_example(capsys):
    assert len(flights()) == 336_776
    runpy.run_path(str(ROOT / "examples" / "flights.py"))
    assert float(capsys.readouterr().out.split("December: ")[1].split()[0]) > 0.6
