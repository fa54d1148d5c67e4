import base64
import gzip
import json
import re
import subprocess
import tomllib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetdiff_collector.redact import Redactor
from tests.support.planted import PLANTED, b64, fake, leaked, pem, readable, wrapped

REDACTOR = Redactor(b"one fleet's key")
MARK = re.compile(r"<redacted:[0-9a-f]{16}>")


def parse_shell(text):
    subprocess.run(["bash", "-n"], input=text, text=True, check=True)
    assert not re.search(r"\s<redacted", text.partition("<<")[0].split("'")[0].split('"')[0].split("# ")[0])


PARSERS = {"shell": parse_shell, "yaml": yaml.safe_load, "json": json.loads, "toml": tomllib.loads, "text": str}


@pytest.mark.parametrize("planted", PLANTED, ids=lambda planted: planted.name)
def test_a_planted_secret_is_replaced_and_the_text_still_parses(planted):
    assert planted.name in leaked(planted.text)
    redacted = REDACTOR.text(planted.text)
    assert leaked(redacted) == []
    assert MARK.search(readable(redacted))
    PARSERS[planted.syntax](redacted)
    assert REDACTOR.text(redacted) == redacted
    assert leaked(REDACTOR.text(planted.text.replace("\n", "\r\n")).replace("\r", "")) == []


# Each stands alone, so that no other line can supply the word that switches its rule on.
IN_PLACE = [
    "pro attach @@",
    "export https_proxy=http://me:p@ss/@@x@proxy.example.com:3128",
    "usermod -p @@ admin",
    "mariadb-dump -u root -p@@ app",
    "vault login @@",
    "wandb login @@",
    "vault operator unseal @@",
    "cloudflared service install @@",
    "cloudflared tunnel run eyJhIjoi@@@@@@",
    'sed -i "s/PASSWORD_PLACEHOLDER/@@/" /etc/app.conf',
    "sed -i 's|__API_TOKEN__|@@|g' /etc/app.conf",
    "echo @@ | realm join -U admin corp.example.com",
    'echo "@@" | kinit admin',
    "echo -n @@ | cryptsetup luksOpen /dev/xvdf data -",
    'echo "mysql-server mysql-server/root_password password @@" | debconf-set-selections',
    "keytool -importkeystore -srcstorepass @@ -destkeypass @@",
    "sqlplus -s scott/@@@db.example.com:1521/orcl",
    "rocommunity @@ 10.0.0.0/8",
    'curl -b "session=@@" https://example.com/',
    "curl --oauth2-bearer @@ https://example.com/",
    "curl --cert /etc/client.pem:@@ https://example.com/",
    'user = "admin:@@"',
    'user = "admin:two @@ words" # the mirror',
    "user admin:@@",
    'user: ":@@"',
    "proxy-user=me@example.com:@@",
    '--user "admin:@@"',
    "-u admin:@@",
    "echo 'user = \"admin:@@\"' > /root/.curlrc",
    'echo "user = \\"admin:@@\\"" | curl -K - https://example.com/',
    "printf 'silent\\nuser = admin:@@\\n' > /root/.curlrc",
    "ipmitool -H 10.0.0.1 -U admin -P @@ power status",
    '10.0.0.1 10.0.0.2 : PSK "@@"',
    "HEADERS=x-honeycomb-team=@@",
    "ssh-keygen -t ed25519 -N '@@' -f /root/id",
    "unzip -P @@ a.zip",
    "openssl enc -d -aes-256-cbc -k @@ -in a",
    'ConvertTo-SecureString "@@" -AsPlainText -Force',
    "[smtp.example.com]:587 relay:@@",
    "echo \"define('DB_PASSWORD', '@@');\"",
    "gitlab-runner register -r @@ --url https://git.example.com",
    "mc alias set s3 https://minio.example.com admin @@",
]


@pytest.mark.parametrize("line", IN_PLACE, ids=lambda line: line[:30])
@pytest.mark.parametrize("first_line", ["", "#!/bin/sh\n"])
def test_a_secret_known_by_its_place_is_replaced(first_line, line):
    secret = "Tr0ub4dorAnd3x"
    redacted = REDACTOR.text(first_line + line.replace("@@", secret) + "\n")
    assert secret not in redacted
    assert line.split()[0][:6] in redacted
    assert REDACTOR.text(redacted) == redacted


