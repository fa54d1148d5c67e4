"""Made-up secrets in the places where real ones turn up. They are generated, so that no scanner finds one here."""

import base64
import binascii
import contextlib
import gzip
import random
import re
import string
import textwrap
import zlib
from dataclasses import dataclass

_random = random.Random(4)
ALPHANUMERIC = string.ascii_letters + string.digits


def fake(length=20, alphabet=ALPHANUMERIC):
    return "".join(_random.choices(alphabet, k=length))


def word():
    """A weak password, which only its place can give away."""
    return fake(11, string.ascii_lowercase)


def b64(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def wrapped(text, indent=""):
    return "\n".join(indent + line for line in textwrap.wrap(text, 64))


def pem(label, body):
    return f"{'-' * 5}BEGIN {label}{'-' * 5}\n{body}\n{'-' * 5}END {label}{'-' * 5}"


@dataclass(frozen=True)
class Planted:
    name: str
    syntax: str
    secret: str
    text: str


PLANTED = []


def plant(name, syntax, template, secret=None):
    secret = secret or word()
    text = template(secret) if callable(template) else template.replace("@@", secret)
    PLANTED.append(Planted(name, syntax, secret, ("#!/bin/bash\n" if syntax == "shell" else "") + text + "\n"))


for name, template in {
    "bare variable": "DB_PASSWORD=@@",
    "exported variable": "export API_TOKEN='@@'",
    "phrase": 'PASSPHRASE="two @@ words"',
    "glued quotes": "SECRET=ab'@@'",
    "quote in quotes": "SECRET='it'\\''s@@'",
    "prefix of a command": "PGPASSWORD=@@ psql -h db",
    "before a keyword": "if true; then TOKEN=@@;fi",
    "default": 'TOKEN="${TOKEN:-@@}"',
    "default of an argument": "PASSWORD=${1:-@@}",
    "default in use": 'join "${JOIN_TOKEN:-@@}"',
    "decoded in place": "PASSWORD=$(echo @@ | base64 -d)",
    "flag": "kubeadm join api:6443 --token @@ --v=2",
    "flag with equals": "agent --api-key=@@ --v=2",
    "flag on the next line": "agent --license-key \\\n  @@",
    "flag in a long string": 'ARGS="--v=2 \\\n  --client-secret=@@ --x"',
    "flag in single quotes": "bootstrap.sh --kubelet-extra-args '--v=2 --token=@@'",
    "flag in a substitution": 'X="$(agent --password @@)"',
    "java property": "java -Ddb.password=@@ -jar app.jar",
    "url": "git clone https://deploy:@@@git.example/app.git",
    "url without a user": "connect redis://:@@@cache.example:6379",
    "url with an at sign": "export http_proxy=http://me:p@@@x@proxy.example:3128".replace("@@@", "@" + "@@"),
    "signed query": 'curl "https://b.example/k?X-Amz-Expires=60&X-Amz-Signature=@@&v=1"',
    "shared access signature": "curl 'https://b.example/k?sv=2024-01-01&sig=@@'",
    "token in a query": "curl https://b.example/k?access_token=@@",
    "bearer header": 'curl -H "Authorization: Bearer @@" https://api.example',
    "custom header": "curl -H 'X-Api-Key:@@' https://api.example",
    "curl user": "curl -fsSL -u admin:@@ https://api.example",
    "ctr user": 'ctr image pull --user "robot:@@" registry.example/app',
    "escaped json": 'curl -d "{\\"password\\": \\"@@\\"}" https://api.example',
    "docker login": "docker login -u robot -p @@ registry.example",
    "password on stdin": 'echo "@@" | docker login --password-stdin -u robot',
    "here-string": "docker login --password-stdin <<< @@",
    "mysql": "mysql -uroot -p@@ app",
    "sql": "mysql -e \"CREATE USER app IDENTIFIED BY '@@'\"",
    "sshpass": "sshpass -p @@ ssh backup.example",
    "openssl": "openssl rsa -passin pass:@@ -in server.key",
    "chpasswd": "echo 'root:@@' | chpasswd",
    "chpasswd document": "chpasswd <<EOF\nroot:@@\nEOF",
    "aws configure": "aws configure set aws_secret_access_key @@",
    "token file": "echo @@ > /etc/agent/token",
    "token file document": "cat > /etc/agent/token <<EOF\n@@\nEOF",
    "variable in a document": "cat > /etc/agent.env <<'EOF'\n# it's a file\nAGENT_SECRET=@@\nEOF\nKEY_PASS=x@@",
    "word in the middle": "DB_PASS_PROD=@@",
    "password for something": "PASSWORD_FOR_SERVER=@@",
    "any key variable": "STRIPE_KEY=@@",
    "login": "AUTH=admin:@@",
    "signed header": 'curl -H "Authorization: HMAC id=a, value=@@" https://api.example',
    "quoted variable": 'docker run -e "DB_PASSWORD=a&b=@@" app',
    "npm": "npm config set //registry.example/:_authToken @@",
    "parameter store": "aws ssm put-parameter --name db --value @@",
    "comment": "# the old one was password=@@",
}.items():
    plant(name, "shell", template)

for name, secret in {
    "aws key id": "AK" + "IA" + fake(16, string.ascii_uppercase),
    "aws secret key": fake(19) + "/" + fake(20),
    "github": "gh" + "p_" + fake(36),
    "gitlab": "gl" + "pat-" + fake(20),
    "slack": "xo" + "xb-" + fake(12, string.digits) + "-" + fake(24),
    "stripe": "sk" + "_live_" + fake(24),
    "google": "AI" + "za" + fake(35),
    "vault": "hv" + "s." + fake(40),
    "hugging face": "h" + "f_" + fake(34),
    "web token": ".".join([b64('{"alg":"HS256"}'), b64('{"sub":"node-1"}').rstrip("="), fake(43)]),
    "bootstrap token": fake(6, "abc123") + "." + fake(16, "abcxyz0123"),
}.items():
    plant(name, "shell", "register @@ now", secret)
plant("slack webhook", "shell", "curl https://hooks." + "slack.com/services/T0/B0/@@", fake(24))
plant("token as the user", "shell", "git clone https://@@@git.example/app.git", fake(32))
plant("crypt hash", "shell", "sed -i 's|x|$6$rounds$@@|' /etc/shadow", fake(60))
plant("slash first", "shell", "AWS_SECRET_ACCESS_KEY=@@", "/w" + fake(38))
plant("random key", "shell", "DD_KEY=@@", fake(32, "0123456789abcdef"))
plant("private key", "shell", lambda s: f"cat > k <<EOF\n{pem('RSA PRIVATE KEY', s)}\nEOF", fake(64))
plant("cut private key", "text", lambda s: pem("OPENSSH PRIVATE KEY", s).rpartition("\n")[0], fake(64))
plant(
    "escaped private key", "json", lambda s: '{"pem": "' + pem("PRIVATE KEY", s).replace("\n", "\\n") + '"}', fake(64)
)

for name, syntax, template in [
    ("yaml", "yaml", "db:\n  password: with @@ spaces # why\n  host: db"),
    ("yaml block", "yaml", "secret: |\n  first\n  @@\nnext: 1"),
    ("yaml next line", "yaml", "password:\n  @@\nnext: 1"),
    ("yaml flow", "yaml", "db: {password: @@, host: db}"),
    ("yaml anchor", "yaml", "password: &shared @@\nother: *shared"),
    ("yaml children", "yaml", "secrets:\n  db: @@\n  list:\n  - x@@\nnext: 1"),
    ("yaml variables", "yaml", "env:\n- name: DB_PASSWORD\n  value: @@"),
    ("yaml arguments", "yaml", "args:\n- --token\n- @@"),
    ("runcmd list", "yaml", "#cloud-config\nruncmd:\n- [agent, --token, @@]"),
    ("runcmd string", "yaml", '#cloud-config\nruncmd:\n- "agent --token @@"'),
    ("cloud-init passwords", "yaml", "#cloud-config\nchpasswd:\n  list: |\n    root:@@\n  expire: false"),
    ("written token", "yaml", "write_files:\n- content: |\n    @@\n  path: /etc/agent/token\n- path: /b\n  content: b"),
    ("json", "json", '{"clientSecret":"a\\"@@","port":1}'),
    ("json list", "json", '{"tokens": ["@@", "x@@"], "port": 1}'),
    ("json arguments", "json", '["agent", "--password", "@@"]'),
    ("json variables", "json", '[{"Name":"DB_PASSWORD","Value":"@@"}]'),
    ("toml", "toml", '[registry.configs."r.example".auth]\n  password = "@@"'),
    ("toml long string", "toml", 'secret = """\n@@\n"""'),
    ("toml quoted key", "toml", '[settings.kubernetes]\n"bootstrap-token" = "@@"'),
    ("ini", "text", "[default]\naws_secret_access_key = @@"),
    ("properties", "text", "db.password=two @@"),
    ("punctuation", "text", "PASSWORD=a;b&c)@@"),
    ("unit", "text", '[Service]\nEnvironment="DB_PASSWORD=two @@" "A=b"'),
    ("unit credential", "text", "[Service]\nSetCredential=db:@@"),
    ("unit property", "text", "{ path=/bin/agent ; argv[]=/bin/agent --token @@ ; ignore_errors=no }"),
    ("kernel command line", "text", "ro quiet rd.iscsi.password=@@ console=ttyS0"),
    ("netrc", "text", "machine git.example login robot password @@"),
    ("redis", "text", "port 6379\nrequirepass @@"),
    ("npmrc", "text", "//registry.example/:_authToken=@@"),
    ("pgpass", "text", "db.example:5432:app:robot:@@"),
    ("xml", "text", "<server><password>@@</password></server>"),
    ("connection string", "text", 'DB="Server=db;Password=@@;Port=1"'),
    ("go dsn", "text", "dsn: app:@@@tcp(db:3306)/app"),
]:
    plant(name, syntax, template)
plant("json number", "json", '{\n  "password": @@,\n  "a": {"pin_secret": @@}\n}', "7" + fake(9, string.digits))
plant("toml number", "toml", "password = @@", "7" + fake(9, string.digits))
plant("docker auth", "json", lambda s: '{"auths": {"r.example": {"auth": "' + b64("robot:" + s) + '"}}}', fake(14))


def _env(secret):
    return f"# Settings of the agent, long enough to take more than one line of base64.\nPASSWORD={secret}\n"


def _gzipped(secret):
    return b64(gzip.compress(_env(secret).encode()))


_WRITE = "#cloud-config\nwrite_files:\n- path: /etc/a.env\n  encoding: "
plant("b64 file", "yaml", lambda s: f"{_WRITE}b64\n  content: {b64(_env(s))}")
plant("gzip file", "yaml", lambda s: f"{_WRITE}gz+b64\n  content: {_gzipped(s)}\n  owner: root")
plant("binary file", "yaml", lambda s: f"{_WRITE}gzip\n  content: !!binary |\n{wrapped(_gzipped(s), '    ')}")
plant("utf-16 file", "yaml", lambda s: f"{_WRITE}b64\n  content: {b64(_env(s).encode('utf-16'))}")
plant("decoded document", "shell", lambda s: f"base64 -d > /a <<DATA\n{wrapped(b64(_env(s)))}\nDATA\necho done")
plant("decoded echo", "shell", lambda s: f"echo {_gzipped(s)} | base64 -d | gunzip > /a")
plant("bottlerocket", "toml", lambda s: f'[settings.host-containers.admin]\nuser-data = "{b64(b64(_env(s)))}"')
plant("encoded private key", "yaml", lambda s: f"tls: {b64(pem('EC PRIVATE KEY', s))}", fake(64))


def readable(data, layers=4):
    """The text with everything that base64 and gzip hide in it, decoded independently of the product."""
    if isinstance(data, bytes):
        with contextlib.suppress(OSError, EOFError, zlib.error):
            data = gzip.decompress(data)
        data = data.decode("latin-1").replace("\0", "")
    found = [data]
    for run in re.findall(r"[A-Za-z0-9+/]{12,}(?:(?:\n|\\n) *[A-Za-z0-9+/]+)*=*", data) if layers else []:
        lines = re.split(r"(?:\n|\\n) *", run)
        for packed in {"".join(lines), "".join(lines[:-1]), "".join(lines)[1:], "".join(lines[:-1])[1:]}:
            with contextlib.suppress(binascii.Error):
                found.append(readable(base64.b64decode(packed + "=="), layers - 1))
    return "\n".join(found)


def leaked(data):
    text = readable(data)
    return [planted.name for planted in PLANTED if planted.secret in text]
