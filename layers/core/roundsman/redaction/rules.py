"""Every rule, with the hints without which it cannot match.

Each pattern either has bounded repeats or consumes all that it scans, so time is linear.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from roundsman.redaction import blocks, labelled, pairs, unlabelled
from roundsman.redaction.keys import STEMS
from roundsman.redaction.spans import Finder, Span, matching
from roundsman.redaction.structure import QUOTED
from roundsman.redaction.values import could_be_password, is_generated
from roundsman.startup import lazy_regex


@dataclass(frozen=True, eq=False)
class Rule:
    find: Finder
    hints: tuple[str, ...] = ()
    """In lower case, and within one word."""
    shape: bytes | None = None
    """A pattern for one word in which `0` stands for every digit and for `a` to `f`."""
    spans_rows: bool = False
    """Whether it also runs across the neighbouring records of a log stream."""


_URL_USER = lazy_regex(r"""://([^\s:/@"']{12,512}+)(?::[^\s/@"']{0,64}+)?@""")
_ARGUMENT = r"""["']?((?!\[REDACTED|[$-])[^\s"'\\]++)"""
_OTHER_ARGUMENTS = r"""["',]{0,2}(?:[ ](?:(?!\w, )[^\n;|&]){0,256}?)??[ "']"""
_GAP = r"""["',]{0,2}[ ]?["']?"""  # Between two arguments, in a shell or in a list.
_PASSWORD_OPTIONS = {
    ("curl",): rf"""(?:-u|--user){_GAP}[^\s:"']{{0,128}}+:""",
    ("mysql", "mysqldump", "mysqladmin", "mariadb", "7z", "7za"): "-p(?![\"'],)",
    ("login", "sshpass", "mongo", "mongosh", "mongodump", "mongorestore", "cqlsh"): rf"-p(?![a-z]{{2,}}-){_GAP}",
    ("redis-cli", "valkey-cli"): rf"-a{_GAP}",
    ("sqlcmd", "mosquitto_pub", "mosquitto_sub", "zip", "unzip"): rf"-P{_GAP}",
    ("ssh-keygen",): r"""-N["',]{0,2}[ ](?!""|'')""",
    ("ldapsearch", "ldapmodify", "ldapadd"): rf"-w{_GAP}",
    ("smbclient", "rpcclient"): rf"""-U{_GAP}[^\s%"']{{1,128}}+%""",
    ("snmpget", "snmpwalk", "snmpset"): rf"-[cAX]{_GAP}",
    # These take it by position.
    ("alias",): r"set[ ]\S++[ ]https?://\S++[ ]\S++[ ]",  # MinIO's client
    ("htpasswd",): r"-(?=[a-zA-Z]{0,5}b)(?:(?=[a-zA-Z]{0,5}n)|(?![a-zA-Z]{0,5}n)\w++(?:[ ]-C[ ]\d++|[ ]-\w)*+[ ])"
    r"\S++(?:[ ]-C[ ]\d++|[ ]-\w)*+[ ]\S++[ ]",
    ("rabbitmqctl",): r"(?:add_user|change_password|authenticate_user)[ ]\S++[ ]",
}
# A password may hold any character, but `host:port/path` is no user and password.
_URL_PASSWORD = r'://[^\s:/"]{0,128}+:(?!\d{1,5}[/?,\'])((?:(?!://)[^\s"]){1,2048})@'
_WEBHOOKS = (
    r"(?:hooks\.slack\.com/\w{1,20}/|discord(?:app)?\.com/api/webhooks/|webhook\.office\.com/webhook\w{0,4}/"
    r"|hooks\.zapier\.com/hooks/|api\.telegram\.org/bot(?=\d)|pagerduty\.com/integration/)([\w/@:-]+)"
)
# The last part of a systemd unit, a file or a host inside a cluster is no top-level domain.
_NOT_A_DOMAIN = (
    "service|socket|timer|target|mount|slice|scope|path|device|local|internal|svc|localdomain|js|png|jpg|svg|tgz|jar"
)
_EMAIL = (
    r"(?<![\w.+%-])(?<!://)(?!git@|rabbit@)[\w.+-]{1,64}+@(?:[^\W_][\w-]{0,62}+\.){1,8}"
    rf"(?!(?:{_NOT_A_DOMAIN})\b)[^\W\d_]{{2,24}}+(?![\w-]|\.\w)"
)
_LOGIN = (
    r"(?:(?:credentials|creds):? (?!(?:arn|profile|file|provider|source|role|secret)[:/])[\w.@-]{1,64}+[:/]"
    r"|password (?:is |was |has been )?(?:generated|created|set|reset) for [^\s:]{1,64}+: )"
    r"([^\s/]\S{5,128}+)(?=$|\n| (?:for|to|on|at) )"
)
_PIPED_PASSWORD = (
    rf"""(?:echo|printf) (?:-n )?{_ARGUMENT}["']? ?\| ?"""
    r"(?:[^\n|]{0,200}?--password-stdin|(?:sudo )?(?:chpasswd|passwd|kinit)|sudo -S)"
)
# PHP's stack traces show each call's arguments. These calls take a host, a user and then the password.
_PHP_CONNECTION = (
    r"(?:(?:PDO|mysqli)(?:->|::)(?:__construct|(?:real_)?connect)|mysqli?_(?:real_|p)?connect)"
    r"\((?:Object\(\w++\), )?(?:(?:'[^'\n]{0,512}+'|NULL), ){2}'([^\n]{1,256}?)'[,)]"
)
_IN_A_URL = lazy_regex(r"""://[^\s/:"']*+(?::(?!\d{1,5}[/?])[^\s"]*+)?$""")


