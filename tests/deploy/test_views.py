"""The SQL views, read as the read-only role, against exports and exact arithmetic."""

import base64
import math
import os
import random
import re
import statistics
import sys
from collections import defaultdict

import psycopg
import pytest
from deployment import ROOT
from scripted_worker import metric

VIEWS = {"sweeps", "runs", "metrics", "dose_response", "geometry", "nightly", "drift"}
VIEWS |= {"class_geometry"}
POINT = ("model", "method", "layers", "sigma", "fraction", "evaluation", "scope", "metric")


def rows_of(lab, view, sweep):
    return lab.read(f"SELECT * FROM science.{view} WHERE sweep_id = %s", [sweep])


def typed(row, name):
    """A cell of an export, as the views give it."""
    kind = {"sigma": float, "fraction": float, "seed": int}.get(name, str)
    return kind(row[name]) if row[name] or name == "scope" else None


def values_by_point(export):
    points = defaultdict(list)
    for row in export.metrics:
        points[tuple(typed(row, name) for name in POINT)].append(float(row["value"]))
    return points


def by_point(rows):
    points = {tuple(row[name] for name in POINT): row for row in rows}
    assert len(points) == len(rows)
    return points


def one_value(value, undefined="", **axes):
    damage = {"undefined_reason": undefined}
    return axes, {"damage": damage, "score": {"metrics": [metric("score", value)]}}


def test_metrics_are_those_of_the_export(lab):
    names = (*POINT, "seed")
    rows = rows_of(lab, "metrics", lab.sweep.sweep["id"])
    assert len(rows) == len(lab.sweep.metrics)
    assert {(row["run_id"], *map(row.get, names)): row["value"] for row in rows} == {
        (int(row["run"]), *(typed(row, name) for name in names)): float(row["value"])
        for row in lab.sweep.metrics
    }
    [sweep] = rows_of(lab, "sweeps", lab.sweep.sweep["id"])
    assert (sweep["name"], sweep["owner"]) == ('it\'s a "sweep"', "night-owl")
    assert (sweep["state"], sweep["runs"], sweep["runs_done"]) == ("succeeded", 17, 17)


def test_dose_response_is_the_mean_over_seeds(lab):
    expected = values_by_point(lab.sweep)
    points = by_point(rows_of(lab, "dose_response", lab.sweep.sweep["id"]))
    assert points.keys() == expected.keys()
    for point, values in expected.items():
        assert points[point]["runs"] == len(values)
        assert points[point]["mean"] == pytest.approx(statistics.mean(values), rel=1e-14, abs=0)
        sd = pytest.approx(statistics.stdev(values), rel=1e-9, abs=0) if len(values) > 1 else None
        assert points[point]["sd"] == sd


def test_nights_and_their_drift(lab):
    before, after = (values_by_point(lab.user.export(night)) for night in lab.nights)
    assert {row["sweep_id"] for row in lab.read("SELECT * FROM science.nightly")} == {*lab.nights}
    nightly = by_point(rows_of(lab, "nightly", lab.nights[1]))
    points = {(str(row["axes"]), row["metric"]): point for point, row in nightly.items()}
    drifts = [row for row in rows_of(lab, "drift", lab.nights[1]) if row["metric"] == "perplexity"]
    assert len(drifts) == 9 and any(row["change"] != 0 for row in drifts)
    for row in drifts:
        point = points[str(row["axes"]), "perplexity"]
        old, new = statistics.mean(before[point]), statistics.mean(after[point])
        assert nightly[point]["mean"] == pytest.approx(new)
        assert row["relative_change"] == pytest.approx((new - old) / old, abs=1e-12)


def mean_of(rows, column):
    values = [float(row[column]) for row in rows if row[column] not in ("", "nan")]
    return pytest.approx(statistics.mean(values), rel=1e-12) if values else None


