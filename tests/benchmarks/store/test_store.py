import csv
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from glassrl.benchmarks import UsageError, read_results
from glassrl.benchmarks.config.runs import Outcome
from glassrl.benchmarks.store.directory import ResultStore

PROGRAMS = ["+a.", "-[>!a]", "@e>1", "=1+1", "\t=1", " -x", "'quoted", "007", "1e5", ".5", "NA"]


def add_row(directory, text, key="key"):
    row = {"algo": text, "task": "t", "seed": 1, "run_key": key, "program": text}
    ResultStore(directory).add_outcome(Outcome([row | {"mean_reward": -1 / 3}]))


@pytest.mark.parametrize("program", PROGRAMS)
def test_formula_like_text_is_escaped_and_numbers_are_not(program, tmp_path):
    add_row(tmp_path, program)
    with (tmp_path / "results.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["program"] == row["algo"] == (program if program == "NA" else f"'{program}")
    assert float(row["mean_reward"]) == -1 / 3
    assert read_results(tmp_path).program[0] == program


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.text("+-@=' \t\r\n,\";.1aé\\", min_size=1))
@example("a\r\nb\rc\n")
@example("nan")
def test_any_text_reads_back_exactly(tmp_path_factory, text):
    add_row(directory := tmp_path_factory.mktemp("results"), text)
    assert read_results(directory).program.tolist() == [text]


def test_a_byte_order_mark_and_empty_rows_are_ignored(tmp_path):
    add_row(tmp_path, "+a")
    before, file = read_results(tmp_path), tmp_path / "results.csv"
    file.write_text(file.read_text() + ",,,\n\n", encoding="utf-8-sig")
    assert_frame_equal(read_results(tmp_path), before)


def test_user_columns_and_rows_survive_every_write(tmp_path):
    add_row(tmp_path, "first", "a")
    add_row(tmp_path, "second", "b")
    path = tmp_path / "results.csv"
    header, *rows = path.read_text().splitlines()
    average = "," + "Average" + "," * 6 + "=AVERAGE(H3:H4)"
    lines = ["My results", f"notes,{header}", f"=1+1,{rows[0]}", f"007,{rows[1]}", average]
    path.write_text("\n".join(lines))
    add_row(tmp_path, "retried", "a")
    add_row(tmp_path, "third", "c")
    archive = ResultStore(tmp_path).archive_records({"b"})
    columns = ["program", "notes"]
    assert read_results(tmp_path)[columns].values.tolist() == [["retried", "=1+1"], ["third", ""]]
    assert read_results(archive)[columns].values.tolist() == [["second", "007"]]
    assert path.read_text().startswith("My results\n")
    assert average in path.read_text()


def test_an_invalid_number_is_reported_with_its_row(tmp_path):
    add_row(tmp_path, "a")
    path = tmp_path / "results.csv"
    path.write_text(path.read_text().replace(str(-1 / 3), "low"))
    with pytest.raises(UsageError, match="row 2: mean_reward must be a number, not 'low'"):
        read_results(tmp_path)


def test_another_separator_is_rejected(tmp_path):
    add_row(tmp_path, "a")
    file = tmp_path / "results.csv"
    file.write_text(file.read_text().replace(",", ";"))
    with pytest.raises(UsageError, match="comma-separated"):
        read_results(tmp_path)


def test_concurrent_writers_lose_no_rows(tmp_path):
    keys = [f"key{index}" for index in range(8)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda key: add_row(tmp_path, "a", key), keys))
    assert sorted(read_results(tmp_path).run_key) == keys


def test_labels_cannot_escape_the_results_directory(tmp_path):
    row = {"algo": "../..", "task": "/etc", "seed": 1, "run_key": "key"}
    assert ResultStore(tmp_path).get_run_directory(row).parent == tmp_path / "runs"
