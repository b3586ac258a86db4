"""Rewrites a simple update as the put that has the same effect.

moto parses an update's expression twice, copies its tree and walks that ten times, which takes twenty times as long as
a put. Any update that is not simple, or not valid, is left to moto.
"""

import re
from decimal import Decimal
from typing import Any

Attributes = dict[str, Any]

_ACTIONS = {"SET": r"#\w+ = :\w+", "REMOVE": r"#\w+", "ADD": r"#\w+ :\w+"}
_SIMPLE = re.compile("".join(rf"(?:{verb} (?P<{verb}>{one}(?:, {one})*) )?" for verb, one in _ACTIONS.items()))
_PLACEHOLDER = re.compile(r"[#:]\w+")
_NAMES, _VALUES = "ExpressionAttributeNames", "ExpressionAttributeValues"
_UNDERSTOOD = {"TableName", "Key", "UpdateExpression", "ConditionExpression", _NAMES, _VALUES}


def as_put(update: dict[str, Any], stored: Attributes | None) -> dict[str, Any] | None:
    """`stored` is the item that `update` is for, if there is one."""
    expression, condition = update.get("UpdateExpression", ""), update.get("ConditionExpression", "")
    if not (_UNDERSTOOD.issuperset(update) and (clauses := _SIMPLE.fullmatch(f"{expression} "))):
        return None
    given = update.get(_NAMES, {}) | update.get(_VALUES, {})
    in_condition = set(_PLACEHOLDER.findall(condition))
    if given.keys() != in_condition.union(_PLACEHOLDER.findall(expression)):
        return None

    item, taken = dict(stored or update["Key"]), set(update["Key"])
    for verb, actions in clauses.groupdict().items():
        for action in actions.split(", ") if actions else ():
            name, *operand = (given[placeholder] for placeholder in _PLACEHOLDER.findall(action))
            if name in taken:
                return None
            taken.add(name)
            if verb == "SET":
                item[name] = operand[0]
            elif verb == "REMOVE":
                item.pop(name, None)
            elif "N" in operand[0] and "N" in (before := item.get(name, {"N": "0"})):
                item[name] = {"N": f"{Decimal(before['N']) + Decimal(operand[0]['N']):f}"}
            else:
                return None

    used = {field: {k: v for k, v in update.get(field, {}).items() if k in in_condition} for field in (_NAMES, _VALUES)}
    optional = {"ConditionExpression": condition, **used}
    return {"TableName": update["TableName"], "Item": item, **{field: v for field, v in optional.items() if v}}
