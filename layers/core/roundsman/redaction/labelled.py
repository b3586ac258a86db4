"""Finds the values that follow a secret's name, and judges each by its key, the sign between them and its look."""

import re
import string
from collections.abc import Iterator

from roundsman.redaction import values
from roundsman.redaction.keys import STEMS, Kind, kind_of
from roundsman.redaction.spans import MARK, Span
from roundsman.redaction.structure import QUOTED, bracketed, indent_at, indented
from roundsman.startup import lazy_regex

_KEY_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_MAX_KEY = 100
_KEY_END = lazy_regex(rf"(?:{'|'.join(STEMS)})[\w.-]*+".encode())

_Q = r"""(?:\\*+["'])"""
_SIGN = lazy_regex(
    # The key is itself the value of a field such as `name`, and a field such as `value` follows.
    rf"(?P<named>{_Q}?(?:,\s{{0,64}}|\s{{1,64}}){_Q}?\w{{0,12}}[vV]alue{_Q}?[ ]?[:=][ ]?)"
    r"|(?P<element></\w{1,20}>\s{0,64}<[vV]alue>|(?:[ ][^<>\n]{0,200})?>(?=[^<]{1,4096}</|<!\[CDATA))(?:<!\[CDATA\[)?"
    r"|(?P<block>:[ ]*+(?:[|>][+-]?)?(?=\n))"
    rf"|(?P<colon>[ ]{{0,32}}:[ \t]{{1,32}}|{_Q}[ ]?:[ ](?=[A-Za-z]{{1,40}}[ :]))"
    rf"|(?P<assigned>{_Q}?\]?[ \t]{{0,32}}(?:=>|:=|->|=(?!=))[ \t]{{0,8}}|{_Q}[ ]{{0,8}}:\s{{0,32}})"
    r"|(?P<tight>:(?!:))"
    rf"|(?P<listed>{_Q},\s{{0,32}}(?=b?{_Q}))"
    r"|(?P<form_field>\"\r?\n\r?\n)"
    rf"|(?P<spaced>\((?={_Q})"
    r"|(?:[ ]for(?:[ ][^\s:]{1,64}+){1,2}?(?::|[ ]is)"
    r"|[ ](?:(?:is |was )?(?:set|reset|changed) to|is|was|to|provided|used|value)\b:?)?"
    r"[ \t]{1,8}(?!-))"
)
_BARE_CHARACTER = r"""(?:[^\s"'&;,\\]|[&;,](?![\w.-]{1,40}[=:]|[\s"'\\]|$)|\\(?![\\"n]))"""
_BARE = lazy_regex(rf"{_BARE_CHARACTER}*+")
_VALUE = lazy_regex(
    rf"(?:[buNE](?={_Q}))?{QUOTED}"
    r"|(?P<brackets>(?!\[REDACTED)(?:[A-Za-z_][\w.]{0,40}|\[\]string)?"
    rf"(?=[\[{{(]\s{{0,64}}(?:b?{_Q}|[\[\]{{}})]|[\w-]{{1,40}}[:=])|\[[^\]\n]{{1,4096}}\](?!\w)))"
    # Only its start is judged, since a value that stays is searched for further keys.
    rf"|(?P<bare>{_BARE_CHARACTER}{{1,200}}+)"
)
_ELEMENT_TEXT = lazy_regex(r"(?:\[REDACTED\]|(?!\]\]>)[^<])*+")
_SCHEME = lazy_regex(r"(?P<scheme>[A-Za-z][\w-]{1,30})[ ]++")
_KNOWN_SCHEME = lazy_regex(r"bearer|basic|token|apikey|negotiate|ntlm", re.IGNORECASE)
_PARAMETERS = lazy_regex(r"""[\w.-]{1,64}=(?![=\s"']|$|\\")(?:="[^"\n]*+"(?=[,;\s]|$)|[^\n"'\\])*+|\w++="[^\n]*+""")
_COOKIES = lazy_regex(r"""[\w.-]{1,64}=[^\s;"'\\]*+(?:;[ ]?[\w.-]++(?:=[^\s;"'\\]*+)?)*+""")
_MORE_WORDS = lazy_regex(r":? (?![\w.-]{1,40}=|[\w.-]{1,40}: )[\w(\"'/]|: ")
_SOURCE_CODE = lazy_regex(r"(?<= = )(?:await |new )?[a-z_][\w.]{0,80}[(\[]|(?<= = )(?:self|this|os)\.")
_VALIDATION_MESSAGE = lazy_regex(r"(?:must|is|can't|cannot|should|does|may not|too|this field) [a-z]", re.IGNORECASE)
_NAME_OF_A_SECRET = lazy_regex(r"[a-z][a-z0-9-]*-(?:tls|certs?|credentials|creds|config|db)")
_RESOURCE_NAME = r"=\w|^[a-z]+(?:-[a-z0-9]+)+$|[a-z]{3}[0-9A-F]{8}$"
_COUNTS_A_PASS = lazy_regex(r"(?i)\b(?:first|second|third|final|last|next|\d+(?:st|nd|rd|th)) $")
_NEXT_KEY = lazy_regex(rf"{_Q}[ ]?:")
_PLAIN_WORD = lazy_regex(r"[A-Za-z][a-z]{0,15}|[A-Z]{2,6}|i/o|\d{3}")
_VALUE_FIRST = lazy_regex(
    rf"[vV]alue{_Q}:[ ]?{QUOTED}(?P=quote),\s{{0,64}}{_Q}(?i:name|key){_Q}:[ ]?{_Q}(?P<key>[\w./-]{{1,{_MAX_KEY}}})"
)