def test_geometry_has_the_means_floors_and_reasons_of_each_layer(lab):
    rows = rows_of(lab, "geometry", lab.geometry.sweep["id"])
    assert len(rows) == 3 * 4
    for row in rows:
        assert (row["evaluation"], row["layer"]) == ("shape", f"transformer.h.{row['depth']}")
        where = {"sigma": row["sigma"] or "", "scope": row["layer"]}
        for name in ["capacity", "radius", "dimension", "center_correlation", "rank", "cka", "rsa"]:
            exported = lab.geometry.table("metrics", metric=name, **where)
            assert row[name] == mean_of(exported, "value")
            assert row.get(f"{name}_floor") == mean_of(exported, "floor")
        spoilt = row["sigma"] == 1e30 and row["depth"] >= 2
        assert (row["runs"], row["undefined"]) == ((0, 2) if spoilt else (len(exported), 0))
        assert row["undefined_reason"] == (exported[0]["undefined"] if spoilt else None)


def test_class_geometry_has_the_means_of_each_class(lab):
    rows = rows_of(lab, "class_geometry", lab.geometry.sweep["id"])
    assert len(rows) == 2 * (3 * 4 - 2) and {row["class"] for row in rows} == {"a/bad", "a/good"}
    for row in rows:
        where = {"sigma": row["sigma"] or "", "scope": f"{row['layer']}/{row['class']}"}
        for name in ["capacity", "radius", "dimension"]:
            exported = lab.geometry.table("metrics", metric=f"class_{name}", **where)
            assert row[name] == mean_of(exported, "value")


def test_layers_keep_their_order_in_each_geometry(lab):
    layers = {"geometry": ["input", "9", "10"], "late": ["10"]}
    results = {
        name: {"metrics": [metric("capacity", 1, scope=layer) for layer in scopes]}
        for name, scopes in layers.items()
    }
    results["other"] = {"metrics": [metric("rank", 1, scope="9")]}
    rows = rows_of(lab, "geometry", lab.script([({}, results)]))
    assert len(rows) == 4
    assert all(row["layer"] == layers[row["evaluation"]][row["depth"]] for row in rows)


@pytest.mark.parametrize("view", ["runs", "metrics", "dose_response"])
def test_the_axes_of_retraining_are_columns(lab, view):
    rows = rows_of(lab, view, lab.courses)
    assert len(rows) == 41
    for row in rows:
        for name, kind in [("retraining", str), ("retrain_size", int), ("phase", str)]:
            assert row[name] == (kind(row["axes"][name]) if row["step"] else None)


def test_any_doubles_can_be_averaged(lab):
    most, least = sys.float_info.max, 5e-324
    groups = [[most, most], [most, -most], [least, 0, 0], [least, least], [1e200, 1], [math.nan]]
    groups += [[1e9 + 0.25, 1e9 + 0.5], [math.inf, -math.inf, 2]]
    draw = random.Random(1)
    wild = [math.nan, math.inf, -math.inf, 0, most, least]
    for _ in range(40):
        values = [draw.uniform(-1, 1) * 10.0 ** draw.randint(-320, 308) for _ in range(3)]
        groups.append(draw.sample(values + wild, draw.randint(1, 5)))
    runs = [
        one_value(value, step=str(step), seed=str(seed))
        for step, values in enumerate(groups)
        for seed, value in enumerate(values)
    ]
    rows = rows_of(lab, "dose_response", lab.script(runs))
    assert len(rows) == len(groups)
    for row in rows:
        finite = [float(value) for value in groups[row["step"]] if math.isfinite(value)]
        assert (row["runs"], row["non_finite"]) == (
            len(finite),
            len(groups[row["step"]]) - len(finite),
        )
        mean = pytest.approx(statistics.mean(finite), rel=1e-12, abs=least) if finite else None
        assert row["mean"] == mean
        try:
            sd = statistics.stdev(finite) if len(finite) > 1 else None
        except OverflowError:
            sd = math.inf
        assert row["sd"] == (sd and pytest.approx(sd, rel=1e-12, abs=least))


def test_drift_takes_any_doubles(lab):
    most = sys.float_info.max
    cases = [(-most, most, math.inf, 2), (5e-324, 1, 1, math.inf), (0, 1, 1, None)]
    cases += [(1, math.inf, math.inf, math.inf), (math.inf, math.inf, math.nan, math.nan)]
    with lab.cluster.postgres.connect() as owner, owner.transaction(force_rollback=True):
        for old, new, *expected in cases:
            owner.execute("UPDATE drift SET previous_value = %s, value = %s", [old, new])
            row = owner.execute("SELECT change, relative_change FROM science.drift").fetchone()
            assert list(row) == pytest.approx(expected, nan_ok=True)


