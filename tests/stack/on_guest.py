"""Runs the collector's static pod, then the .pyz, and keeps what each sent. It needs only the standard library.

For a throwaway guest with containerd and a kubelet that reads /etc/kubernetes/manifests. test_pod.py fills this
file's folder. As root:  python3 on_guest.py OUT
"""

import gzip
import json
import os
import queue
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent
PORT = 8700
SERVER = f"http://127.0.0.1:{PORT}"
PATIENCE = "--probe-timeout=400"
TOKEN_FOLDER = Path("/etc/fleetdiff-token")
MANIFEST = Path("/etc/kubernetes/manifests/fleetdiff-collector.json")
WAIT_SECONDS = 900
posted = {"snapshots": queue.Queue(), "shutdowns": queue.Queue()}


class Service(BaseHTTPRequestHandler):
    """Enrols anyone, with one redaction key, and asks for whole snapshots."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        route = self.path.rpartition("/")[2]
        reply = json.dumps({"token": "node-token", "redaction_key": "00" * 32, "receipt": "1"}).encode()
        self.send_response(409 if route == "checkins" else 200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)
        if route in posted:
            posted[route].put(json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] else body))


def main(out):
    def keep(route, name):
        document = posted[route].get(timeout=WAIT_SECONDS)
        (out / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(document).encode(), mtime=0))

    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), Service).serve_forever, daemon=True).start()
    subprocess.run(["ctr", "--namespace=k8s.io", "images", "import", HERE / "image.tar"], check=True)
    TOKEN_FOLDER.mkdir(exist_ok=True)
    (TOKEN_FOLDER / "token").write_text("enroll-token")
    (TOKEN_FOLDER / "token").chmod(0o400)
    shutil.copy(HERE / "pod.json", MANIFEST)
    try:
        keep("snapshots", "pod")
        flags = [f"--server={SERVER}", f"--token-file={TOKEN_FOLDER}/token", PATIENCE]
        pyz = [sys.executable, HERE / "fleetdiff-collector.pyz", "run", "--once", "--state-dir=/run/pyz-state"]
        subprocess.run([*pyz, *flags], env=os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}, check=True)
        keep("snapshots", "host")
    finally:
        for log in Path("/var/log/pods").glob("fleetdiff-collector_*/collector/*.log"):
            print(log.read_text())
        MANIFEST.unlink()
    keep("shutdowns", "shutdown")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