def labelled_values(text: str) -> Iterator[Span]:
    read = nested = 0  # No part of the text is read twice as a secret, or twice as a block.
    for found in _KEY_END.finditer(text.encode("ascii", "replace").lower()):
        if found.start() < read or not (sign := _SIGN.match(text, found.end())):
            continue
        window = text[max(0, found.end() - _MAX_KEY) : found.end()]
        key = window[len(window.rstrip(_KEY_CHARACTERS)) :]
        if not (kind := kind_of(key)) or _SOURCE_CODE.match(text, sign.end()):
            continue
        label = _Label(text, key, kind, sign)
        if label.opens_block():
            if sign.end() >= nested:
                spans, nested = label.block()
                yield from spans
        elif span := label.secret():
            read = span[1]
            yield span


def values_before_their_names(text: str) -> Iterator[Span]:
    for pair in _VALUE_FIRST.finditer(text):
        if kind_of(pair["key"]) in (Kind.PASSWORD, Kind.TOKEN, Kind.AUTHORIZATION, Kind.COOKIE):
            yield pair.span("string")


class _Label:
    """A key with a secret's name, at one place in a text."""

    def __init__(self, text: str, key: str, kind: Kind, sign: re.Match[str]) -> None:
        self.text, self.key, self.kind = text, key, kind
        self.start, self.end = sign.start() - len(key), sign.end()
        self.before = text[max(0, self.start - 16) : self.start]
        is_option = key.startswith("-") and sign.lastgroup in ("spaced", "listed")
        self.sign = "assigned" if is_option or sign.lastgroup in ("named", "form_field") else sign.lastgroup
        self.value = _VALUE.match(text, self.end)

    def opens_block(self) -> bool:
        return self.sign == "block" or (self.sign != "spaced" and bool(self.value) and self._group() == "brackets")

    def block(self) -> tuple[list[Span], int]:
        """A block also holds settings and messages, so its values must look like secrets."""
        if self.value and self.sign != "block":
            leaves, end = bracketed(self.text, self.value.end())
        else:
            leaves, end = indented(self.text, self.end, indent_at(self.text, self.start))
            if not leaves and (row := _VALUE.match(self.text, self.end + 1)) and row["bare"]:
                is_alone = self.text[row.end() : row.end() + 1] in ("", "\n")
                return [row.span()] if is_alone and values.could_be_password(row["bare"]) else [], end
        return [span for key, span, _ in leaves if self._is_secret_leaf(key, self.text[slice(*span)], len(leaves))], end

    def _is_secret_leaf(self, key: str, value: str, leaves: int) -> bool:
        if values.is_state(value) or values.is_technical(value) or re.search(r"(?i:id|name|arn|user|ref)$", key):
            return False
        if self.kind in (Kind.AUTHORIZATION, Kind.COOKIE) and not key:
            return bool(re.fullmatch(r"\S+ \S+|\S+=.*", value)) or values.is_generated(value)
        if self.kind is not Kind.MAYBE and leaves == 1 and key in ("", "S", "value") and " " not in value:
            return True
        is_login = not key and self.key.lower().endswith(("auth", "credentials"))
        return values.could_be_password(value) if is_login or self.kind is Kind.PASSWORD else _is_opaque(value)

    def secret(self) -> Span | None:
        if self.sign == "element":
            content = _ELEMENT_TEXT.match(self.text, self.end)
            is_tag = content and re.search(r"(?:<|<\w{1,12}:|>)$", self.before)
            return content.span() if content and is_tag and self._is_secret(content[0].strip(), True) else None
        if not self.value or self._group() == "brackets":
            return None
        start, end = self.value.span(self._group())
        is_quoted = bool(self.value["quote"])
        if self.sign == "listed" and (_NEXT_KEY.match(self.text, end) or re.search(rf": ?{_Q}$", self.before)):
            return None
        if self.text.startswith(MARK, start) and (not is_quoted or end - start == len(MARK)):
            return None
        if self.sign != "spaced" and (header := self._header(start, end, is_quoted)):
            return header[0], self._end_of_value(header[1])
        if not is_quoted:
            end = start + len(self.text[start:end].rstrip(")]}.:`"))
        is_sentence = not is_quoted and bool(_MORE_WORDS.match(self.text, end))
        if not self._is_secret(self.text[start:end], is_quoted, is_sentence):
            return None
        return start, end if is_quoted else self._end_of_value(end)

    def _end_of_value(self, judged: int) -> int:
        rest = _BARE.match(self.text, judged)
        return judged + len(rest[0].rstrip(")]}.:`")) if rest else judged

    def _group(self) -> str:
        assert self.value
        return next(name for name in ("string", "brackets", "bare") if self.value[name] is not None)

    def _header(self, start: int, end: int, is_quoted: bool) -> Span | None:
        """The secret part of a cookie header, or of a scheme and its credentials."""
        if self.kind is Kind.COOKIE and (cookies := _COOKIES.match(self.text, start)):
            return (start, end) if is_quoted else cookies.span()
        if self.kind is not Kind.AUTHORIZATION or not (scheme := _SCHEME.match(self.text, start)):
            return None
        if _is_opaque(scheme["scheme"]) and not scheme["scheme"].isupper():
            return None
        if not values.is_state(scheme["scheme"]) and (parameters := _PARAMETERS.match(self.text, scheme.end())):
            return start, end if is_quoted else parameters.end()
        if not (token := _VALUE.match(self.text, scheme.end())) or not token["bare"] or token["bare"].startswith(MARK):
            return None
        word = token["bare"].rstrip(")]}.")
        is_known = _KNOWN_SCHEME.fullmatch(scheme["scheme"]) and not values.is_state(word) and word != "token"
        return (token.start(), token.start() + len(word)) if is_known or values.could_be_password(word) else None

    def _is_secret(self, value: str, is_quoted: bool, is_sentence: bool = False) -> bool:
        if values.is_state(value) or value.endswith(" " + MARK) or _VALIDATION_MESSAGE.match(value):
            return False
        if self.key.lower() == "secret" and _NAME_OF_A_SECRET.fullmatch(value):
            return False
        if not is_quoted and self.key in (f"self.{value}", f"this.{value}"):  # A line of source in a trace.
            return False
        if self.key.lower() == "pass" and _COUNTS_A_PASS.search(self.before):
            return False
        if self.sign in ("spaced", "listed"):
            if self.kind is Kind.PASSWORD:
                is_sql = is_quoted and self.sign == "spaced" and self.key in ("password", "PASSWORD")
                return is_sql or (values.could_be_password(value) and "=" not in value.rstrip("="))
            if self.kind is Kind.TOKEN and self.sign == "listed" and self.before[-2:-1] == "(":  # A pair, not a list.
                return values.could_be_password(value) or _is_opaque(value)
            if self.kind is Kind.MAYBE and not self.before.lower().endswith(("api ", "secret ", "license ")):
                return self.sign == "listed" and _is_opaque(value) and not _is_id(value)
            return len(value) >= 12 and _is_opaque(value) and not re.search(_RESOURCE_NAME, value)
        if self.sign == "tight" and self.before.endswith((":", "/")):  # Part of an ARN, an image's name or a URL.
            return values.could_be_password(value) and len(value) >= 16 and not re.search(r"[/-]|^[0-9a-f]+$", value)
        if self.sign in ("colon", "tight") and not is_quoted and self._is_prose(value, is_sentence):
            return False
        if self.kind is Kind.PASSWORD:
            is_count = self.key.lower() == "pass" and (value.isdigit() or bool(re.fullmatch(r"[\d.]+[mµn]?s", value)))
            return not is_count and not (self.key.lower().endswith("pwd") and value.startswith("/"))
        if self.kind is Kind.TOKEN and not (self.sign == "tight" and self.key.islower() and not is_quoted):
            return not values.is_technical(value)
        return self._is_secret_by_look(value)

    def _is_secret_by_look(self, value: str) -> bool:
        key = self.key.lower()
        if self.kind is Kind.MAYBE and (key in ("key", "keys", "session") or self.sign == "tight"):
            is_parameter = self.before.endswith(("?", "&")) or self.before.lower().endswith("api ")
            return is_parameter or (_is_opaque(value) and not _is_id(value))
        if key.endswith(("signature", "sig", "pin")) and self.sign == "assigned":
            return bool(re.fullmatch(r"[0-9a-f]{4,}", value)) or _is_opaque(value)
        is_login = key.endswith(("auth", "credential", "credentials", "creds")) and len(value) >= 8
        return _is_opaque(value) or (is_login and values.could_be_password(value))

    def _is_prose(self, value: str, is_sentence: bool) -> bool:
        """As in "cannot refresh token: connection refused"."""
        if values.is_error(value):
            return True
        is_noun = bool(re.fullmatch(r"[A-Za-z][a-z]+", self.key))
        if self.kind is Kind.PASSWORD:
            is_word = _PLAIN_WORD.fullmatch(value) or values.is_technical(value)
            return self.sign == "colon" and is_noun and is_sentence and bool(is_word)
        ends_a_phrase = is_noun and bool(re.search(r"[A-Za-z] $", self.before))
        is_name = not values.could_be_password(value) or not value.isalnum() or re.fullmatch(r"[a-z]+\d", value)
        return (is_sentence or ends_a_phrase) and bool(is_name) and not _is_opaque(value)


def _is_opaque(value: str) -> bool:
    return (
        " " not in value
        and not values.is_technical(value)
        and (values.is_generated(value) or bool(values.UUID.fullmatch(value)))
    )


def _is_id(value: str) -> bool:
    """What a cache key, an object's key or an image's tag looks like."""
    return bool(values.UUID.search(value) or re.search(r"[:#]|\.\w{2,7}$|^[0-9a-f]{,12}$|^[a-z_]+[/_-]", value))
