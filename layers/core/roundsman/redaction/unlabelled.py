"""Secrets that are known by their own look: issued tokens, random strings, private keys and card numbers."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from roundsman.redaction.spans import Span
from roundsman.redaction.values import UUID, is_generated, word_share
from roundsman.startup import lazy_regex

_RUN = lazy_regex(r"(?<![\w+/.~-])[\w+/.~-]{20,}+={0,2}", re.ASCII)
_BASE64 = lazy_regex(r"[A-Za-z0-9+/_-]{24,}+={0,2}")
_ALPHANUMERIC = lazy_regex(r"[A-Za-z0-9]{24,}+")
_LONGEST_TOKEN = 4096  # The rule set's patterns were not written for a backtracking engine, so their input is bounded.
# Wider than the rule set's patterns, which ask for exact lengths and so miss a token that was cut short.
_PREFIXED = lazy_regex(
    r"(?<![\w-])(?:A[KS]IA[A-Z0-9]{16}\b|eyJ[\w-]{8,}+\.[\w-]{4,}+(?:\.[\w-]*+){1,3}"
    r"|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|sk-(?:ant|proj|or)-|[sr]k_(?:live|test)_|whsec_|hv[sb]\.|ya29\.)"
    r"[\w-]{16,}+|(?:sk-|hf_|shp[a-z]{2}_|AIza|npm_)(?=[A-Za-z_-]{0,64}\d)[A-Za-z0-9]{20}[\w-]*+)"
)
# A whole word, as in `order_id` or `orderId`, and not the end of "paid" or "invalid".
ID_LABEL = lazy_regex(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:u?u?ids?|kid|id-2|requestid|request|trace|span|time|timestamp|ts|offset|seq"
    r"|bytes|etag|digest|checksum|md5|sha\d*|h1|fingerprint|revision|version|cursor|marker|continue|arn|pod"
    r"""|(?:next|page|continuation|pagination)_?token)[\\"']{0,4}[ ]?[:=#]?[ ]?[\\"']{0,4}$"""
)
_IN_AN_ARN = lazy_regex(r"arn:aws[\w:/.+=@-]*$")
_OBJECT_ID = lazy_regex(r"(?!(?:key|tok|token|secret|sk|api|pat)_)[a-z]{2,8}_[A-Za-z0-9]{1,28}|sha\d+-.*")

_BREAK = r"(?:\s|\\++[nr])"
_BOUNDARY = r"[A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
_PRIVATE_KEY = lazy_regex(
    rf"-----BEGIN {_BOUNDARY}(?:{_BREAK}*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*+|[A-Za-z0-9+/=]{{16,}}+"
    rf"""|[A-Za-z0-9+/=]++(?=[\r\n\\"']| ?-----|$)))*+(?:{_BREAK}*+-----END {_BOUNDARY})?"""
)
_LAST_ROW = lazy_regex(rf"(?<!\S)((?:[A-Za-z0-9+/=]{{4}}){{1,19}})\r?\n[^\n]{{0,100}}?-----END {_BOUNDARY}")
_ROW = lazy_regex(r"^[ \t]*+([A-Za-z0-9+/]{2,76}+={0,2})\r?$", re.MULTILINE)
_FULL_ROW = 60

_CARD = lazy_regex(r"[2-6](?<![\w./-].)\d{3}(?:\d{10,12}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?![\w-]|\.\d)")
_SHORTEST_CARD = b"0" * 14
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_CARD_ISSUER = lazy_regex(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}")


def tokens(text: str) -> Iterator[Span]:
    for run in _RUN.finditer(text):
        if not run[0].strip("0123456789abcdef-"):  # A trace id, a digest or a UUID.
            continue
        start, end = run.span()
        yield from (token.span() for token in _PREFIXED.finditer(text, start, end))
        yield from ((start + left, start + right) for left, right in _issued(run[0][:_LONGEST_TOKEN]))
        for candidate in _BASE64.finditer(text, start, end):
            if (spans := _random_parts(candidate)) and not _is_id(candidate):
                yield from spans


@cache
def _rule_set() -> dict[str, list[str]]:
    """The patterns that are worth trying on text that holds each keyword."""
    patterns: dict[str, list[str]] = {}
    for rule in json.loads((Path(__file__).parent / "gitleaks" / "rules.json").read_bytes()).values():
        for keyword in rule["keywords"]:
            patterns.setdefault(keyword, []).append(rule["regex"])
    return patterns


def _issued(run: str) -> Iterator[Span]:
    if not is_generated(run):
        return
    lowered = run.lower()
    for pattern in {pattern for keyword, patterns in _rule_set().items() if keyword in lowered for pattern in patterns}:
        for token in re.finditer(pattern, run):
            if is_generated(token[0]):
                yield token.span()


def _random_parts(candidate: re.Match[str]) -> list[Span]:
    whole = candidate[0]
    if len(whole) >= 32 and _is_random(whole, 0.3 if "-" in whole or "_" in whole else 0.45) and not UUID.search(whole):
        return [candidate.span()]
    return [part.span() for part in _ALPHANUMERIC.finditer(candidate.string, *candidate.span()) if _is_random(part[0])]


def _is_random(value: str, max_word_share: float = 0.5) -> bool:
    """Strings of one case are left alone: trace ids, digests, ULIDs and AWS's request ids are all like that."""
    rarer_case = min(sum(map(str.isupper, value)), sum(map(str.islower, value)))
    return rarer_case >= len(value) / 7 and word_share(value) < max_word_share and is_generated(value)


def _is_id(candidate: re.Match[str]) -> bool:
    text, start = candidate.string, candidate.start()
    is_in_arn = _IN_AN_ARN.search(text, max(0, start - 200), start)
    return bool(is_in_arn or _has_id_label(candidate) or _OBJECT_ID.fullmatch(candidate[0]))


def _has_id_label(match: re.Match[str]) -> bool:
    return bool(ID_LABEL.search(match.string, max(0, match.start() - 32), match.start()))


def private_keys(text: str) -> Iterator[Span]:
    yield from (key.span() for key in _PRIVATE_KEY.finditer(text))
    yield from (row.span(1) for row in _LAST_ROW.finditer(text) if not row[1].islower() and not row[1].isdigit())


def key_rows(text: str) -> Iterator[Span]:
    """Lines of nothing but base64, which is all that shows of a key whose first line is elsewhere."""
    after_full_row = -1
    for row in _ROW.finditer(text):
        value = row[1]
        is_full = len(value) >= _FULL_ROW and not value.islower() and not value.isupper() and word_share(value) < 0.6
        is_last = row.start() == after_full_row or value.endswith("=") or (len(value) >= 12 and _is_random(value))
        if is_full or (is_last and len(value) % 4 == 0 and not (value.isalpha() and word_share(value) == 1)):
            yield row.span(1)
        if is_full:
            after_full_row = row.end() + 1


def card_numbers(text: str) -> Iterator[Span]:
    # The rule is also chosen for each line with a hexadecimal id, which this quickly rules out.
    if text.isascii() and _SHORTEST_CARD not in text.encode().translate(_DIGITS_AS_ZEROS, b" -"):
        return
    for match in _CARD.finditer(text):
        digits = re.sub(r"\D", "", match[0])
        doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
        passes_luhn = (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
        # One long id in ten passes Luhn's check too.
        if passes_luhn and _CARD_ISSUER.fullmatch(digits) and not (digits == match[0] and _has_id_label(match)):
            yield match.span()
