"""Optuna's grid on PostgreSQL, with an objective that costs nothing. Usage: URL POINTS."""

import json
import sys
import time

import optuna


def objective(trial: optuna.Trial) -> float:
    return float(trial.suggest_int("sigma", 0, 10**6) * 10 + trial.suggest_int("seed", 0, 9))


def main() -> None:
    url, points = sys.argv[1], int(sys.argv[2])
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    grid = optuna.samplers.GridSampler({"sigma": range(points // 10), "seed": range(10)})
    study = optuna.create_study(storage=url, sampler=grid)
    start = time.perf_counter()
    study.optimize(objective)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "values": sorted(each.value for each in study.trials)}))


main()
