from datetime import timedelta

from roundsman.catalog import stored
from roundsman.domain.events import Call
from roundsman.domain.finding import Finding
from roundsman.domain.focus import Focus
from roundsman.domain.values import now
from roundsman.runs import records
from roundsman.runs.checkpoint import Checkpoint, RunSpec, RunState
from roundsman.runs.run import Run
from tests.support.system import LOOK, agent, alarm, failing, finding

LISTS = [
    "/api/runs?limit=10",
    "/api/runs?limit=10&agent=looker",
    "/api/runs?limit=10&entity=web",
    "/api/runs?limit=10&status=failed",
    "/api/runs?limit=10&status=concluded&agent=looker",
    "/api/runs?limit=10&agent=looker&entity=web",
    "/api/findings?limit=10",
    "/api/findings?limit=10&entity=web&verdict=rca",
    "/api/overview?limit=10",
    "/api/projects",
    "/api/entities",
    "/",
    "/runs",
    "/agents/looker/runs",
    "/explore",
]


def store_runs(numbers, newest):
    """Run 0 is the newest. One in five failed, and the rest have findings."""
    focus = Focus(entities=("web",), until=newest, window=timedelta(minutes=15))
    order = RunSpec(agent=stored.load().agent("looker"), focus=focus)
    work = RunState(order=order, expires_at=newest + timedelta(days=1), settled=True)
    for number in numbers:
        time = newest - timedelta(seconds=number)
        about = {"agent": "looker", "entity": "web" if number % 2 else "db"}
        words = {"verdict": "rca", "headline": "Full disk", "next_step": "Free it.", "note": "Full.", "evidence": ()}
        found = Finding(run_id=f"r{number}", time=time, **about, **words)
        ending = {"status": "concluded", "outcome": "finding", "finding": found} if number % 5 else {"status": "failed"}
        usual = {"project": "Default", "max_rounds": 6, "model": "builtin", "started_by": "alarm"}
        records.create(Checkpoint(Run(id=f"r{number}", started_at=time, **about, **usual, **ending), work)).apply()


def reads_of(stack, api, path):
    reads = []

    def count(service, operation, params, call):
        result = call()
        reads.append((operation, result.get("ScannedCount", 1)))
        return result

    stack.around_aws = count
    assert api.get(path).status_code == 200
    stack.around_aws = lambda service, operation, params, call: call()
    return reads


def test_list_reads_as_much_of_ten_thousand_runs_as_of_a_hundred(stack, system, api):
    system.define(agent())
    newest = now()
    store_runs(range(100), newest)
    api.get("/api/incidents")  # A stack's first listing looks for runs to migrate.
    with_few = {path: reads_of(stack, api, path) for path in LISTS}
    store_runs(range(100, 10_000), newest)
    assert {path: reads_of(stack, api, path) for path in LISTS} == with_few


def test_paging_meets_each_run_once_while_new_ones_arrive(system, api):
    system.define(agent())
    newest = now()
    store_runs(range(10, 35), newest)
    met, cursor = [], ""
    for arrival in range(9, 0, -1):
        page = api.get("/api/findings", params={"limit": 4, "cursor": cursor}).json()
        met += [finding["run_id"] for finding in page["items"]]
        store_runs([arrival], newest)
        if not (cursor := page["next"]):
            break
    assert met == [f"r{number}" for number in range(10, 35) if number % 5]


def test_an_entitys_runs_are_those_that_it_woke_or_was_blamed_in_whatever_the_case_or_status(system, api, model):
    system.define(agent())
    model.script(finding(entity="Orders-DB"))
    calls = Call(now() - timedelta(hours=1), "web", "Orders-DB")
    system.send(*failing("web", "timeout"), *failing("Orders-DB", "disk is full"), calls, alarm("web"))
    [run] = system.runs()
    blamed = run.finding.entity
    assert blamed.lower() == "orders-db"

    def listed(path, **query):
        return len(api.get(path, params=query).json()["items"])

    for entity in ("web", "WEB", blamed, "ORDERS-DB", "orders-db"):
        counts = [listed("/api/runs", entity=entity, status=each) for each in ("", "finding", "concluded", "failed")]
        assert counts == [1, 1, 1, 0], entity
    assert [listed("/api/findings", entity=entity) for entity in ("web", "ORDERS-DB")] == [0, 1]


def test_a_run_keeps_its_links_to_later_runs_however_many_follow(system, api, model):
    model.script(LOOK)
    run = system.run(max_rounds=1)
    model.script(finding())
    children = [api.post(f"/api/runs/{run.id}/{action}").json()["id"] for action in ("continue", "rerun")]
    system.runs()
    store_runs(range(60), now() + timedelta(hours=1))
    page = api.get(f"/runs/{run.id}").text
    assert all(f'/{child}"' in page for child in children)
    assert "and continue</button>" not in page


def test_a_cursor_that_no_page_gave_is_refused(api):
    for name in ("runs", "findings", "incidents", "memories", "audit"):
        answer = api.get(f"/api/{name}", params={"cursor": "2"})
        assert (answer.status_code, "cursor is not valid" in answer.text) == (400, True), name
