"""A secret's name covers all that stands under it, and headers and settings go by many names."""

import json
import re
import tomllib

import pytest
import yaml

from fleetdiff_collector.redact import Redactor
from tests.support.planted import fake

REDACTOR = Redactor(b"one fleet's key")
WEAK, RANDOM = "hunterhunter", "q7Zk2LpX9vB4nR8sW1tY"
# `@@` is a weak password, which only its place gives away, and `%%` a token. Each `shown` must stay.
SECRETS = {
    tomllib.loads: [
        '[host."https://a.example".header]\n  authorization = ["Bearer @@"]\n  accept = ["shown"]',
        'tokens = [\n  # "@@",\n  "@@",\n]',
        'authorization=["Basic @@", "Bearer @@"]',
        'tokens = [\n  "@@", # shown ] "\n  \'@@\',\n  ["@@"],\n]\nother = ["shown"]',
        'credentials = { user = "shown", prod = { a = "@@", b = ["@@"] }, names = ["shown"], c = "@@" }',
        'password = """\n' + "padding " * 3000 + '\n@@"""\nother = "shown"',
        '[secrets]\ndb = "@@"\n\n# shown\n"a b" = [\n"@@",\n]\npath = "shown"\nc = "@@"\n[other]\ndb = "shown"',
        '[[registry.credentials]]\nregistry = "shown"\nusername = "shown"\nauth = "@@"\n[passwords.prod]\ndb = "@@"',
        '[host."https://a.example".header]\nAcme-Access = ["%%"]\nAcme-Site = "shown"',
        'header = { Acme-Access = "%%", x-jfrog-art-api = ["@@"], Accept = "shown" }',
        'keys = ["%%", "shown"]\napi_keys = ["@@"]',
    ],
    yaml.safe_load: [
        "authorization:\n- Bearer @@\n- Bearer @@\nother:\n- shown",
        "Authorization: [Bearer @@]\nother: shown",
        "authorization:\n  type: shown\n  values:\n    - @@",
        "secrets: &all\n  a: [@@, {b: @@}]\n  names:\n  - shown\n  c:\n    - - @@\n  'd e': @@\nother: shown",
        "secrets:\n  - |\n    @@\n  - name: shown\n    a: &first @@",
        "tokens:\n  [@@,\n   @@]\nother: shown",
        "passwords: &all [@@]",
        "secrets:\n  registry: @@\n  service:\n    db: @@\n  server: {db: @@, name: shown}",
        "- password: @@\n    @@\n  other: shown",
        "headers:\n  Acme-Access: '%%'\n  Acme-Site: shown",
        'secrets: {url: "https://shown.example/?token=@@", a: @@}',
    ],
    json.loads: [
        '{"Authorization": ["Bearer @@"], "other": ["shown"]}',
        '{"secrets":{"a":{"b":["@@",{"c":"@@"}]},"name":"shown","d":"@@"},"other":"shown"}',
        '{\n"tokens":\n[\n"@@"\n],\n"password":\n"@@",\n"other": "shown"\n}',
        json.dumps({"config": json.dumps({"tokens": ["@@", "@@"], "other": "shown"})}),
        '{"HttpHeaders": {"Acme-Access": "%%", "User-Agent": "shown"}}',
    ],
    str: [
        "[a]\ntokens =\n    @@\n    @@\nother = shown",
        "password = @@\n  @@\n  other = shown",
        "db.password=@@\\\n@@\nother=shown",
        "# password = @@\n    shown",
        "[passwords]\nalice = @@\nbob=@@\n[other]\ncarol = shown",
        "password = {SSHA}@@\nother = shown",
        "password: [@@\nshown\nshown",
        '#!/bin/sh\nTOKENS=(@@ "@@"\n  @@)\necho shown',
        "#!/bin/sh\necho 'authorization = [\"Bearer @@\"]' >> /etc/shown",
        '#!/bin/sh\nprintf "[a]\\nauthorization = [\\"Bearer @@\\"]\\n" > /etc/shown',
        '#!/bin/sh\ncat > /etc/a <<EOF\n[secrets]\ndb = "@@"\nEOF\nA=shown',
        "#!/bin/sh\ncurl -H 'X-JFrog-Art-Api: @@' https://shown.example",
        '#!/bin/sh\ncurl -fsSH "Acme-Access: %%" -H X-Acme:%% -H "Accept: shown"',
        '#!/bin/sh\nwget --header="Acme-Access: %%" --header "Fastly-Key: @@" shown',
        "#!/bin/sh\njf config add shown AKCp%%%%%%%%",
        'proxy_set_header Authorization "Bearer @@";\nproxy_set_header Host shown;',
        "ldap_default_authtok_type = shown\nldap_default_authtok = @@",
        *(f"{name} = @@" for name in "c_pswd dns_passkey heartbeat_key adminpw bindpass privkey hsm_pin".split()),
        *(f"{name}: @@" for name in "snmp_community activation_code X-Functions-Key X-Hub-Signature".split()),
        "NEW_RELIC_LICENSE=%%",
    ],
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("parse", "template"), [(parse, each) for parse in SECRETS for each in SECRETS[parse]])
def test_the_secrets_go_and_their_neighbours_stay(parse, template, line_end):
    text = (template + "\n").replace("@@", WEAK).replace("%%", RANDOM).replace("\n", line_end)
    redacted = REDACTOR.text(text)
    assert WEAK not in redacted and RANDOM not in redacted
    assert redacted.count("shown") == text.count("shown")
    parse(redacted)
    assert REDACTOR.text(redacted) == redacted


