"""Records what pyspark makes of seeded random expressions, for `stories/flow_spark.rs`.

It needs Java and pyspark 3.5, which the tests do not: `python spark_answers.py 3 1200 > FILE`.
"""

import json
import random
import sys

from pyspark.sql import SparkSession

# A column's name, its type in a flow and in Spark, and its values.
COLUMNS: list[tuple[str, str, str, list[str | None]]] = [
    ("i", "integer", "int", ["0", "7", "-3", "2147483647", None, "12", "-40", "1"]),
    ("j", "integer", "int", ["2", "0", "5", "1", "3", None, "-7", "100"]),
    ("x", "double", "double", ["0.5", "-2.5", "1e7", "0.00001", "3.14159", None, "0", "99.995"]),
    (
        "m",
        "decimal(9,2)",
        "decimal(9,2)",
        ["1.25", "-0.05", "9999999.99", None, "0", "2.5", "7", "-3"],
    ),
    ("s", "string", "string", ["Rye", " 12 ", "12.9", "1e2", None, "äb c", "-7", "2024-02-29"]),
    ("t", "string", "string", ["e", "1", "rye", None, "a,b", "b", "true", "31.12.1999"]),
    (
        "d",
        "date",
        "date",
        [
            "2024-02-29",
            "1999-12-31",
            None,
            "2021-01-03",
            "1970-01-01",
            "2030-06-15",
            "2020-12-28",
            "2001-09-09",
        ],
    ),
]

# By the result's type: a flow's form, Spark's, and the types of the holes.
FORMS: dict[str, list[tuple[str, str, str]]] = {
    "i": [
        ("({0} + {1})", "({0} + {1})", "ii"),
        ("({0} - {1})", "({0} - {1})", "ii"),
        ("({0} * {1})", "({0} * {1})", "ii"),
        ("({0} % {1})", "({0} % {1})", "ii"),
        ("pMod({0}, {1})", "pmod({0}, {1})", "ii"),
        ("abs({0})", "abs({0})", "i"),
        ("length({0})", "length({0})", "s"),
        ("instr({0}, {1})", "instr({0}, {1})", "ss"),
        ("levenshtein({0}, {1})", "levenshtein({0}, {1})", "ss"),
        ("toInteger({0})", "cast({0} as int)", "s"),
        ("toInteger({0})", "cast({0} as int)", "x"),
        ("greatest({0}, {1})", "greatest({0}, {1})", "ii"),
        ("iif({0}, {1}, {2})", "if({0}, {1}, {2})", "bii"),
        ("coalesce({0}, {1})", "coalesce({0}, {1})", "ii"),
        ("weekOfYear({0})", "weekofyear({0})", "d"),
        ("dayOfWeek({0})", "dayofweek({0})", "d"),
        ("dayOfYear({0})", "dayofyear({0})", "d"),
        ("({0} - {1})", "datediff({0}, {1})", "dd"),
    ],
    "x": [
        ("({0} / {1})", "({0} / {1})", "ii"),
        ("({0} / {1})", "({0} / {1})", "xx"),
        ("({0} * {1})", "({0} * {1})", "xi"),
        ("({0} + {1})", "({0} + {1})", "xm"),
        ("round({0}, 2)", "round({0}, 2)", "x"),
        ("sqrt({0})", "sqrt({0})", "x"),
        ("toDouble({0})", "cast({0} as double)", "s"),
        ("least({0}, {1})", "least({0}, {1})", "xx"),
    ],
    "m": [
        ("({0} + {1})", "({0} + {1})", "mm"),
        ("({0} * {1})", "({0} * {1})", "mm"),
        ("({0} / {1})", "({0} / {1})", "mm"),
        ("round({0}, 1)", "round({0}, 1)", "m"),
        ("toDecimal({0}, 8, 3)", "cast({0} as decimal(8,3))", "x"),
        ("toDecimal({0}, 6, 1)", "cast({0} as decimal(6,1))", "s"),
    ],
    "s": [
        ("({0} + {1})", "concat({0}, {1})", "ss"),
        ("concatWS('-', {0}, {1})", "concat_ws('-', {0}, {1})", "ss"),
        ("upper({0})", "upper({0})", "s"),
        ("initCap({0})", "initcap({0})", "s"),
        ("trim({0})", "trim({0})", "s"),
        ("reverse({0})", "reverse({0})", "s"),
        ("substring({0}, {1}, 2)", "substring({0}, {1}, 2)", "si"),
        ("left({0}, {1})", "left({0}, {1})", "si"),
        ("right({0}, {1})", "right({0}, {1})", "si"),
        ("lpad({0}, 5, {1})", "lpad({0}, 5, {1})", "ss"),
        ("replace({0}, {1}, '_')", "replace({0}, {1}, '_')", "ss"),
        ("translate({0}, 'e12', 'E.')", "translate({0}, 'e12', 'E.')", "s"),
        (
            "regexReplace({0}, '([0-9])(?=.)', '<$1>')",
            "regexp_replace({0}, '([0-9])(?=.)', '<$1>')",
            "s",
        ),
        ("regexExtract({0}, '([a-z]+)', 1)", "regexp_extract({0}, '([a-z]+)', 1)", "s"),
        ("toString({0})", "cast({0} as string)", "x"),
        ("toString({0})", "cast({0} as string)", "m"),
        ("toString({0})", "cast({0} as string)", "i"),
        ("toString({0}, 'EEE d MMM yy')", "date_format({0}, 'EEE d MMM yy')", "d"),
        ("toString({0}, 'YYYY-ww-u D')", "date_format({0}, 'YYYY-ww-u D')", "d"),
        ("toString({0}, '#,##0.0#')", "format_number({0}, '#,##0.0#')", "x"),
        ("toString({0}, '00.#%')", "format_number({0}, '00.#%')", "m"),
    ],
    "b": [
        ("({0} == {1})", "({0} = {1})", "ix"),
        ("({0} < {1})", "({0} < {1})", "ss"),
        ("({0} >= {1})", "({0} >= {1})", "mi"),
        ("({0} > {1})", "({0} > {1})", "dd"),
        ("({0} && {1})", "({0} and {1})", "bb"),
        ("({0} || {1})", "({0} or {1})", "bb"),
        ("not({0})", "(not {0})", "b"),
        ("isNull({0})", "({0} is null)", "s"),
        ("like({0}, '%e_')", "({0} like '%e_')", "s"),
        ("toBoolean({0})", "cast({0} as boolean)", "s"),
    ],
    "d": [
        ("({0} + ({1} % 999))", "date_add({0}, {1} % 999)", "di"),
        ("lastDayOfMonth({0})", "last_day({0})", "d"),
        ("toDate(left({0}, 10), 'dd.MM.yyyy')", "to_date(left({0}, 10), 'dd.MM.yyyy')", "s"),
        ("coalesce({0}, {1})", "coalesce({0}, {1})", "dd"),
    ],
}
LEAVES = {"i": "ij", "x": "x", "m": "m", "s": "st", "d": "d"}


