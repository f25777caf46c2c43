"""The commands of docs/cluster.md, as they are written."""

import json
import shlex

from deployment import documented, shell


def test_a_lab_is_set_up_from_one_page(rehearsal, tmp_path, gpt2, spec):
    paths = {"/data/models": gpt2}
    password = rehearsal.postgres.password
    variables = rehearsal.postgres.environment | {"PATH": rehearsal.path, "HOME": str(tmp_path)}
    variables = {name: value for name, value in variables.items() if "ERODE_" not in name}
    variables |= {"ERODE_DATABASE_PASSWORD": password, "ERODE_READER_PASSWORD": password}

    def block(marker):
        return rehearsal.localise(documented("cluster.md", marker), paths).splitlines()

    def start(*lines):
        script = "\n".join(
            [f"cd {shlex.quote(str(tmp_path))}", *lines[:-1], f"exec env {lines[-1]}"]
        )
        rehearsal.prepare(["bash", "-ec", script], {"PGPASSWORD": password}, paths).start()

    *preparing, coordinator = block("admin init")
    shell("\n".join(preparing), tmp_path, variables)
    start(coordinator)
    administering = block("admin token add")
    shell("\n".join(administering), tmp_path, variables)
    start(administering[0], *block("erode-worker"))

    (tmp_path / "sweep.yaml").write_text(json.dumps(spec))
    done = shell("\n".join([administering[0], *block("erode run")]), tmp_path, variables)
    assert "succeeded" in done.stdout
    assert "5/5 runs" in done.stdout
