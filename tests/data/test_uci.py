"""The real ucimlrepo, against a server on the loopback interface."""

import json
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from pspunn import InputError
from pspunn.data.embedded import load_embedded
from pspunn.data.uci import fetch_uci
from pspunn.study.plan import fit_task, load_study, planned_runs

API, TABLE = "/api?id=53", "/data.csv"
CSV = "id,size,colour,note,kind,age\n1,0.1,red,x,a,3\n2,,,y,b,4\n"
ROLES = {"id": "ID", "size": "Feature", "colour": "Feature", "note": "Other", "kind": "Target"}
STALL, CUT_SHORT = object(), object()


def metadata(address, roles=ROLES, **types):
    variables = [{"name": n, "role": role, "type": types.get(n)} for n, role in roles.items()]
    fields = {"name": "Plants", "data_url": address, "additional_info": None, "intro_paper": None}
    return json.dumps({"status": 200, "data": {**fields, "variables": variables}})


@pytest.fixture(autouse=True)
def uci(monkeypatch, tmp_path):
    state, finished = SimpleNamespace(requests=[]), Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            reply = state.replies[self.path]
            if reply is STALL:
                finished.wait()
            elif isinstance(reply, int):
                self.send_error(reply)
            else:
                body = (CSV if reply is CUT_SHORT else reply).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body) + 9 * (reply is CUT_SHORT)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        root = f"http://127.0.0.1:{server.server_port}"
        state.table_address = root + TABLE
        state.replies = {API: metadata(state.table_address), TABLE: CSV}
        monkeypatch.setattr("ucimlrepo.fetch.API_BASE_URL", f"{root}/api")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("PSPUNN_CACHE", str(tmp_path / "cache"))
        Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield state
        finished.set()
        server.shutdown()


def test_a_table_is_downloaded_once(uci):
    for table in (fetch_uci(np.int64(53)), fetch_uci(53)):
        assert table.name == "Plants"
        expected = pd.DataFrame({"size": [0.1, np.nan], "colour": ["red", np.nan]})
        pd.testing.assert_frame_equal(table.features, expected, check_exact=True)
        assert table.targets.to_dict("list") == {"kind": ["a", "b"]}
    assert uci.requests == [API, TABLE]


def test_there_may_be_no_target_or_several(uci, tmp_path):
    uci.replies[API] = metadata(uci.table_address, {"size": "Feature"})
    assert fetch_uci(53).targets is None
    (tmp_path / "cache/uci/53.json").unlink()
    uci.replies[API] = metadata(uci.table_address, ROLES | {"age": "Target"})
    assert list(fetch_uci(53).targets) == ["kind", "age"]


def test_an_experiment_runs_ucis_iris_beside_the_embedded_one(uci, tmp_path):
    X, y = load_embedded("iris")
    uci.replies[TABLE] = X.assign(kind=y, leak=y).to_csv(index_label="id")
    roles = {"id": "ID", **dict.fromkeys(X, "Feature"), "kind": "Target", "leak": "Target"}
    uci.replies[API] = metadata(uci.table_address, roles).replace("Plants", "Iris")

    def study_of(entry):
        path = tmp_path / "spec.toml"
        method = '{ estimator = "sklearn.naive_bayes.GaussianNB" }'
        path.write_text(f'datasets = ["iris", {entry}]\nmethods = [{method}]')
        return load_study(path)

    with pytest.raises(InputError, match=r"set 'target'\. Choose from 'kind', 'leak'\."):
        study_of("{ uci = 53 }")
    with pytest.raises(InputError, match="Did you mean 'kind'"):
        study_of('{ uci = 53, target = "knd" }')
    study = study_of('{ uci = 53, target = "kind" }')
    embedded, fetched = study.datasets
    assert uci.requests == [API, TABLE]
    assert (embedded.summary.label, fetched.summary.label) == ("Iris (iris)", "Iris (uci-53)")
    assert fetched.rows.X.equals(embedded.rows.X)  # neither the ID nor the other target is in it
    assert (fetched.rows.y == embedded.rows.y).all()
    task = fit_task(study, planned_runs(study)[-1], {})
    assert task.dataset is fetched
    assert task.work.run(fetched.rows).measurements["test_score"] > 0.85


