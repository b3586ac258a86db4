"""An AWS account for the sources of evidence: moto, with given answers where moto is wrong or has none.

As with botocore's Stubber, each request and answer is checked against the service's model. Unlike with it, requests
may come in any order and from any thread.
"""

import json
import re
from bisect import bisect_left, bisect_right
from datetime import timedelta
from uuid import uuid4

from botocore.awsrequest import AWSResponse
from botocore.validate import validate_parameters

from roundsman import aws
from roundsman.domain.focus import Focus
from roundsman.domain.values import now
from roundsman.sources.alerts import read_alerts
from tests.support.alarm_payloads import StateChange

ACCOUNT, REGION = "123456789012", "us-east-1"
NOW = now().replace(second=0, microsecond=0) - timedelta(minutes=10)


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def arn(service, resource):
    return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}"


def alarm_on(*metrics, entities=(), **change):
    """The focus of a run that this alarm woke at NOW, five minutes into its breach."""
    (alarm,) = read_alerts(StateChange(metrics=list(metrics), time=NOW, **change).eventbridge(), entities)
    return Focus(entities=(alarm.entity,), alarms=(alarm,), since=ago(5), until=NOW, window="15m")


class AwsError(Exception):
    def __init__(self, code, status=400):
        self.code, self.status = code, status


class Account:
    def __init__(self):
        self.requests = []
        self._answers = {}
        self.answer("xray.GetServiceGraph", {"Services": []})
        self.answer("cloudtrail.LookupEvents", {"Events": []})
        self.answer("lambda.GetAccountSettings", {"AccountLimit": {"UnreservedConcurrentExecutions": 1000}})
        self.answer("rds.DescribeEvents", {"Events": []})
        self.answer("cloudformation.DescribeStackResources", AwsError("ValidationError"))  # In no stack.
        # moto knows neither a function whose configuration is a given answer, nor its role.
        self.answer("lambda.GetFunctionConcurrency", self._for_given_functions({}))
        self.answer("iam.ListRolePolicies", _for_given_role({"PolicyNames": []}))
        self.answer("iam.ListAttachedRolePolicies", _for_given_role({"AttachedPolicies": []}))

    def _for_given_functions(self, reply):
        return lambda **_: reply if "lambda.GetFunctionConfiguration" in self._answers else None

    def answer(self, operation, answer):
        """`answer` is a reply, an AwsError, or a function from the request to either. None leaves it to moto."""
        self._answers[operation] = answer

    def sent(self, operation):
        return [parameters for name, parameters in self.requests if name == operation]

    def client(self, service, config, **keys):
        client = aws.real_client(service, config, **keys)
        client.meta.events.register("before-parameter-build", self._note)
        client.meta.events.register("before-call", self._reply)
        return client

    def _note(self, params, model, context, **_):
        context["request"] = (f"{model.service_model.service_name}.{model.name}", dict(params))
        self.requests.append(context["request"])

    def _reply(self, model, context, **_):
        operation, parameters = context["request"]
        if operation not in self._answers:
            return None
        answer = self._answers[operation]
        reply = answer(**parameters) if callable(answer) else answer
        if reply is None:
            return None
        if isinstance(reply, AwsError):
            error = {"Error": {"Code": reply.code}, "ResponseMetadata": {"HTTPStatusCode": reply.status}}
            return AWSResponse(None, reply.status, {}, None), error
        validate_parameters(reply, model.output_shape)
        return AWSResponse(None, 200, {}, None), reply


def _for_given_role(reply):
    return lambda **request: reply if request["RoleName"] == "checkout-role" else None


def in_turn(*replies):
    """An answer that gives these replies in order, and the last from then on."""
    left = list(replies)
    return lambda **_: left.pop(0) if len(left) > 1 else left[0]


