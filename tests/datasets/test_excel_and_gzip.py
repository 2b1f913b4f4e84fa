import datetime
import gzip
import zipfile

import openpyxl
import pytest

from suffice.datasets import Row, excel, read_rows, row_writer, source
from suffice.datasets.reader import count_answers
from suffice.errors import InputError


@pytest.fixture
def workbook(tmp_path):
    def workbook(formats=None, **sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
        book.save(path := tmp_path / "in.xlsx")
        return path

    return workbook


def test_cells_are_read_as_they_were_meant(workbook):
    golds = [14400, 0.1 + 0.2, 0.07, datetime.datetime(2024, 3, 5), True, "#N/A", "1.234"]
    rows = [["Quiz"], [], ["ID", "Question", "Answer"], *([7, "Q", gold] for gold in golds)]
    formats = {"A4": "000", "C4": "#,##0", "C6": "0.0%"}
    path = workbook(formats, About=[["Read me"]], Data=[*rows, [], ["Total", None, 5]])
    read = list(read_rows(path))
    assert [row.gold for row in read] == ["14400", "0.3", "7%", "2024-03-05", "True", None, "1.234"]
    assert [row.id for row in read[:2]] == ["007", 7]


def test_numbers_held_as_text_are_read_as_in_tsv(workbook):
    rows = [["question", "answer"], ["Q", "14.400"], ["Q", "1.250,25"], ["Q", 3.142]]
    assert [row.gold for row in read_rows(workbook(Data=rows))] == ["14400", "1250.25", "3.142"]


def test_one_of_several_sheets_must_be_chosen(workbook):
    path = workbook(May=[["question"], ["a"]], June=[["question"], ["b"]])
    with pytest.raises(InputError, match=r"'May', 'June' each hold questions.*--sheet"):
        read_rows(path)
    with pytest.raises(InputError, match="no sheet is named 'July'"):
        read_rows(path, sheet="July")
    assert [row.question for row in read_rows(path, sheet="june")] == ["b"]


def test_a_workbook_holds_text_as_text(tmp_path):
    texts = ["=1+1", "#N/A", "007", "-1/2", "a\x1b[0m\r\nb", "_x000D_", "😀"]
    with row_writer(path := tmp_path / "out.xlsx") as write:
        for text in texts:
            columns = {"question": "Q", "=name": 10**20}
            write(Row(1, "Q", None, None, columns), {"answer": text, "usd": 0.5, "votes": {"a": 1}})
    sheet = openpyxl.load_workbook(path).active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    expected = {"id": 1, "question": "Q", "=name": str(10**20), "usd": 0.5, "votes": '{"a": 1}'}
    assert [row.columns for row in read_rows(path)] == [expected | {"answer": t} for t in texts]


def test_text_too_long_for_a_cell_goes_on_in_the_next(tmp_path):
    long = "".join(f"{n}😀" for n in range(15_000))
    with row_writer(path := tmp_path / "out.xlsx") as write:
        for text in ("short", long):
            write(Row(1, "Q", None, None, {}), {"text": text, "usd": 2})
    header, short, pieces = openpyxl.load_workbook(path).active.values
    assert header == ("id", "answer", "text", "text (2)", "text (3)", "text (4)", "usd")
    assert short[2:] == ("short", None, None, None, 2)
    assert "".join(pieces[2:-1]) == long


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv", ".tsv"])
def test_gzip_holds_what_the_plain_file_would(tmp_path, suffix):
    for name in (f"out{suffix}", f"out{suffix}.gz"):
        with row_writer(tmp_path / name) as write:
            write(Row(1, "Q", None, None, {"question": "é"}), {"answer": "=1"})
            write(Row(2, "Q", None, None, {"question": "Q", "new": 1}), {"answer": None})
    plain, packed = sorted(tmp_path.iterdir())
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()


@pytest.mark.parametrize("suffix", [".csv.gz", ".xlsx"])
def test_a_stopped_run_leaves_the_earlier_file(tmp_path, suffix):
    path, row = tmp_path / f"out{suffix}", Row(1, "Q", None, None, {"question": "Q"})
    with row_writer(path) as write:
        write(row, {"answer": "1"})
        write(row, {"answer": "2"})
    with pytest.raises(KeyboardInterrupt), row_writer(path) as write:
        write(row, {"answer": "3"})
        raise KeyboardInterrupt
    counts = {file.name: count_answers(file) for file in tmp_path.iterdir()}
    assert counts == {f"out{suffix}": 2, f"out.partial{suffix}": 1}


def test_files_that_unpack_to_too_much_are_refused(save, workbook, monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 100_000)
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_rows(save("a.csv.gz", gzip.compress(b"question\n" * 20_000)))
    with zipfile.ZipFile(path := workbook(), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 200_000)
    with pytest.raises(InputError, match="over the limit for a workbook"):
        read_rows(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_text_files_need_the_encoding_that_the_error_names(save, encoding):
    path = save("a.txt", "question\tanswer\r\nCafé, 3 €?\t3\r\n".encode(encoding))
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read_rows(path)
    [row] = read_rows(path, encoding=encoding)
    assert (row.question, row.gold) == ("Café, 3 €?", "3")


@pytest.mark.parametrize("encoding", ["ascii", "typo"])
def test_a_wrong_encoding_is_refused(save, encoding):
    with pytest.raises(InputError, match=f"can't be read with --encoding {encoding}"):
        read_rows(save("a.csv", "question\nCafé?\n"), encoding=encoding)
