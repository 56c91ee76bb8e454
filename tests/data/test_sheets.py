"""A spreadsheet's error value is never taken for a right answer."""

import openpyxl
import pytest
from openpyxl.cell.cell import ERROR_CODES

from pytest_arena import ArenaError, evaluate
from pytest_arena.data.sheets import is_error_value

ROWS = [["id", "gold", "said"], ["1", "red", "red"], ["2", "#N/A", "blue"]]
IN_OTHER_LANGUAGES = ["#NV", "#WERT!", "#¡VALOR!", "#¿NOMBRE?", "#N/D", "#ДЕЛ/0!", "#Н/Д"]  # noqa: RUF001


def test_error_values_are_told_from_labels_that_look_alike():
    errors = [*ERROR_CODES, *IN_OTHER_LANGUAGES, " #SPILL! ", "#ERROR!", "Err:502"]
    others = ["N/A", "#1", "#1!", "#FF0000", "#AI", "#yes!", "C#", "#N/A means missing", "Err"]
    assert list(filter(is_error_value, errors + others)) == errors


@pytest.mark.parametrize(
    "keys",
    [
        {"scorers": "exact", "label_column": "gold"},
        {"scorers": {"own": {"type": "contains", "label_column": "gold"}}},
        {"domain": "classification", "label_column": "gold"},
        {"domain": "exact_match", "label_column": "gold"},
    ],
)
@pytest.mark.parametrize(("name", "place"), [("t.xlsx", "row 3"), ("t.csv", "line 3")])
def test_it_is_refused_as_a_label(project, keys, name, place):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.save("t.xlsx")
    project.write("t.csv", "\n".join(map(",".join, ROWS)))
    with pytest.raises(ArenaError, match=f"{place}: 'gold' holds #N/A, which is a spreadsheet's"):
        evaluate(name, id_column="id", answer_column="said", **keys)


def test_it_may_be_asked_about_and_answered_and_meant(project):
    rows = [
        {"q": "#REF!", "label": ["#DIV/0!"], "said": "#DIV/0!"},
        {"q": "#N/A", "label": "red", "said": "#NAME?"},
    ]
    assert evaluate(rows, answer_column="said", scorers="exact").score == 0.5


def test_it_is_no_model_in_a_vote(project, arena):
    project.write("votes.csv", "model_a,model_b,winner\nold,new,tie\nold,#REF!,tie")
    assert "line 3: 'model_b' holds #REF!" in arena("rank", "--battles", "votes.csv").stderr
