"""How the dashboard's files are served. tests/web drives them in a browser."""

import posixpath
import re

from harness import Client

TYPES = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}


def test_every_file_that_the_page_needs_is_served(daemon):
    page = daemon.get("/")
    assert page.headers.get_content_type() == "text/html"
    wanted = re.findall(r'(?:src|href)="([^#"][^"]*)"', page.body.decode())
    for name in wanted:
        reply = daemon.get(f"/{name}")
        assert reply.status == 200, name
        assert reply.headers.get_content_type() == TYPES[name.rpartition(".")[2]]
        for imported in re.findall(r' from "(\.[^"]+)";', reply.body.decode()):
            found = posixpath.normpath(posixpath.join(posixpath.dirname(name), imported))
            if found not in wanted:
                wanted.append(found)
    assert {"web/chart.min.js", "web/pictures/terms.js"} < set(wanted)
    assert b"Chart.js Contributors" in daemon.get("/web/chart-licence.txt").body


def test_the_page_may_reach_only_the_daemon(daemon):
    (policy,) = daemon.get("/").headers.get_all("Content-Security-Policy")
    sources = dict(rule.split(" ", 1) for rule in policy.split("; "))
    assert sources.pop("require-trusted-types-for") == "'script'"
    assert sources["default-src"] == "'none'"
    assert set(sources.values()) == {"'none'", "'self'"}


def test_a_file_is_sent_again_only_if_it_has_changed(daemon):
    tag = daemon.get("/web/main.js").headers["ETag"]
    same = daemon.get("/web/main.js", headers={"If-None-Match": tag})
    assert (same.status, same.body) == (304, b"")
    assert daemon.get("/web/lib/dom.js", headers={"If-None-Match": tag}).status == 200


def test_other_names_are_not_found(daemon):
    for name in ["absent.js", "lib", "..%2Fweb.c", "lib/..%2Fmain.js", "x" * 1000]:
        daemon.get(f"/web/{name}").error(404, "not_found")


def test_access_says_what_a_token_may_do(daemon, launch, tmp_path):
    assert daemon.get("/access").json() == {"access": "full", "needs_token": False}
    (tmp_path / "tokens").write_text("writer-0123456789abcdef\nreader-0123456789abcdef read\n")
    guarded = launch("--token-file", str(tmp_path / "tokens"))
    for name, access in [("writer", "full"), ("reader", "read"), ("other", "none"), ("", "none")]:
        client = Client(guarded.address, name and f"{name}-0123456789abcdef")
        assert client.get("/access").json() == {"access": access, "needs_token": True}
        assert client.get("/").status == client.get("/web/main.js").status == 200