def expression(chance: random.Random, kind: str, depth: int) -> tuple[str, str]:
    if depth <= 0 and kind in LEAVES:
        name = chance.choice(LEAVES[kind])
        return name, name
    flow, spark, holes = chance.choice(FORMS[kind])
    parts = [expression(chance, hole, depth - chance.randint(1, 2)) for hole in holes]
    return flow.format(*(part[0] for part in parts)), spark.format(*(part[1] for part in parts))


def main(seed: int, count: int) -> None:
    session = (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.legacy.timeParserPolicy", "LEGACY")
        .getOrCreate()
    )
    rows = list(zip(*(values for *_, values in COLUMNS), strict=True))
    texts = session.createDataFrame(rows, ", ".join(f"{name} string" for name, *_ in COLUMNS))
    table = texts.selectExpr(*(f"cast({name} as {kind}) {name}" for name, _, kind, _ in COLUMNS))
    chance = random.Random(seed)
    cases = dict(
        expression(chance, chance.choice(list(FORMS)), chance.randint(1, 3)) for _ in range(count)
    )
    answers = table.selectExpr(*(f"cast({spark} as string)" for spark in cases.values())).collect()
    columns = ", ".join(f"{name} as {kind}" for name, kind, *_ in COLUMNS)
    print(json.dumps({"columns": columns, "rows": rows}, ensure_ascii=False))
    for position, flow in enumerate(cases):
        print(json.dumps([flow, [row[position] for row in answers]], ensure_ascii=False))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