def _url_users(text: str) -> Iterator[Span]:
    return (user.span(1) for user in _URL_USER.finditer(text) if is_generated(user[1]))


def _logins(text: str) -> Iterator[Span]:
    return (span for span in matching(_LOGIN, re.IGNORECASE)(text) if could_be_password(text[slice(*span)]))


def _email_addresses(text: str) -> Iterator[Span]:
    for start, end in matching(_EMAIL)(text):
        if not _IN_A_URL.search(text, max(0, start - 256), start):
            yield start, end


RULES = (
    # As a hint, "cvc" would have the shape of the middle of "level".
    Rule(labelled.labelled_values, tuple(set(STEMS) - {"cvc"}), rb"(?<![0g-z])0v0(?![g-z])|C[vV][0C]", spans_rows=True),
    Rule(labelled.values_before_their_names, ("value",), spans_rows=True),
    Rule(blocks.environment_values, shape=rb"(?i:[0e]nv)\w*+[\\\"']*+(?:$|[:=(](?:$|[\[{m]))", spans_rows=True),
    Rule(blocks.kubernetes_secret_values, ("secret", "opaque", "kubernetes.io/", "helm.sh/"), spans_rows=True),
    Rule(blocks.dumped_values, shape=rb"^[A-Z_][A-Z0_]*+=", spans_rows=True),
    Rule(unlabelled.private_keys, ("key-----", "block-----"), spans_rows=True),
    Rule(unlabelled.key_rows, shape=rb"^(?:(?=[^A-Z]*[A-Z])[\w+/]{12,}|[\w+/]+==?)$", spans_rows=True),
    Rule(
        unlabelled.tokens,
        shape=rb"(?<![\w+/.~-])(?=[\w+/.~-]{20})"
        rb"(?:(?:[0g-z+/.~_-]*+[A-Z]){4}|[0+/.~_-]*+[g-zA-Z][\w+/.~-]*?[0g-z]{16})",
    ),
    Rule(
        unlabelled.card_numbers,
        shape=rb"(?<![\w./-])(?<!_i0.)(?<!_i0...)(?<!I0...)"
        rb"(?:0{14,16}|0000-0000-0000-0000|0000-0{6}-0{4,5})(?![\w-])|^0{4}$|^0{6}$",
    ),
    Rule(_email_addresses, ("@",)),
    Rule(_url_users, ("@",)),
    Rule(matching(_URL_PASSWORD), ("@",)),
    Rule(matching(r"""(?<![\w.-])[\w.-]{1,64}+:([^\s"']{1,128}?)@(?:tcp|unix)\("""), ("@tcp(", "@unix(")),
    Rule(matching(r"(?:oracle:\w{1,8}:|sqlplus )\w{1,64}/(\S{1,128})@"), ("oracle:", "sqlplus")),
    Rule(matching(r"\bAUTH (?:[a-z]\w{0,31} )?((?=\S{0,64}\d)[^\s\"']{8,}+)$", re.MULTILINE), shape=rb"^AUTH$"),
    Rule(matching(r'"(?i:auth)" (?:"[^"\n]{1,64}" )?"([^"\n]{1,512})"$', re.MULTILINE), ('"auth"',)),  # Redis's MONITOR
    Rule(matching(rf"ConvertTo-SecureString (?:-String )?{_ARGUMENT}"), ("convertto-",)),
    Rule(matching(rf"(?i:snmp)[^\n]{{0,100}}?community=[ ]?{_ARGUMENT}"), ("community=",)),
    Rule(matching(rf"set password for \S{{1,200}}+ ?= ?(?:password\()?{QUOTED}", re.IGNORECASE), ("password",)),
    Rule(matching(r"sonar\.login=(\w{20,}+)"), ("sonar.login",)),
    Rule(matching(_PHP_CONNECTION), ("pdo", "mysql")),
    Rule(_logins, ("cred", "password")),
    Rule(matching(_PIPED_PASSWORD), ("echo", "printf")),
    Rule(
        matching(rf"put-parameter(?=[^\n]{{0,512}}SecureString)[^\n]{{0,512}}?--value[ =]{_ARGUMENT}"), ("put-param",)
    ),
    Rule(matching(r"[?&]appid=([0-9a-f]{32})\b"), ("appid=",)),
    Rule(matching(r"""OTLP_\w{0,8}HEADERS=["']?[\w-]{1,64}=((?:(?:Bearer|Basic) )?[^\s"'\\]++)"""), ("otlp_",)),
    Rule(matching(rf"""Plaintext\\*+["']:[ ]?b?{QUOTED}"""), ("plaintext",)),  # What KMS decrypted.
    *(
        Rule(pairs.secret_values(pattern), hints, spans_rows="form-data" in hints)
        for hints, pattern in pairs.FORMATS.items()
    ),
    Rule(matching(_WEBHOOKS), ("hook", "telegram", "pagerduty")),
    # A secret key has no prefix of its own, so without a label it is known by following its id.
    Rule(matching(r"A[KS]IA[A-Z0-9]{16}\b.{0,40}?[^\w/+]([A-Za-z0-9/+]{40})(?![\w/+])", re.DOTALL), ("akia", "asia")),
    Rule(matching(r"bearer[ ]++(?=[\w.~+/-]{0,64}\d|[\w.~+/-]{24})([\w.~+/=-]{8,})", re.IGNORECASE), ("bearer",)),
    Rule(matching(rf"identified (?:with \w{{1,40}} )?by {QUOTED}", re.IGNORECASE), ("identified",)),
    Rule(
        matching(rf"""SecureString[\\"']++,\s{{0,64}}[\\"']++Value[\\"']++:[ ]?{QUOTED}"""),
        ("securestring",),
        spans_rows=True,
    ),
    Rule(matching(rf"""(?:Auth|Credentials?)\(["'][^"'\n]{{0,128}}["'],[ ]?{QUOTED}"""), ("auth(", "credential")),
    Rule(
        matching(r"\$(?:2[abxy]|argon2\w{1,2}|[156y]|apr1|scrypt|pbkdf2[\w-]{0,8})\$[\w$./+=,]{20,}"),
        shape=rb"\$\w[\w-]{0,14}\$",
    ),
    *(
        Rule(
            matching(rf"\b(?:{'|'.join(commands)}){_OTHER_ARGUMENTS}{option}{_ARGUMENT}"),
            commands,
        )
        for commands, option in _PASSWORD_OPTIONS.items()
    ),
)
