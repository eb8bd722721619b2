"""One run of each task type, and functions that serialize it in common file formats."""

import gzip
import io
import json

import numpy as np
import pandas as pd

from tests.support.archives import build_zip

IDS = ["t1", "t2", "t3", "t4", "t5"]
TEXTS = ['He said "hi", twice', '"Quoted" start', "#tag; and more", 'a 5" nail', "plain words"]
RUNS = {
    "classification": ["joy", "fear", "joy", "very sad", "fear"],
    "ranking": [["joy", "fear", "very sad"], *[["very sad", "joy", "fear"], ["fear", "very sad", "joy"]] * 2],
    "multilabel": [["joy", "fear"], ["very sad"], [], ["fear"], ["joy", "very sad"]],
    "regression": [0.25, -1.5, 3.0, 0.125, 0.75],
}
GOLDS = {
    "classification": ["joy", "fear", "fear", "very sad", "joy"],
    "ranking": ["joy", "fear", "fear", "very sad", "joy"],
    "multilabel": [["joy"], ["very sad", "fear"], ["joy"], ["fear"], ["joy", "very sad"]],
    "regression": [0.5, -1.0, 2.0, 0.0, 1.5],
}
LABELS = {task_type: [] if task_type == "regression" else ["joy", "fear", "very sad"] for task_type in RUNS}


def join_lines(rows):
    return "".join(f"{row}\n" for row in rows)


def create_zip(**files):
    return build_zip(files)


def create_workbook(frame, **options):
    buffer = io.BytesIO()
    frame.to_excel(buffer, **options)
    return buffer.getvalue()


def encode_content(content):
    return content if isinstance(content, bytes) else content.encode()


def format_cells(values):
    return [",".join(value) if isinstance(value, list) else value for value in values]


def build_shuffled_frame(values, **columns):
    return pd.DataFrame(columns | {"label": values}).iloc[[3, 0, 4, 2, 1]]


def build_frame_with_ids(values):
    return build_shuffled_frame(values, id=IDS, text=TEXTS)


def format_r_table(frame):
    rows = enumerate(frame.to_numpy().tolist(), 1)
    return join_lines(
        " ".join(f'"{cell}"' for cell in row)
        for row in [frame.columns, *([row_number, *row] for row_number, row in rows)]
    )


ORIENTS = ("split", "columns", "index", "table")
POSITIONAL_FORMATS = {
    "lines": lambda run: join_lines(format_cells(run)),
    "title and header": lambda run: join_lines(["My run 3", "", "Label", *format_cells(run)]),
    "comment": lambda run: join_lines(["# seed 1, rate 0.1", *format_cells(run)]),
    "utf-16": lambda run: join_lines(format_cells(run)).replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda run: gzip.compress(join_lines(format_cells(run)).encode()),
    "zip": lambda run: create_zip(**{"run/out.txt": join_lines(format_cells(run)), "__MACOSX/run/._out.txt": "\0"}),
    "printed": str,
    "printed lines": lambda run: join_lines(map(repr, run)),
    "json": lambda run: json.dumps({"team": "Otters", "predictions": run}, indent=1),
    "series": lambda run: pd.Series(run).to_csv(),
    "series as json": lambda run: pd.Series(run).to_json(orient="split"),
    "R vector": lambda run: join_lines(
        ['"","x"', *(f'"{row}","{cell}"' for row, cell in enumerate(format_cells(run), 1))]
    ),
    "shuffled frame": lambda run: build_shuffled_frame(run, text=TEXTS).to_csv(),
    "shuffled xlsx": lambda run: create_workbook(build_shuffled_frame(format_cells(run))),
    "row numbers after an index": lambda run: (
        build_shuffled_frame(run, Nummer=range(1, 6)).reset_index(drop=True).to_csv()
    ),
    **{
        f"shuffled {orient}": lambda run, orient=orient: build_shuffled_frame(run, text=TEXTS).to_json(orient=orient)
        for orient in ORIENTS
    },
}
ID_FORMATS = {
    "csv": lambda run: build_frame_with_ids(format_cells(run)).to_csv(index=False),
    "csv with an index": lambda run: build_frame_with_ids(run).to_csv(),
    "tsv, unquoted": lambda run: join_lines(
        "\t".join(map(str, row)) for row in build_frame_with_ids(format_cells(run)).to_numpy()
    ),
    "European Excel": lambda run: (
        "sep=;\n" + build_frame_with_ids(format_cells(run)).to_csv(index=False, sep=";", decimal=",")
    ),
    "xlsx": lambda run: create_workbook(build_frame_with_ids(format_cells(run)), index=False, startrow=2),
    "csv in one Excel column": lambda run: create_workbook(
        pd.Series(build_shuffled_frame(format_cells(run), id=IDS).to_csv(index=False).splitlines()),
        index=False,
        header=False,
    ),
    "R table": lambda run: format_r_table(build_shuffled_frame(format_cells(run), id=IDS)),
    "camel case": lambda run: build_shuffled_frame(format_cells(run), tweetId=IDS).to_csv(),
    "json lines": lambda run: build_frame_with_ids(run).to_json(orient="records", lines=True),
    "json map": lambda run: json.dumps(dict(zip(IDS, run, strict=True))),
    "json columns": lambda run: json.dumps({"team": "Otters", "ids": IDS, "predictions": run}),
    "printed map": lambda run: str(dict(zip(IDS, run, strict=True))),
    "printed records": lambda run: join_lines(build_frame_with_ids(run).to_dict("records")),
    "ids as the index": lambda run: build_frame_with_ids(run).set_index("id").to_json(orient="split"),
    **{
        f"json {orient}": lambda run, orient=orient: build_frame_with_ids(run).to_json(orient=orient)
        for orient in ORIENTS
    },
}


def format_with_savetxt(rows):
    buffer = io.BytesIO()
    np.savetxt(buffer, rows)
    return buffer.getvalue()