def test_means_leave_out_undefined_and_failed_runs(lab):
    runs = [one_value(1, seed="1"), one_value(3, seed="2"), one_value(100, "rounded", seed="3")]
    sweep = lab.script([*runs, ({"seed": "4"}, "it broke")])
    [row] = rows_of(lab, "dose_response", sweep)
    assert (row["mean"], row["runs"], row["undefined"], row["non_finite"]) == (2, 2, 1, 0)
    assert {
        row["seed"]: (row["state"], row["undefined"]) for row in rows_of(lab, "runs", sweep)
    } == {
        1: ("done", False),
        2: ("done", False),
        3: ("done", True),
        4: ("failed", False),
    }


def test_dry_runs_are_left_out(lab):
    lab.user("run", lab.user.write(lab.spec), "--dry-run")
    [(sweep,)] = lab.cluster.postgres.query("SELECT id FROM sweeps WHERE dry_run")
    assert [view for view in VIEWS if rows_of(lab, view, sweep)] == []


def test_an_axis_that_is_no_number_breaks_nothing(lab):
    cases = {"1e-05": 1e-5, "1e+20": 1e20, "1e999": math.inf, "1e-999": 0, "1e99999": None}
    cases |= {"": None, "x": None, "1\n": None, "٣": None, "9" * 30: 1e30}
    sweep = lab.script([one_value(1, sigma=text, seed=text) for text in cases])
    rows = rows_of(lab, "metrics", sweep)
    assert {row["axes"]["sigma"]: row["sigma"] for row in rows} == cases
    assert {row["seed"] for row in rows} == {None}


@pytest.fixture(scope="module")
def private(lab):
    """A sweep in which all that must be withheld says "secret" or 777777."""
    fields = {"scope": "secret", "floor": 777777, "undefined_reason": "secret", "personal": True}
    personal = [metric("secret", 777777, **fields)] * 2000
    table = {"name": "secret", "columns": [{"texts": [base64.b64encode(b"secret").decode()]}]}
    result = {"metrics": [metric("open", 1, scope="1"), *personal], "tables": [table]}
    runs = [({"seed": "1"}, {"geometry": result}), ({"seed": "2"}, "a secret error")]
    runs.append(({"seed": "3"}, {"geometry": {"undefined_reason": "a secret reason"}}))
    return lab.script(
        runs, evaluate=[{"battery": {"items": "builtin:iq", "template": "secret {prompt}"}}]
    )


def test_the_views_hold_nothing_private(lab, private):
    [(stored,)] = lab.cluster.postgres.query("SELECT count(*) FROM metrics WHERE personal")
    assert stored == 2000
    assert [row["metric"] for row in rows_of(lab, "metrics", private)] == ["open"]
    digests = [digest for (digest,) in lab.cluster.postgres.query("SELECT digest FROM tokens")]
    for view in VIEWS:
        text = str(lab.read(f"SELECT v::text FROM science.{view} v"))
        assert [word for word in ["secret", b"secret".hex(), *digests] if word in text] == []
    assert lab.read("SELECT FROM science.metrics WHERE 777777 IN (value, floor)") == []


def test_a_predicate_never_meets_a_personal_metric(lab, private):
    where = f"FROM science.metrics WHERE sweep_id = {private} AND"
    # Either would fail on a personal row, and the first would quote it.
    assert len(lab.read(f"SELECT scope {where} scope::integer = 1")) == 1
    assert len(lab.read(f"SELECT scope {where} 1 / (value - 777777) < 0")) == 1

    lab.cluster.postgres.query("ANALYZE metrics")
    for right, wrong in [
        ("scope = 'secret'", "scope = 'public'"),
        ("value = 777777", "value = 888888"),
    ]:
        plans = [lab.read(f"EXPLAIN SELECT {where} {guess}") for guess in (right, wrong)]
        estimates = [re.findall(r"rows=\d+", str(plan)) for plan in plans]
        assert estimates[0] == estimates[1] != []