@pytest.mark.parametrize("line", ["curl --oauth2-bearer @@", 'oauth2-bearer = "@@"', 'user = "admin:@@"'])
def test_curls_credentials_need_not_look_random(line):
    assert MARK.sub("@@", REDACTOR.text(line.replace("@@", "swordfish"))) == line


HARMLESS = [
    'user = "admin"\nuser-agent = "probe:1.2a"\nuser = "$NAME:$PASSWORD"',
    'user = "1000:1000"\nuser = app:app\nuser = "nobody:nogroup"',
    'user: grafana:monitoring\nuser: "472:0"\nuser: system:node:worker-1',
    "user: arn:aws:iam::111122223333:user/ops",
    '{"user":"system:kube-proxy"}',
    "docker run \\\n  --user app:media \\\n  -u 1000:1000 app",
    'curl --oauth2-bearer "$TOKEN" --cert /etc/client.pem https://example.com:8443/',
    "token_type = bearer\noauth2_bearer_file = token",
    "aws s3api get-object --bucket b --key kubelet-v1.29.3-Linux-x86_64.tgz out",
    "MAX_TOKENS=8192",
    "apt-get install -y passwd=1:4.8.1-2ubuntu2",
    "password_encryption = scram-sha-256",
    "pro attach --attach-config /etc/pro.yaml",
    "ssh-keygen -t ed25519 -N '' -f /root/id",
    "curl -b cookies.txt https://example.com/",
    "unzip a.zip && wget -P downloads https://example.com/a",
    'sed -i "s/DB_PASSWORD/$PASSWORD/; s/CLUSTER_NAME/train/; s/TOKEN_FILE/join/" /etc/app.conf',
    "JOIN_TOKEN=${JOIN_TOKEN}",
    'sh -c "TOKEN=$TOKEN curl https://api.example/v1"',
    "TAINT_KEY=dedicated HandlePowerKey=poweroff",
    'agent --token "$TOKEN" --password=$password --v=2',
    'TOKEN="$(curl -s -H "X-aws-ec2-metadata-token-ttl-seconds: 21600" "$URL")"',
    "TOKEN=`cat /run/token`",
    'curl -H "Authorization: Bearer ${TOKEN}" -u "$USER:$PASSWORD" https://api.example/v1?page=2&key=name',
    'curl -H "X-aws-ec2-metadata-token: $TOKEN" "$URL"',
    'read -p "Password: " answer; echo "got it"',
    ': "${TOKEN:?must be set}"',
    "password: {{ vault_password }}",
    "kubelet --tls-private-key-file=/etc/kubernetes/pki/kubelet.key --authentication-token-webhook=true",
    "kubelet --authorization-mode=Webhook --image-credential-provider-config /etc/eks/config.json",
    "private_key: /etc/ssl/private/server.key",
    "LoadCredential=db:/etc/credstore/db",
    "ImportCredential=tmpfiles.*",
    "--discovery-token-ca-cert-hash sha256:" + "0123456789abcdef" * 4,
    "echo " + "89abcdef01234567" * 4 + " /usr/bin/kubelet | sha256sum -c",
    "integrity: sha256-" + b64(bytes(range(100, 132))),
    "git checkout " + "0a1b2c3d4e" * 4,
    "curl https://artifacts.example:8443/release/v1.29.6/bin/linux/amd64/kubelet?arch=amd64",
    "git clone ssh://git@git.example:22/app.git",
    "image: registry.example/external-secrets:v0.9.11@sha256:" + "ab12" * 16,
    "token_url: https://login.example/oauth/token",
    "aws secretsmanager get-secret-value --secret-id prod/db --query SecretString",
    "SECRET=arn:aws:secretsmanager:us-east-1:111122223333:secret:prod-AbCdEf",
    "aws ecr get-login-password --region us-east-1 | docker login --password-stdin registry.example",
    "docker run --user 1000:1000 -p 80:80 app",
    "tolerations:\n- key: nvidia.com/gpu\n  value: present\n- key: CriticalAddonsOnly",
    "authorization:\n  mode: Webhook\n  webhook:\n    cacheAuthorizedTTL: 5m0s",
    "credentials:\n  name: registry\n  username: robot",
    "lock_passwd: true\nssh_pwauth: false\nsudo: ALL=(ALL) NOPASSWD:ALL",
    "PasswordAuthentication no",
    "passwd: files systemd",
    "password required pam_unix.so",
    "gpgkey=https://packages.example/key.gpg",
    "kernel.keys.maxkeys = 1000000",
    "After=systemd-ask-password-wall.path keyboard-setup.service",
    "Description=Forward Password Requests to Wall Directory Watch",
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + fake(43) + " oncall@example.com",
    pem("CERTIFICATE", wrapped("MIIC5zCCAc+gAwIBAgIB" + fake(148))),
    "--b64-cluster-ca " + b64(pem("CERTIFICATE", wrapped("MIIC5zCCAc+gAwIBAgIB" + fake(148)))),
    "content: " + b64(gzip.compress(b"maxPods: 110\n", mtime=0)),
]