HARMLESS = [
    'server = "https://token.example"\n[host."https://secrets.example"]\n  capabilities = ["pull", "resolve"]',
    '[host."https://a.example".header]\n  x-custom-2 = ["value1", "value2"]',
    '{"authorization": {"mode": "Webhook", "webhook": {"cacheAuthorizedTTL": "5m0s", "other": "word"}}}',
    "authorization:\n  modes:\n  - Node\n  - RBAC",
    "[keystone_authtoken]\nmemcached_servers = cache:11211\n[token]\ncaching = sometimes",
    '[settings.kubernetes.credential-providers.ecr-credential-provider]\nimage-patterns = ["*.dkr.ecr.example"]',
    'tokens = ["${FIRST}", "$SECOND", "/run/token", "{{ third }}"]',
    'TOKENS=("${ALL[@]}" $(cat /run/tokens) --verbose)',
    "ssh_authorized_keys:\n- ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + fake(43),
    "keys: [zone, instance-type]",
    "password = /run/secret\n    indented words",
    "x-common-api: &api\n  restart: sometimes",
    "curl -H 'Content-Type: application/json' -H 'X-GitHub-Api-Version: 2022-11-28' -H 'Metadata-Flavor: Google'",
    "curl -H 'X-Forwarded-For: 192.168.100.200' -H 'X-Node: ip-10-0-0-1.ec2.internal' -H 'X-Amz-Date: 20240101T0000Z'",
    f"curl -H 'X-Request-Id: {RANDOM}' -H 'X-Checksum-Sha1: {'0a1b' * 10}' -H 'If-None-Match: {RANDOM}'",
    "curl -H \"X-JFrog-Art-Api: $KEY\" -H 'X-Cache-Key: kubelet' -H 'X-Amz-Expected-Bucket-Owner: 111122223333'",
    "/dev/a /data xfs x-systemd.device-timeout=90s,x-systemd.requires=network 0 0",
    "password sufficient pam_unix.so use_authtok try_first_pass authtok_type=UNIX",
    "cache_bypass = sometimes\nSSH_ASKPASS=helper\nPin: release a=stable\nbgp_community = 65000:100",
    "license: Apache-2.0\nexit_code = failure\nkernel.keys.root_maxkeys = 1000000",
]


@pytest.mark.parametrize("text", HARMLESS, ids=lambda text: text[:40])
@pytest.mark.parametrize("first_line", ["", "#!/bin/sh\n"])
def test_the_nearest_harmless_settings_stay(first_line, text):
    assert REDACTOR.text(first_line + text + "\n") == first_line + text + "\n"


def test_a_secret_has_the_same_mark_in_a_list_as_alone():
    texts = [f'authorization = ["Bearer {WEAK}"]', f"token: {WEAK}", f"curl -H 'X-JFrog-Art-Api: {WEAK}'"]
    assert len({re.search("<redacted:.*?>", REDACTOR.text(text))[0] for text in texts}) == 1


def test_a_probes_own_headers_are_covered():
    section = {"headers": {"Acme-Access": [RANDOM], "Acme-Site": "shown"}}
    redacted = Redactor(None).snapshot({"sections": {"agent": section}})["sections"]["agent"]
    assert redacted == {"headers": {"Acme-Access": ["<redacted>"], "Acme-Site": "shown"}}


@pytest.mark.parametrize("opening", ['"auth": {', "# tokens = [\n"])
def test_names_nested_without_end_are_hidden_unread(opening):
    redacted = Redactor(None).text(opening * 3000 + WEAK)
    assert WEAK not in redacted and redacted.count(opening) < 100