def test_the_reader_can_read_the_views_and_do_nothing_else(lab):
    relations = lab.cluster.postgres.query(
        """SELECT relnamespace::regnamespace::text, relname,
                  has_any_column_privilege('erode_reader', oid, 'SELECT'),
                  has_table_privilege('erode_reader', oid, 'INSERT, UPDATE, DELETE, TRUNCATE')
           FROM pg_class WHERE relowner = 'erode'::regrole AND relkind IN ('r', 'v', 'S')"""
    )
    assert {(schema, name) for schema, name, reads, _ in relations if reads} == {
        ("science", view) for view in VIEWS
    }
    assert not any(writes for *_, writes in relations)

    refused = [f"TABLE public.{name}" for schema, name, *_ in relations if schema == "public"]
    assert {"TABLE public.results", "TABLE public.blob_chunks", "TABLE public.tokens"} < {*refused}
    refused += [f"CREATE TABLE {schema}.mine ()" for schema in ("science", "public", "pg_temp")]
    refused += [
        "CREATE SCHEMA mine",
        "SET ROLE erode",
        "DROP VIEW science.drift",
        "TABLE pg_authid",
    ]
    refused += ["SELECT lo_create(0)", "SELECT pg_advisory_lock(1)"]
    for statement in refused:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            lab.read(statement)
    assert lab.read("SELECT FROM pg_stats WHERE schemaname = 'public'") == []


def test_setting_up_again_changes_only_the_passwords_given(lab):
    postgres = lab.cluster.postgres
    password = "it's \\ a :'password'"
    postgres.set_up(reader=password)
    with postgres.connect(user="erode_reader", password=password) as reader:
        assert reader.execute("TABLE sweeps").rowcount > 0
    postgres.set_up(reader=postgres.password)
    powers = "SELECT rolsuper OR rolcreaterole OR rolcreatedb FROM pg_roles WHERE rolname = user"
    assert postgres.query(powers) == [(False,)]
    assert password not in postgres.logged()


def test_every_column_is_documented(lab):
    page = (ROOT / "docs/monitoring.md").read_text()
    columns = lab.read("SELECT * FROM information_schema.columns WHERE table_schema = 'science'")
    names = {row[key] for row in columns for key in ("table_name", "column_name")}
    assert names > VIEWS and [name for name in names if f"`{name}`" not in page] == []


FILL = """
    SET LOCAL session_replication_role = replica;
    CREATE TEMPORARY TABLE ids AS SELECT 1000000 + i AS id FROM generate_series(1, {}) i;
    INSERT INTO sweeps (id, owner, name, spec, digest, reuse, dry_run) OVERRIDING SYSTEM VALUE
    VALUES (-1, 'local', '', '', '', true, false);
    INSERT INTO tasks (id, sweep_id, kind, state) SELECT id, -1, 'run', 'done' FROM ids;
    INSERT INTO results (id, owner, key, undefined_reason, tables)
    SELECT id, 'local', id, '', '' FROM ids;
    INSERT INTO task_results SELECT id, 0, id FROM ids;
    INSERT INTO metrics SELECT id, 0, '', 'perplexity', id, 0, NULL, true FROM ids;
    -- As with a million runs, the planner's sample then holds nothing but the large sweep.
    ALTER TABLE tasks ALTER sweep_id SET (n_distinct = 1);
    SET LOCAL default_statistics_target = 1;
    ANALYZE tasks, results, task_results, metrics;
    SET LOCAL ROLE erode_reader"""


def test_reading_one_sweep_passes_over_the_others(lab):
    stored = int(os.environ.get("ERODE_STORED_RUNS", "30000"))
    with (
        lab.cluster.postgres.connect(user="postgres") as root,
        root.transaction(force_rollback=True),
    ):
        root.execute(FILL.format(stored))
        for view in sorted(VIEWS):
            for where in (f"sweep_id = {lab.nights[1]}", "schedule = 'nightly'"):
                if view.endswith("geometry") and "schedule" in where:
                    continue
                query = f"EXPLAIN ANALYZE SELECT * FROM science.{view} WHERE {where}"
                plan = "\n".join(line for (line,) in root.execute(query))
                print(view, where, re.findall(r"\w+ Time: [\d.]+ ms", plan))
                rows = re.findall(r"(?:actual \S+ rows=|Rows Removed by [\w ]+: )(\d+)", plan)
                assert max(map(int, rows)) < 3000, plan
