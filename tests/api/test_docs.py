"""Runs the shell commands of the README and the docs. docs/development.md gives the rule."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import zipfile
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import pytest
from harness import BINARY, ROOT, Daemon
from table_files import to_json_lines, to_xlsx, to_zstd, zipped
from tables import QUICK, bands, to_csv, without

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
SHELL = Path(__file__).with_name("doc_shell.sh")


def blocks(page):
    """Each fenced block, as the words after its fence and its text."""
    found = re.findall(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", page, re.MULTILINE)
    return [(kind.strip(), textwrap.dedent(text)) for _, kind, text in found]


def commands(page, kind="sh"):
    return "".join(text for found, text in blocks(page) if found == kind)


def payments(count, seed):
    return [
        {"id": f"p{seed}-{index}", "notes": "none", **row}
        | {"class": "fraud" if row["x"] > 0.3 else "ok"}
        for index, row in enumerate(bands(count, seed))
    ]


def sales_workbook(rows):
    with zipfile.ZipFile(BytesIO(to_xlsx(rows))) as book:
        parts = {name: book.read(name).replace(b'"Data"', b'"2024"') for name in book.namelist()}
    return zipped(parts)


def sample_files():
    sales = [{"amount": row["x"], "churned": row["class"]} for row in payments(60, 4)]
    return {
        "train.csv": to_csv(payments(100, 1)),
        "test.csv": to_csv(payments(30, 2)),
        "new.csv": to_csv(without(payments(5, 3), "class")),
        "sales.csv": b"zip;amount\n01067;1,5\n80331;2,25\n",
        "sales.xlsx": sales_workbook(sales),
        "events.jsonl.zst": to_zstd(to_json_lines(sales)),
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a page's commands in a copy of one folder, and returns what they printed."""
    original = tmp_path_factory.mktemp("docs")
    files = sample_files()
    for name, content in files.items():
        (original / name).write_bytes(content)
    for name in ["backups", "etc", "srv", "var/lib"]:
        (original / name).mkdir(parents=True)
    certify = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=server -keyout key.pem"
    subprocess.run([*certify.split(), "-out", "cert.pem"], cwd=original, check=True)
    with Daemon(original) as daemon:
        dataset = daemon.upload(files["train.csv"])
        job = daemon.train(
            dataset=dataset, target="class", ignore=["id", "notes"], params=QUICK["boosted"]
        )
    ids = {"DATASET": dataset, "JOB": job["id"], "MODEL": job["result"]["model"]}

    def run_page(page):
        folder = tmp_path_factory.mktemp("page")
        shutil.copytree(original, folder, dirs_exist_ok=True)
        script = commands(page)
        output, errors = execute(in_scratch_folder(script, ids), folder)
        refusals = re.findall(r"^answered ([^123]\d\d) ", errors, re.MULTILINE)
        expected = re.findall(r"# ([45]\d\d)\b", script)
        assert refusals == expected, f"a request was refused:\n{output[-3000:]}\n{errors[-3000:]}"
        assert "null" not in output.splitlines(), f"jq found no such field:\n{output[-3000:]}"
        with Daemon(folder) as daemon:
            failed = daemon.get("/jobs", state="failed").json()["items"]
        assert not failed, f"a job failed: {failed[0]['error']}"
        return output

    return run_page


def in_scratch_folder(script, ids):
    """The script with real ids, and with the server's paths moved under the current folder."""
    for name, value in ids.items():
        script = script.replace(f"/{name.lower()}s/ID", f"/{name.lower()}s/{value}")
        script = re.sub(rf"(?<![\w${{]){name}\b(?!=)", value, script)
    script = re.sub(r"/var/lib/evolvd(?![\w-])", "data", script)
    script = re.sub(r"(?<![\w./}$)])/(backups|etc|opt|srv|tmp|usr|var)/", r"./\1/", script)
    script = re.sub(r"\bbuild/evolvd\b", "evolvd", script)
    return re.sub(r"(\bevolvd serve\b(?:.|\\\n)*?) &(?= |$)", r"\1", script, flags=re.MULTILINE)


def execute(script, folder):
    (folder / ".commands").write_text(f"{SHELL.read_text()}\n{script}")
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "EVOLVD_BINARY": str(BINARY),
        "EVOLVD_DATA_DIR": str(folder / "data"),
        "CURL_HOME": str(folder),
    }
    # Files rather than pipes, which a command left in the background would hold open.
    paths = [folder / ".output", folder / ".errors"]
    with paths[0].open("wb") as stdout, paths[1].open("wb") as stderr:
        shell = subprocess.Popen(
            ["bash", ".commands"],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        status = shell.wait(600)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    output, errors = (path.read_text(errors="replace") for path in paths)
    assert status == 0, f"a command failed:\n{output[-3000:]}\n{errors[-3000:]}"
    return output, errors


@pytest.mark.parametrize(
    "name", sorted(name for name in PAGES if commands(PAGES[name]) and name != "tutorial.md")
)
def test_the_commands_of_a_page_work(run, name):
    run(PAGES[name])


def test_the_tutorial_gives_what_it_promises(run):
    output = run(PAGES["tutorial.md"])
    assert float(re.search(r'"test_accuracy": ([\d.]+)', output)[1]) > 0.9
    assert re.search(r"^A,no,.*\nB,yes,", output.replace("\r", ""), re.MULTILINE)
    assert float(re.search(r'"tpr": ([\d.]+)', output)[1]) > 0.9


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("curl -s localhost:8080/no-such-route | cat", "refused"),
        ("curl localhost:8080/healthz    # 404", "refused"),
        ("curl localhost:8080/models/MODEL | jq .no_such_field", "no such field"),
        ("evolvd serve --no-such-flag 1 &", "command failed"),
        ("sudo true", "sh skip"),
    ],
)
def test_a_rotten_command_is_noticed(run, command, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run(f"```sh\n{command}\n```\n")


@pytest.mark.parametrize("name", sorted(PAGES))
def test_the_blocks_that_are_not_run_are_well_formed(name):
    for kind, text in blocks(PAGES[name]):
        assert kind not in {"bash", "console", "shell"}, "commands go in an sh block"
        assert kind in {"sh", "sh skip"} or not kind.startswith("sh")
        if kind == "json":
            json.loads(text)
    skipped = commands(PAGES[name], "sh skip")
    subprocess.run(["bash", "-n"], input=skipped, text=True, check=True)
    if (ROOT / "CMakeLists.txt").exists():  # a bundle has the docs without the scripts
        for path in re.findall(r"(?<![\w/.-])(?:deploy|tests|\.ci)/[\w/.-]*\w", skipped):
            assert (ROOT / path).exists(), path