@pytest.mark.parametrize("text", HARMLESS, ids=lambda text: text[:40])
@pytest.mark.parametrize("first_line", ["", "#!/bin/sh\n"])
def test_what_is_not_secret_survives(first_line, text):
    assert REDACTOR.text(first_line + text + "\n") == first_line + text + "\n"


def test_only_the_secret_goes():
    script = "#!/bin/sh\ncurl -u me:hunter22 'https://b.example/k?sig=abcdef&v=1' --token abcd --retry 5; echo ok\n"
    assert Redactor(None).text(script) == (
        "#!/bin/sh\ncurl -u me:\"<redacted>\" 'https://b.example/k?sig=<redacted>&v=1' "
        '--token "<redacted>" --retry 5; echo ok\n'
    )


def test_equal_secrets_compare_equal_however_they_are_written():
    spellings = ["PASSWORD=hunter22", "password: 'hunter22'", '{"token": "hunter22"}', "x://me:hunter22@db"]
    marks = {MARK.search(REDACTOR.text(text)).group() for text in spellings}
    assert len(marks) == 1
    assert MARK.search(REDACTOR.text("PASSWORD=hunter23")).group() not in marks
    assert MARK.search(Redactor(b"another key").text(spellings[0])).group() not in marks


def test_a_key_is_the_same_key_however_it_is_indented():
    key = pem("PRIVATE KEY", wrapped(fake(200)))
    assert REDACTOR.text(key) == REDACTOR.text(key.replace("\n", "\n    ")) == REDACTOR.text(key.replace("\n", "\\n"))


def test_encoded_content_keeps_its_other_lines_and_ignores_the_gzip_header():
    content = b"maxPods: 110\npassword: hunter22\n"
    first, second = (REDACTOR.text(b64(gzip.compress(content, mtime=time))) for time in (1, 2))
    assert first == second
    assert gzip.decompress(base64.b64decode(first)).decode() == REDACTOR.text(content.decode())


@pytest.mark.parametrize(
    "content",
    [b"a" * 3_000_000, b"\0\1 an archive with password=hunter22"],
    ids=["bomb", "binary"],
)
def test_packed_content_that_cannot_be_checked_is_not_sent(content):
    assert MARK.fullmatch(
        gzip.decompress(base64.b64decode(REDACTOR.text(b64(gzip.compress(content, mtime=0))))).decode()
    )


def test_a_secret_under_too_many_layers_is_not_sent():
    text = "password=hunter22"
    for _ in range(9):
        text = b64(text)
    assert "hunter22" not in readable(REDACTOR.text(text), layers=10)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(min_codepoint=33, max_codepoint=300), max_size=20))
def test_any_password_leaves_json_and_toml_whole(tail):
    secret = "zq7" + tail + "x9k"
    for parse, template in ((json.loads, '{{"password": {}, "port": 1}}'), (tomllib.loads, "password = {}\nport = 1")):
        document = parse(REDACTOR.text(template.format(json.dumps(secret))))
        assert MARK.fullmatch(document.pop("password"))
        assert document == {"port": 1}


PIECES = ["password", "--token", "=", ": ", " ", "\n", '"', "'", "\\", "$(", ")", "abcd", "<<EOF", "|", "[", "{", "- "]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["", "#!/bin/sh\n"]), st.lists(st.sampled_from(PIECES), max_size=14))
def test_broken_syntax_is_never_an_error_and_never_hides_a_known_shape(first_line, pieces):
    token = "gh" + "p_" + "A1b2" * 9
    assert token not in REDACTOR.text(first_line + "".join(pieces) + " " + token)
