import pytest

from roundsman.catalog.connections import is_token
from roundsman.catalog.schema import Catalog
from roundsman.secrets import Secret
from tests.unit.catalog.examples import checked, problem, problems

TOKEN = "xoxb-1234567890-hunter2hunter2"
HOOK = "https://hooks.example.com/services/T0/B0/hunter2"


def server(**keys):
    return {"mcp_servers": [{"name": "wiki", "url": "https://wiki.example.com/mcp", "tools": "*", **keys}]}


def destination(**keys):
    return {"destinations": [{"name": "team", **keys}]}


@pytest.mark.parametrize(
    "given",
    [
        server(token=TOKEN),
        server(token={"secret": TOKEN}),
        server(token={"secret": "NAME", "value": TOKEN}),
        server(url="https://me:hunter2@wiki.example.com/mcp"),
        server(url="https://wiki.example.com/mcp?api_key=hunter2"),
        server(url="https://wiki.example.com/s/hunter2hunter2hunter2hunter2/mcp"),
        destination(type="slack", url=HOOK),
        destination(type="webhook", url={"secret": "URL"}, signing_key="whsec_hunter2"),
    ],
)
def test_literal_secret_is_refused_with_the_remedy_and_not_repeated(given):
    found = problem(given)
    assert "{secret: NAME}" in found.message
    assert "hunter2" not in found.model_dump_json()


@pytest.mark.parametrize("secret", [TOKEN, HOOK])
@pytest.mark.parametrize(
    "text",
    [
        "agents: [{name: a, prompt: b, model: SECRET}]",
        "agents: [{name: a, prompt: b, notify: [SECRET]}]",
        "agents: [{name: a, prompt: b, SECRET}]",
        "agents: [{name: a, prompt: b, SECRET, SECRET}]",
        "agents: [{name: a, prompt: b, preset: SECRET}]",
        "triggers: [{name: a, every: SECRET, cron: SECRET, timezone: SECRET}]",
        "destinations: [{name: a, type: sns, topic_arn: SECRET}]",
        "destinations: [{name: a, url: 'SECRET}]",
        "url: SECRET: broken",
        "url: *SECRET",
        "url: !SECRET",
        "SECRET",
    ],
)
def test_secret_in_the_wrong_place_is_not_repeated(text, secret):
    assert "hunter2" not in repr(problems(text.replace("SECRET", secret)))


@pytest.mark.parametrize(
    "url", ["https://a.example/mcp?toolsets=all", "http://127.0.0.1:9/mcp", "http://localhost/", "http://[::1]:9/"]
)
def test_mcp_address_is_https_or_on_loopback(url):
    assert checked(server(url=url)).catalog.mcp_servers[0].url == url


@pytest.mark.parametrize(
    "url",
    ["http://a.example/", "http://127.0.0.1.example/", "a.example", "ftp://a.example", "https://a:b/", "https://a b"],
)
def test_other_mcp_addresses_are_refused(url):
    assert problem(server(url=url)).field == "url"


def test_mcp_address_may_itself_be_a_secret():
    catalog = checked(server(url={"secret": "WIKI_URL"}, token={"secret": "WIKI_TOKEN"})).catalog
    assert catalog.mcp_servers[0].url == Secret(secret="WIKI_URL")
    assert Catalog.model_validate_json(catalog.model_dump_json()) == catalog


@pytest.mark.parametrize(
    ("given", "field"),
    [
        (server(tools=None), "tools"),
        (server(tools=[]), "tools"),
        (server(url=None), "url"),
        (destination(), "type"),
        (destination(type="slack"), "url"),
        (destination(type="webhook", url={"secret": "URL"}), "signing_key"),
        (destination(type="sns", url={"secret": "URL"}), "url"),
        (destination(type="sns", topic_arn="arn:aws:sns:us-east-1:123456789012:a.fifo"), "topic_arn"),
        ({"skills": [{"name": "restart"}]}, "body"),
        ({"entities": [{"name": "web", "resources": ["checkout"]}]}, "resources.0"),
        ({"entities": [{"name": "web", "metrics": [{"name": "Errors"}]}]}, "metrics.0.namespace"),
        (
            {"entities": [{"name": "web", "metrics": [{"namespace": "A", "name": "B", "stat": "sum"}]}]},
            "metrics.0.stat",
        ),
    ],
)
def test_entry_has_the_keys_that_its_kind_needs_and_no_others(given, field):
    assert problem(given).field == field


@pytest.mark.parametrize(
    "token", ["ghp_" + "x7Kq2Lm9Zp4R" * 3, "AKIA" + "IOSFODNN7EXAMPLE", "e93facc04764012d" * 2, "u_NbAkKc66ryYTWUXYEu"]
)
@pytest.mark.parametrize("key", ["token", "url", "headers"])
def test_token_given_as_a_secrets_name_is_refused_but_loads_if_already_stored(key, token):
    given = server(**{key: {"X-Key": {"secret": token}} if key == "headers" else {"secret": token}})
    assert "not its name" in problem(given).message
    assert token not in problem(given).model_dump_json()
    assert checked({"skills": [{"name": "s", "body": "Do it."}]}, base=given).catalog.mcp_servers


@pytest.mark.parametrize(
    "name", ["K8S_EU1_PROD_TOKEN_2027", "Auth0ClientSecretV2", "SLACK_C0123456789", "pagerDutyRestApiKeyForPayments"]
)
def test_names_that_people_choose_are_not_taken_for_tokens(name):
    assert checked(server(token={"secret": name})).catalog.mcp_servers[0].token.secret == name


@pytest.mark.parametrize("name", ["PagerDutyApiKey2", "myK8sTokenV2", "slackWebhookUrlProd", "K8S_PROD_EU1_TOKEN"])
def test_a_name_in_any_usual_style_is_not_taken_for_a_token(name):
    assert not is_token(name)


@pytest.mark.parametrize("value", ["u_Xk2fQz9_LbT4mWq7Rv", "qwhtkzbvmr4xnplcdjfs7gyaeuiotrvb"])
def test_a_random_key_with_underscores_or_in_one_case_is_taken_for_a_token(value):
    assert is_token(value)
