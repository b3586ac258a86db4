"""Who used a token or a sign-in link, and when."""

from datetime import datetime, timedelta

from roundsman.domain.values import now
from tests.support.web import bearer, csrf_of, visitor

__all__ = ["visitor"]


def test_a_tokens_last_use_is_written_once_in_five_minutes(clock, api, visitor, stack):
    def last_use():
        [token] = [each for each in api.get("/api/tokens").json()["items"] if each["scopes"] == ["read"]]
        return token["last_used_at"] and datetime.fromisoformat(token["last_used_at"])

    headers, writes = bearer("read"), []
    assert last_use() is None
    stack.around_aws = lambda service, operation, params, call: (writes.append(operation == "PutItem"), call())[1]
    for _ in range(3):
        visitor.get("/api/presets", headers=headers).raise_for_status()
    assert sum(writes) == 1
    first = last_use()
    assert now() - first < timedelta(minutes=1)
    clock.advance(minutes=6)
    visitor.get("/api/presets", headers=headers)
    assert last_use() - first > timedelta(minutes=5)


def test_each_session_of_a_link_has_its_own_name_in_the_log_with_who_made_the_link(api, visitor):
    link = api.post("/api/sign-in-links", json={}).json()["url"]
    for name in ("first", "second"):
        visitor.cookies.clear()
        visitor.get(link)
        visitor.post(
            "/api/catalog/skills", json={"name": name, "body": "b"}, headers={"X-CSRF-Token": csrf_of(visitor)}
        )

    sessions = api.get("/api/sessions").json()["items"]
    actors = {each["actor"] for each in api.get("/api/audit").json()["items"] if each["action"] == "add entry"}
    assert len(actors) == 2
    assert actors == {f"sign-in link {each['id'][:6]} from tests" for each in sessions}
    assert len(api.delete("/api/sessions/sign-in link").json()["items"]) == 2
