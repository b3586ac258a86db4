"""Parses a condition once. moto does so two or three times for each write, and most writes have the same few."""

import json
from functools import lru_cache
from typing import Any

from moto.dynamodb.comparisons import ConditionExpressionParser

MOTO_PARSE = ConditionExpressionParser.parse


@lru_cache(maxsize=256)
def _parsed(arguments: str) -> tuple[ConditionExpressionParser, Any]:
    parser = ConditionExpressionParser(*json.loads(arguments))
    return parser, MOTO_PARSE(parser)


def parse_once(self: ConditionExpressionParser) -> Any:
    if not self.condition_expression:
        return MOTO_PARSE(self)
    try:
        arguments = json.dumps(
            [self.condition_expression, self.expression_attribute_names, self.expression_attribute_values]
        )
    except TypeError:  # It has a binary value.
        return MOTO_PARSE(self)
    first, condition = _parsed(arguments)
    self.expr_attr_names_found += first.expr_attr_names_found
    self.expr_attr_values_found += first.expr_attr_values_found
    return condition
