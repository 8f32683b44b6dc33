"""Every option that an error advises works on the file that caused the error."""

import re
import shlex

import pandas as pd
import pytest

from pspunn.cli.app import run_command
from pspunn.data.table import ReadOptions
from pspunn.data.training import load_training_table
from pspunn.errors import InputError, Message, Option

ROWS = [f"{i}.5,{i * i}.25" for i in range(14)]


def table(*middle, top="x,y"):
    return "\n".join([top, *ROWS[:7], *middle, *ROWS[7:], ""])


def columns(**cells):
    return pd.DataFrame(cells).to_csv(index=False)


KINDS = ["a", "b"] * 6
FAULTY = {
    "a word": table("7,OVRFLW"),
    "several words": table("7,Ice", "8,Eqp", "9,Ice"),
    "a word among few numbers": columns(x=[1, 2] * 15 + ["more"], y=[i / 3 for i in range(31)]),
    "a dash and a quote": table("7,-o'k"),
    "infinity": table("7,inf", "8,-inf"),
    "below a limit": table("7,<0.05"),
    "not detected": table("7,ND", "8,<0.05"),
    "over the range": table("7,>900"),
    "a long row": table("7,8,9"),
    "a short row": table("7"),
    "a note": table("Lamp changed"),
    "two notes": table("", "Day 2", *ROWS, "", "Day 3"),
    "two blocks": table() + "\n450\n\n" + table(),
    "three blocks": table() + "\nGFP\n" + table() + "\nRFP\n" + table(top="z,y"),
    "subtotals": columns(k=[*KINDS, "Subtotal", *KINDS, "Subtotal", "a"], y=range(27)),
    "Windows": table(top="x (°C),y").encode("cp1252"),
    "Unicode text": table().encode("utf-16"),
    "UTF-16 without its mark": table().encode("utf-16-le"),
    "big-endian": table().encode("utf-16-be"),
    "thousands or decimals": 'x,y\n"1,200",1.5\n"2,500",2\n'.replace("1.5", "1"),
    "points among decimal commas": 'k,x,y\n"1,5",1.200,1\n"2,5",2.500,3\n"3,5",3.500,4\n',
    "day or month": columns(t=["01/02/2024", "01/03/2024", "01/04/2024"], y=[1.5, 2, 3]),
    "colons": table().replace(",", ":"),
    "replicates of one name": "x,y,y\n1,2.5,3\n2,3.5,4\n3,5,6.5\n",
}
BY_POSITION = {
    "years or data": "2019,2020,2021\n1.5,2.5,3\n4,5.5,6.5\n2,3,4.5\n",
    "blocks without names": table(top="") + "\nScan 2\n" + table(top=""),
    "blocks of two shapes": table(top="") + "\nScan 2\n" + table(top="").replace(",", ",3,"),
}


def options_in(message):
    if isinstance(message, Message):
        return [option for part in message.parts for option in options_in(part)]
    return [message] if isinstance(message, Option) else []


def load(path, target, option=None):
    given = {option.name: option.value} if option else {}
    if hasattr(ReadOptions, next(iter(given), "")):
        return load_training_table(path, target, options=ReadOptions(**given))
    return load_training_table(path, target, **given)


@pytest.mark.parametrize("name", FAULTY | BY_POSITION)
def test_each_option_that_is_advised_gives_a_table(tmp_path, name):
    content, target = (FAULTY | BY_POSITION)[name], "y" if name in FAULTY else "last"
    (path := tmp_path / "t").write_bytes(content if type(content) is bytes else content.encode())
    with pytest.raises(InputError) as caught:
        load(path, target)
    advised = options_in(caught.value.args[0])
    assert advised
    for option in advised:
        assert len(load(path, target, option).y) > 1


def test_advice_builds_on_the_options_given(tmp_path):
    (path := tmp_path / "t").write_text(table("7,8,9", "8,9", "1,2,3"))
    with pytest.raises(InputError, match="--skip-rows 9,11"):
        load(path, "y", Option("skip_rows", "9"))


@pytest.mark.parametrize(
    ("content", "task"),
    [
        (columns(x=range(300), y=[f"name {i}" for i in range(300)]), None),
        ('x,y\n"1,5",1\n2.5,3\n3.5,4\n', None),
        (table("7,8").replace("x,y", "y"), None),
    ],
    ids=["too many labels", "both decimal marks", "too few names"],
)
def test_no_option_is_advised_where_none_would_help(tmp_path, content, task):
    (path := tmp_path / "t").write_text(content)
    with pytest.raises(InputError) as caught:
        load_training_table(path, "y", task=task)
    assert not options_in(caught.value.args[0])


@pytest.mark.parametrize("name", ["a dash and a quote", "a note", "day or month", "below a limit"])
def test_advice_can_be_pasted_into_each_command(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t").write_text(FAULTY[name])
    fit = "fit t --target y --folds 0 --max-hidden 1 --factors powers"
    assert run_command(fit.split()) == 1
    advice = re.search(r"(?i)pass (--\S+ \S+?)\.?\s", capsys.readouterr().err)[1]
    for command in (fit, "predict model.json t", "score model.json t"):
        assert run_command([*command.split(), *shlex.split(advice)]) == 0
