"""One small table, saved in the ways that people save it."""

import io

import openpyxl
import pandas as pd

TABLE = pd.DataFrame(
    {
        "dose": [1, 20, 3, 4],
        "Größe": [0.5, 1234.5, -2.25, 1.234],
        "drug": ["None", "é, b", "None", "a"],
    }
)


CSV = 'dose,Größe,drug\n1,0.5,None\n20,1234.5,"é, b"\n3,-2.25,None\n4,1.234,a\n'


GERMAN = "dose;Größe;drug\n1;0,5;None\n20;1.234,5;é, b\n3;-2,25;None\n4;1,234;a\n"


ROWS = [list(TABLE), *TABLE.to_numpy().tolist()]


def assert_is_the_table(frame):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), TABLE, check_exact=True)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def saved(write, **options):
    file = io.BytesIO()
    write(file, **options)
    return file.getvalue()


ORDINARY = {
    "clean": CSV,
    "byte-order mark": CSV.encode("utf-8-sig"),
    "Excel's Unicode text": TABLE.to_csv(sep="\t", index=False).encode("utf-16"),
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "decimal commas": GERMAN,
    "quoted decimal commas": TABLE.to_csv(decimal=",", index=False),
    "semicolons with points": TABLE.to_csv(sep=";", index=False),
    "spaces and decimal commas": TABLE.to_csv(sep=" ", decimal=",", index=False),
    "thousands": CSV.replace("1234.5", '"1,234.5"'),
    "French thousands": GERMAN.replace("1.234,5", "1\u202f234,5").replace("-", "−"),
    "titles": "Trial 7,,\n# Exported today\n,,\n" + CSV,
    "separator line": "sep=;\n" + GERMAN,
    "blank rows": CSV.replace("\n3", "\n\n  \n,,\n3") + ",,\n\n",
    "stray spaces": CSV.replace(",", " , ").replace("é ,  b", "é, b").replace("\n", " \n"),
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separate accents": CSV.replace("ö", "o\u0308").replace("é", "e\u0301"),
    "row labels from pandas": TABLE.to_csv(),
    "R's write.table": TABLE.to_csv(sep=" ", index_label=False),
    "workbook": workbook(data=ROWS),
    "workbook with margins": workbook(data=[[], ["Trial 7"], *([None, *row] for row in ROWS)]),
    "workbook with notes": workbook(notes=[["About"], ["Version", 2]], data=ROWS),
    "numbers stored as text": workbook(data=[[f" {cell}" for cell in row] for row in ROWS]),
    "Parquet": saved(TABLE.set_axis([9, 3, 5, 1]).to_parquet),
    "Stata": saved(TABLE.to_stata, write_index=False, version=118),
}