def test_ucis_types_are_believed(uci, tmp_path):
    rows = (f"{i % 3},{i % 4},{20240101 + i},{i % 2 + 1}\n" for i in range(12))
    uci.replies[TABLE] = "zone,count,start,y\n" + "".join(rows)
    roles = {**dict.fromkeys(["zone", "count", "start"], "Feature"), "y": "Target"}
    types = {"zone": "Categorical", "count": "Integer", "start": "Date", "y": "Continuous"}
    uci.replies[API] = metadata(uci.table_address, roles, **types)
    (tmp_path / "spec.toml").write_text('datasets = [{ uci = 53 }]\nmethods = ["product-unit"]')
    (dataset,) = load_study(tmp_path / "spec.toml").datasets
    assert dataset.rows.X.dtypes.astype(str).to_dict() == {"zone": "category", "count": "float64"}
    assert dataset.summary.task == "regression"


def test_a_copy_cached_without_types_serves_until_it_can_be_renewed(uci, tmp_path):
    (tmp_path / "cache/uci").mkdir(parents=True)
    old = '{"name": "Old", "features": {"size": [1]}, "targets": null}'
    (tmp_path / "cache/uci/53.json").write_text(old)
    working, uci.replies[API] = uci.replies[API], 503
    with pytest.warns(UserWarning, match="without UCI's types"):
        assert fetch_uci(53).name == "Old"
    uci.replies[API] = working
    assert fetch_uci(53).name == "Plants"


def test_a_label_that_pandas_takes_for_a_gap_arrives_as_one(uci):
    uci.replies[TABLE] = CSV.replace("red", "None").replace(",a,", ",NA,")
    table = fetch_uci(53)
    assert table.features["colour"].isna().all()
    assert table.targets["kind"].isna().tolist() == [True, False]


@pytest.mark.parametrize("damage", ['{"name": "Pla', "[]", "{}"])
def test_a_damaged_cache_is_replaced(uci, tmp_path, damage):
    fetch_uci(53)
    (tmp_path / "cache/uci/53.json").write_text(damage)
    assert fetch_uci(53).name == fetch_uci(53).name == "Plants"
    assert len(uci.requests) == 4


def test_a_cache_that_cannot_be_written_only_warns(tmp_path):
    (tmp_path / "cache").write_text("a file, not a folder")
    with pytest.warns(UserWarning, match="PSPUNN_CACHE"):
        assert len(fetch_uci(53).features) == 2


@pytest.mark.parametrize("request_path", [API, TABLE])
def test_the_timeout_covers_both_requests(uci, request_path):
    uci.replies[request_path] = STALL
    with pytest.raises(InputError, match=r"did not finish within 0\.3 s"):
        fetch_uci(53, timeout=0.3)


@pytest.mark.parametrize(
    ("request_path", "reply", "message"),
    [
        (API, 503, "download failed .Service Unavailable"),
        (API, "<html>Sign in</html>", "not JSON"),
        (API, '{"status": 404}', "does not know that id"),
        (API, '{"status": 500}', "server failed with status 500"),
        (API, '{"status": 429, "message": "Slow down"}', "status 429 .Slow down"),
        (API, '{"status": 200}', "not in the form"),
        (API, metadata(None), "does not serve it as a table"),
        (TABLE, 500, "download failed .Internal Server Error"),
        (TABLE, CUT_SHORT, "download failed"),
        (TABLE, "", "not valid CSV"),
        (TABLE, "a,b\n1,2\n1,2,3\n", "not valid CSV"),
        (TABLE, "id,size\n", "no rows"),
        (TABLE, "other\n1\n", "not in the form"),
    ],
)
def test_a_bad_reply_gets_one_line_and_is_not_cached(uci, tmp_path, request_path, reply, message):
    uci.replies[request_path] = reply
    with pytest.raises(InputError, match=f"^Cannot fetch UCI data set 53: .*{message}.*\\Z"):
        fetch_uci(53)
    assert not (tmp_path / "cache").exists()


def test_a_table_without_features_is_refused(uci):
    uci.replies[API] = metadata(uci.table_address, {"kind": "Target"})
    with pytest.raises(InputError, match="none of its columns"):
        fetch_uci(53)


def test_a_host_that_is_down_is_named_as_the_cause(monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        monkeypatch.setattr("ucimlrepo.fetch.API_BASE_URL", f"http://127.0.0.1:{port}")
        with pytest.raises(InputError, match="refused"):
            fetch_uci(53)


@pytest.mark.parametrize("uci_id", [0, -1, True, "53", 5.5])
def test_a_bad_id_makes_no_request(uci, uci_id):
    with pytest.raises(InputError, match="whole number"):
        fetch_uci(uci_id)
    assert not uci.requests
