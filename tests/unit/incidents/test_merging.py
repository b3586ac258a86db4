from roundsman.domain.values import now
from roundsman.incidents import rules
from roundsman.incidents.incident import MAX_QUESTIONS, IncidentAlarm


def fired(name, at):
    alarm = IncidentAlarm(id=name, name=name, entity=name, state="firing", fired_at=at)
    return rules.with_firing(rules.opened(name, at), alarm, {"looker": "default"}, at)


def test_an_alarm_that_joins_an_incident_that_recovered_while_muted_has_a_card():
    at = now()
    muted = rules.with_recovery(rules.with_mute(fired("web", at), "upgrade", at, at), "web", at, at)

    merged = rules.summarised(rules.merged(muted, fired("cart", at), at), at)

    assert (merged.muted_by, merged.section) == (None, "needs_action")


def test_a_merged_incident_keeps_the_questions_of_both_up_to_a_limit():
    at, many = now(), tuple(map(str, range(MAX_QUESTIONS)))

    merged = rules.merged(fired("web", at).but(question_ids=many), fired("cart", at).but(question_ids=("new",)), at)

    assert merged.question_ids == (*many[1:], "new")
