"""`admin token` and `admin user`, and what one user sees of another's sweep."""

import re
import stat

import pytest
from harness import Results


def tokens(cluster):
    return cluster.admin.json("admin", "token", "list")["tokens"]


def test_a_token_goes_only_to_a_new_private_file_and_works_until_revoked(cluster, tmp_path):
    file = tmp_path / "ada.token"
    done = cluster.admin("admin", "token", "add", "ada", "--role", "viewer", "-o", file, umask=0)
    token = tokens(cluster)[-1]
    listing = cluster.admin("admin", "token", "list").stdout

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert file.read_text().strip() not in done.stdout + done.stderr + listing
    assert (token["user"], token["role"]) == ("ada", "ROLE_VIEWER")
    assert re.search(rf"^{token['id']} +ada +viewer", listing, re.M)

    ada = cluster.client(file)
    ada("list")
    ada("admin", "token", "list", status=1)
    cluster.admin("admin", "token", "revoke", token["id"])
    assert "token" in ada("list", status=1).stderr
    assert "revoke_time" in tokens(cluster)[-1]


def test_a_token_may_go_to_stdout(cluster, tmp_path):
    secret = cluster.admin("admin", "token", "add", "bo", "--role", "user", "--output", "-").stdout
    (tmp_path / "token").touch(0o600)
    (tmp_path / "token").write_text(secret)
    assert re.fullmatch(r"erode_[0-9a-f]{64}\n", secret)
    cluster.client(tmp_path / "token")("list")


def test_a_token_that_cannot_be_delivered_is_not_left_working(cluster, tmp_path):
    add = ["admin", "token", "add", "--role", "user", "--output"]
    before = tokens(cluster)
    (tmp_path / "mine").write_text("notes")

    assert "never overwritten" in cluster.admin(*add, tmp_path / "mine", "cy", status=2).stderr
    cluster.admin(*add, tmp_path / "no/folder", "cy", status=2)
    cluster.admin(*add, tmp_path / "new", "no spaces allowed", status=2)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine", "notes")]
    assert tokens(cluster) == before

    with open("/dev/full", "w") as full:  # noqa: PTH123
        cluster.admin(*add, "-", "cy", stdout=full, status=1)
    assert "revoke_time" in tokens(cluster)[-1]


def test_roots_and_shares_are_set_and_listed(cluster, spec):
    name = (user := cluster.user(roots=[])).name
    assert "data root" in user("submit", user.write(spec), status=2).stderr

    set_user = ["admin", "user", "set", name]
    cluster.admin(*set_user, "--add-root", "/a, b", "--add-root", "/c", "--share", 2.5)
    assert re.search(r"2\.5 +/a, b\n", cluster.admin(*set_user, "--remove-root", "/c").stdout)
    users = cluster.admin.json("admin", "user", "list")["users"]
    assert {"name": name, "data_roots": ["/a, b"], "share": 2.5} in users
    assert re.search(rf"^{name} +2\.5", cluster.admin("admin", "user", "list").stdout, re.M)


@pytest.mark.parametrize("words", [["token", "list"], ["user", "set", "ada", "--share", 2]])
def test_accounts_need_a_cluster(erode, words):
    assert "set ERODE_SERVER" in erode("admin", *words, status=2).stderr


def test_a_coordinator_of_another_authority_is_explained(cluster, erode):
    erode("admin", "init", "other")
    stranger = cluster.client(cluster.admin.token_file)
    stranger.environment["ERODE_CA_FILE"] = str(erode.folder / "other/ca.pem")
    assert "the authority in ERODE_CA_FILE" in stranger("list", status=1).stderr


def test_others_get_the_metrics_alone_and_admins_everything(cluster, user, spec):
    prompts = user.folder / "prompts.txt"
    prompts.write_text("What the patient said\n")
    spec["evaluate"].append({"generation": {"prompts": prompts, "max_new_tokens": 3}})
    own = user.sweep(spec, "--workers", 1)
    sweep = own.sweep["id"]
    viewer = cluster.user(role="viewer", roots=[])

    assert "metrics alone" in viewer("export", sweep, "--output", "out").stderr
    seen = Results(viewer.folder / "out")
    assert {path.name for path in seen.folder.iterdir()} == {"metrics.csv", "sweep.json"}
    assert seen.metrics == own.metrics
    shown = viewer("show", sweep).stdout
    assert f"owner {user.name}" in shown and "metrics alone" in shown and "perplexity" in shown
    assert re.search(rf"^{sweep} +sweep +{user.name} ", viewer("list").stdout, re.M)
    for words in (["transcripts", sweep], ["extend", sweep, "--set", "grid.seeds=3"]):
        assert f"belongs to {user.name}; only its owner" in viewer(*words, status=1).stderr
    assert cluster.admin.export(sweep).transcripts() == own.transcripts() != []