class LogGroups:
    """FilterLogEvents as its reference describes it: terms, regular expressions, limits and empty pages."""

    def __init__(self, groups, empty_pages=False):
        """`groups` maps a name to (time, message) or (time, message, stream)."""
        self._empty_pages = empty_pages
        self._groups = {
            name: sorted(
                (self._record(number, *line) for number, line in enumerate(lines)), key=lambda line: line["timestamp"]
            )
            for name, lines in groups.items()
        }
        self.bytes_sent = 0

    def __call__(self, **request):
        if request["logGroupName"] not in self._groups:
            return AwsError("ResourceNotFoundException")
        if self._empty_pages and "nextToken" not in request:
            return {"events": [], "nextToken": "0"}
        records = self._groups[request["logGroupName"]]
        first = bisect_left(records, request["startTime"], key=lambda record: record["timestamp"])
        end = bisect_right(records, request["endTime"], key=lambda record: record["timestamp"])
        matches, page = _matcher(request.get("filterPattern", "")), []
        positions = range(first, end)[:: 1 if request.get("startFromHead", True) else -1]
        skipped = int(request.get("nextToken", 0))
        for passed, position in enumerate(positions[skipped:], skipped):
            if len(page) == request["limit"]:
                return {"events": page, "nextToken": str(passed)}
            record = records[position]
            if record["logStreamName"].startswith(request.get("logStreamNamePrefix", "")) and matches(
                record["message"]
            ):
                page.append(record)
                self.bytes_sent += len(record["message"])
        return {"events": page}

    @staticmethod
    def _record(number, time, message, stream="stream"):
        written = int(time.timestamp() * 1000)
        return {"eventId": str(number), "timestamp": written, "message": message, "logStreamName": stream}


def _matcher(pattern):
    assert len(pattern) <= 1024
    regex = r"%([A-Za-z0-9:_#=@/;,^$?\[\]{}|\\*+.-]+)%"  # The only characters that CloudWatch allows.
    if found := re.fullmatch(regex, pattern):
        return re.compile(found[1]).search
    if found := re.fullmatch(rf'{{ \$\.kubernetes\.pod_name = "([\w.-]+)\*" && \$\.log = {regex} }}', pattern):
        return lambda line: _pod_line_matches(json.loads(line), found[1], found[2])
    term = r'([-?]?)"((?:[^"\\]|\\.)*)" ?'
    assert re.fullmatch(f"(?:{term})*", pattern)
    terms = {"": [], "-": [], "?": []}
    for sign, text in re.findall(term, pattern):
        terms[sign].append(re.sub(r"\\(.)", r"\1", text))
    if terms[""] or terms["-"]:
        return lambda line: all(text in line for text in terms[""]) and not any(text in line for text in terms["-"])
    return lambda line: not pattern or any(text in line for text in terms["?"])


def _pod_line_matches(record, pod_prefix, regex):
    return record.get("kubernetes", {}).get("pod_name", "").startswith(pod_prefix) and re.search(regex, record["log"])


def trail_event(time, source, name, request, user="dana", **record):
    whole = {"requestParameters": request, "userIdentity": {"type": "AssumedRole"}, "readOnly": False, **record}
    return {
        "EventId": str(uuid4()),
        "EventTime": time,
        "EventSource": f"{source}.amazonaws.com",
        "EventName": name,
        "Username": user,
        "CloudTrailEvent": json.dumps(whole),
    }


def function_configuration(modified, **more):
    return {
        "LastModified": modified.isoformat(timespec="milliseconds").replace("+00:00", "+0000"),
        "Role": f"arn:aws:iam::{ACCOUNT}:role/service-role/checkout-role",
        "CodeSha256": "q1w2e3r4t5y6",
        "MemorySize": 128,
        "Timeout": 3,
        **more,
    }


def service_graph(calls, types=()):
    names = list(dict.fromkeys([*calls, *(callee for callees in calls.values() for callee in callees)]))
    return {
        "Services": [
            {
                "ReferenceId": number,
                "Name": name,
                "Type": dict(types).get(name, "AWS::ECS::Container"),
                "SummaryStatistics": {"TotalCount": 2000},
                "Edges": [{"ReferenceId": names.index(callee)} for callee in calls.get(name, ())],
            }
            for number, name in enumerate(names)
        ]
    }
