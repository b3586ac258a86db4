from tests.support.web import error_of

FILE = b"agents:\n  - name: nightly\n    prompt: Look.\n"
AGENT = "/api/catalog/agents/nightly"


def names(api):
    return [entry["name"] for entry in api.get("/api/catalog/agents").json()["items"]]


def test_file_is_previewed_then_applied_at_the_revision_that_was_read(api):
    revision = api.get("/api/catalog").json()["revision"]
    preview = api.post("/api/catalog?dry_run=true", content=FILE).json()
    assert [change["text"] for change in preview["changes"]] == ["added agents.nightly"]
    assert "nightly" not in names(api)

    assert api.post(f"/api/catalog?revision={revision}", content=FILE).json() == preview
    error_of(api.post(f"/api/catalog?revision={revision}&replace=true", content=FILE), 409)
    api.post("/api/catalog?replace=true", content=FILE)
    assert names(api) == ["nightly"]


def test_export_applies_as_no_change_in_either_form(api):
    export = api.get("/api/catalog").json()
    assert api.post("/api/catalog?replace=true", content=export["yaml"]).json() == {"changes": [], "warnings": []}
    assert api.post("/api/catalog?replace=true", json=export["document"]).json() == {"changes": [], "warnings": []}


def test_problem_names_its_file_line_and_key(api):
    error = error_of(api.post("/api/catalog?filename=ours.yaml", content=FILE + b"    max_round: 3\n"), 400)
    [problem] = error["problems"]
    assert (error["code"], problem["file"], problem["line"]) == ("invalid_catalog", "ours.yaml", 4)
    assert problem["path"] == ["agents", "nightly", "max_round"]


def test_entry_is_added_edited_and_deleted(api):
    api.post("/api/catalog/agents", json={"name": "nightly", "preset": "triage", "max_rounds": 3})
    error_of(api.post("/api/catalog/agents", json={"name": "nightly", "prompt": "Look."}), 409)
    error_of(api.patch(AGENT, json={"name": "two words"}), 400)
    assert error_of(api.patch(AGENT, json={"max_rounds": 25}), 400)["problems"][0]["path"][-1] == "max_rounds"

    api.patch(AGENT, json={"max_rounds": None, "enabled": False})
    entry = api.get(AGENT).json()
    assert entry["given"] == {"name": "nightly", "preset": "triage", "enabled": False}
    assert (entry["resolved"]["max_rounds"], entry["resolved"]["concludes"]) == (6, True)
    assert set(api.get("/api/presets").json()) == {"triage", "root-cause"}

    api.delete(AGENT)
    error_of(api.get(AGENT), 404)
    error_of(api.patch(AGENT, json={"prompt": "Look."}), 404)


def test_two_editors_do_not_overwrite_each_other(api):
    api.post("/api/catalog", content=FILE)
    read = {"fingerprint": api.get(AGENT).json()["fingerprint"]}
    api.patch("/api/catalog/triggers/incident", json={"cooldown": "1m"})
    assert api.patch(AGENT, params=read, json={"prompt": "First."}).status_code == 200
    error_of(api.patch(AGENT, params=read, json={"prompt": "Second."}), 409)
    error_of(api.delete(AGENT, params=read), 409)
    assert api.get(AGENT).json()["given"]["prompt"] == "First."


def test_entry_that_is_referred_to_is_not_deleted(api):
    assert "still refers" in error_of(api.delete("/api/catalog/triggers/incident"), 400)["message"]


def test_an_edit_that_the_sdk_sends_twice_is_not_its_own_conflict(api, stack):
    def send_writes_twice(service, operation, params, call):
        if operation == "PutItem":
            call()
        return call()

    stack.around_aws = send_writes_twice
    for name in ("first", "second"):
        added = api.post("/api/catalog/skills", json={"name": name, "body": "Look."})
        assert (added.status_code, len(added.json()["changes"])) == (200, 1)
    assert api.get("/api/catalog").json()["revision"] == 2


def test_a_resource_in_another_region_is_applied_with_a_warning(api):
    file = "entities:\n- name: web\n  resources:\n  - arn:aws:sqs:ap-south-2::orders\n"
    answer = api.post("/api/catalog?filename=ours.yaml", content=file).json()
    [warning] = answer["warnings"]
    assert warning["text"].startswith("ours.yaml, line 4: entities.web.resources[0]: This stack does not read")
    assert api.get("/api/catalog/entities/web").status_code == 200
